#include "body_builder.h"

#include <algorithm>

namespace weft::engine {
namespace {

/// States stay even if nothing reads them here, since the next cell may.
void remove_dead_values(Body& body) {
  std::vector<Instruction> old = std::move(body.instructions);
  std::vector<bool> is_live(old.size());
  for (ValueId id = old.size(); id-- > 0;) {
    is_live[id] = is_live[id] || old[id].writes() || old[id].carries_state();
    if (!is_live[id]) continue;
    for (const ValueId operand : old[id].operands) is_live[operand] = true;
    if (old[id].guard != kNoGuard) is_live[old[id].guard] = true;
  }
  std::vector<ValueId> new_ids(old.size());
  body.instructions.clear();
  for (ValueId id = 0; id < old.size(); ++id) {
    new_ids[id] = body.instructions.size();
    if (is_live[id]) renumber(body.instructions.emplace_back(std::move(old[id])), new_ids);
  }
}

// No index is larger, and arithmetic on a larger scalar could overflow.
constexpr std::int64_t kLargestIndex = std::int64_t{1} << 60;

std::optional<Affine> as_affine(const Instruction& value, std::size_t axes) {
  if (value.dtype != DType::Int64 || (value.opcode != Opcode::Index && value.opcode != Opcode::Scalar)) return {};
  if (value.offset < -kLargestIndex || value.offset > kLargestIndex) return {};
  Affine result{value.offset, value.factors};
  result.factors.resize(axes);
  return result;
}

bool is_shareable(const Instruction& instruction) {
  if (instruction.opcode == Opcode::Scalar) return instruction.offset == 0 || instruction.dtype == DType::Bool;
  return instruction.opcode == Opcode::Within || instruction.opcode == Opcode::Index ||
         (instruction.opcode == Opcode::Compute && instruction.dtype == DType::Bool);
}

}  // namespace

void renumber(Instruction& instruction, const std::vector<ValueId>& new_ids) {
  for (ValueId& operand : instruction.operands) operand = new_ids[operand];
  if (instruction.guard != kNoGuard) instruction.guard = new_ids[instruction.guard];
}

std::optional<Affine> margin_of(const Instruction& comparison, const Body& body) {
  if (comparison.opcode != Opcode::Compute || (comparison.op != Op::Less && comparison.op != Op::LessEqual)) return {};
  const std::optional<Affine> left = as_affine(body.instructions[comparison.operands[0]], body.axes.size());
  std::optional<Affine> margin = as_affine(body.instructions[comparison.operands[1]], body.axes.size());
  if (!left || !margin) return {};
  margin->add(*left, -1);
  if (comparison.op == Op::LessEqual) ++margin->offset;
  return margin;
}

std::optional<bool> BodyBuilder::truth(ValueId value) const {
  const Instruction& instruction = body_.instructions[value];
  if (instruction.opcode != Opcode::Scalar || instruction.dtype != DType::Bool) return std::nullopt;
  return instruction.offset != 0;
}

std::optional<ValueId> BodyBuilder::fold(Instruction& instruction) {
  if (instruction.guard != kNoGuard) {
    const std::optional<bool> runs = truth(instruction.guard);
    if (runs == true) instruction.guard = kNoGuard;
    if (runs == false && instruction.opcode != Opcode::Reduce) return scalar(instruction.dtype, 0);
  }
  if (instruction.opcode == Opcode::Within) {
    const Interval side = box_[instruction.axis];
    const Interval common = intersect(side, {instruction.begin, instruction.end});
    if (common == side || common.empty()) return scalar(DType::Bool, common.empty() ? 0 : 1);
  }
  if (instruction.opcode != Opcode::Compute) return std::nullopt;
  if (const std::optional<Affine> margin = margin_of(instruction, body_)) {
    const Interval range = margin->range(box_);
    if (range.begin > 0 || range.end <= 1) return scalar(DType::Bool, range.begin > 0 ? 1 : 0);
  }
  const std::vector<ValueId>& operands = instruction.operands;
  if (instruction.op == Op::Where) {
    if (const std::optional<bool> condition = truth(operands[0])) return operands[*condition ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  }
  if (instruction.op == Op::And) {
    if (const std::optional<bool> left = truth(operands[0])) return operands[*left ? 1 : 0];
    if (const std::optional<bool> right = truth(operands[1])) return operands[*right ? 0 : 1];
  }
  return std::nullopt;
}

/// A sum starts at +0 and so is never -0. It cannot tell 0 + x, which `zeros += x` leaves, from x.
ValueId BodyBuilder::as_term_of_sum(ValueId value) {
  const Instruction term = body_.instructions[value];  // A copy, since cast() moves the others.
  if (term.opcode != Opcode::Compute || !is_floating(term.dtype)) return value;
  if (term.op == Op::Cast) {
    const ValueId plain = as_term_of_sum(term.operands[0]);
    return plain == term.operands[0] ? value : cast(plain, term.dtype);
  }
  for (std::size_t k = 0; term.op == Op::Add && k < 2; ++k) {
    const Instruction& operand = body_.instructions[term.operands[k]];
    if (operand.opcode == Opcode::Scalar && operand.offset == 0) return term.operands[1 - k];
  }
  return value;
}

ValueId BodyBuilder::add(Instruction instruction) {
  const bool folds = instruction.opcode == Opcode::Scan || instruction.opcode == Opcode::Reduce;
  if (folds && instruction.combiner == Combiner::Sum) instruction.operands[0] = as_term_of_sum(instruction.operands[0]);
  if (const std::optional<ValueId> folded = fold(instruction)) return *folded;
  std::vector<Instruction>& instructions = body_.instructions;
  const auto equal = is_shareable(instruction) ? std::ranges::find(instructions, instruction) : instructions.end();
  const auto id = static_cast<ValueId>(equal - instructions.begin());
  if (equal == instructions.end()) instructions.push_back(std::move(instruction));
  return id;
}

ValueId BodyBuilder::scalar(DType dtype, Bits bits) {
  return add({.opcode = Opcode::Scalar, .dtype = dtype, .offset = static_cast<std::int64_t>(bits)});
}

ValueId BodyBuilder::index(const Affine& value) {
  return add({.opcode = Opcode::Index, .dtype = DType::Int64, .offset = value.offset, .factors = value.factors});
}

ValueId BodyBuilder::within(std::size_t axis, Interval range) {
  return add({.opcode = Opcode::Within, .axis = axis, .begin = range.begin, .end = range.end});
}

ValueId BodyBuilder::cast(ValueId value, DType to) {
  if (dtype(value) == to) return value;
  return add({.opcode = Opcode::Compute, .dtype = to, .operands = {value}, .op = Op::Cast});
}

ValueId BodyBuilder::compute(Op op, std::vector<ValueId> operands, ValueId guard) {
  const DType narrow = dtype(operands.back());
  const DType wide = is_half(narrow) && op != Op::Where ? DType::Float32 : narrow;
  if (wide != narrow) {
    for (ValueId& operand : operands) operand = cast(operand, wide);
  }
  const DType result = is_comparison(op) ? DType::Bool : wide;
  const ValueId value =
      add({.opcode = Opcode::Compute, .dtype = result, .operands = std::move(operands), .guard = guard, .op = op});
  return is_comparison(op) ? value : cast(value, narrow);
}

Body specialised(const Body& body, const Box& box) {
  Body result{body.axes, body.sweep, body.streams, {}};
  BodyBuilder builder(result, box);
  std::vector<ValueId> new_ids;
  new_ids.reserve(body.instructions.size());
  for (Instruction instruction : body.instructions) {
    renumber(instruction, new_ids);
    new_ids.push_back(builder.add(std::move(instruction)));
  }
  remove_dead_values(result);
  return result;
}

}  // namespace weft::engine
