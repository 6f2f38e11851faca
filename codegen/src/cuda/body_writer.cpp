#include "cuda/body_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace weft::codegen::cuda {
namespace {

using engine::Combiner;
using engine::kNoGuard;
using engine::Op;
using engine::Opcode;
using engine::Parameter;
using engine::ValueId;

std::string number(Parameter parameter, std::string_view type) {
  if (parameter.is_argument) return fmt::format("{}(cell.arguments[{}])", type, parameter.value);
  return fmt::format("{}({})", type, parameter.value);
}

}  // namespace

BodyWriter::BodyWriter(const engine::Code& code, const Mapping& mapping, SourceWriter& out)
    : code_(code),
      mapping_(mapping),
      out_(out),
      along_{mapping.depth > 1, false},
      across_{false, mapping.width > 1},
      has_reduced_axis_(std::ranges::count(code.axes, engine::AxisKind::Reduced) > 0) {
  for (const Instruction& instruction : code.instructions) varies_.push_back(find_variation(instruction));
}

BodyWriter::Varies BodyWriter::varies_with(std::size_t axis) const {
  if (axis == mapping_.axis) return along_;
  return axis + 1 == code_.axes.size() ? across_ : Varies{};
}

BodyWriter::Varies BodyWriter::varies_with(const std::vector<Parameter>& factors) const {
  Varies varies;
  for (std::size_t axis = 0; axis < factors.size(); ++axis) {
    if (!factors[axis].is(0)) varies = varies | varies_with(axis);
  }
  return varies;
}

BodyWriter::Varies BodyWriter::find_variation(const Instruction& instruction) const {
  if (instruction.writes() || instruction.carries_state()) return along_ | across_;
  if (instruction.opcode == Opcode::Index) return varies_with(instruction.factors);
  if (instruction.opcode == Opcode::Within) return varies_with(instruction.axis);
  Varies varies = instruction.guard == kNoGuard ? Varies{} : varies_[instruction.guard];
  for (const ValueId operand : instruction.operands) varies = varies | varies_[operand];
  return instruction.opcode == Opcode::Load ? varies | varies_with(code_.streams[instruction.stream].strides) : varies;
}

std::string BodyWriter::loops(Varies varies) const {
  return (varies.along && !is_stepping_ ? fmt::format("FOR(e, {}) ", mapping_.depth) : "") +
         (varies.across ? fmt::format("FOR(w, {}) ", mapping_.width) : "");
}

std::string BodyWriter::value(ValueId id, Varies without) const {
  const Varies varies = varies_[id] - without;
  return fmt::format("v{}{}{}", id, varies.along ? "[e]" : "", varies.across ? "[w]" : "");
}

std::string BodyWriter::position(std::size_t axis, Varies moving) const {
  const Varies varies = varies_with(axis);
  if (varies.along && moving.along) return fmt::format("(i{} + e * {})", axis, mapping_.spacing);
  return varies.across && moving.across ? fmt::format("(i{} + w)", axis) : fmt::format("i{}", axis);
}

std::string BodyWriter::sum(Parameter offset, const std::vector<Parameter>& factors, std::string_view type,
                            Varies moving) const {
  std::string text = number(offset, type);
  for (std::size_t axis = 0; axis < factors.size(); ++axis) {
    if (factors[axis].is(0)) continue;
    text += " + " + (factors[axis].is(1) ? "" : number(factors[axis], type) + " * ") + position(axis, moving);
  }
  return text;
}

/// Counted from the thread's first point. What is known of that distance then becomes part of the instruction.
std::string BodyWriter::address(const Instruction& access, Varies moving) const {
  const std::vector<Parameter>& strides = code_.streams[access.stream].strides;
  const Varies varies = varies_with(strides);
  std::string text = fmt::format("p{} + {}", access.stream, number(access.offset, "Index"));
  if (varies.along && moving.along) {
    text += fmt::format(" + e * {} * {}", mapping_.spacing, number(strides[mapping_.axis], "Index"));
  }
  if (varies.across && moving.across) text += fmt::format(" + w * {}", number(strides.back(), "Index"));
  if (access.opcode != Opcode::Load) return text;
  for (std::size_t k = 0; k < access.operands.size(); ++k) {
    text += fmt::format(" + {} * {}", number(access.factors[k], "int64"), value(access.operands[k]));
  }
  return text;
}

std::string BodyWriter::address_of_total(const Instruction& fold, Varies moving) const {
  std::vector<Parameter> strides = code_.streams[fold.stream].strides;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (code_.axes[axis] == engine::AxisKind::Reduced) strides[axis] = {};
  }
  return fmt::format("s{} + ({})", fold.stream, sum(fold.offset, strides, "Index", moving));
}

/// Only the threads of a team ever hold no point at all.
std::string BodyWriter::is_active(ValueId id) const {
  std::vector<std::string> conditions;
  if (mapping_.is_ragged && varies_[id].along) {
    conditions.push_back(fmt::format("e * {} < left", mapping_.spacing));
  } else if (mapping_.kind == Mapping::Kind::Team) {
    conditions.emplace_back("0 < left");
  }
  if (const ValueId guard = code_.instructions[id].guard; guard != kNoGuard) conditions.push_back(value(guard));
  return conditions.empty() ? "true" : fmt::to_string(fmt::join(conditions, " && "));
}

std::string BodyWriter::computation(ValueId id) const {
  const Instruction& instruction = code_.instructions[id];
  std::vector<std::string> operands;
  operands.reserve(instruction.operands.size());
  for (const ValueId operand : instruction.operands) operands.push_back(value(operand));
  if (instruction.op == Op::Cast) return fmt::format("cast<{}>({})", name_of(instruction.dtype), operands[0]);
  if (!can_fault(instruction.op, code_.instructions[instruction.operands[0]].dtype)) {
    return fmt::format("op_{}({})", name_of(instruction.op), fmt::join(operands, ", "));
  }
  return fmt::format("{} ? op_{}({}, fault) : 0", is_active(id), name_of(instruction.op), fmt::join(operands, ", "));
}

std::string BodyWriter::state_type(const Instruction& fold) const {
  static constexpr std::array kNames{
      "Sum", "Product", "Max", "Min", "LogSumExp", "Linear", "ComplexProduct", "ComplexProduct", "Dot"};
  std::string_view name = kNames.at(static_cast<std::size_t>(fold.combiner));
  if (fold.writes() && is_floating(fold.dtype) && fold.width == 0) {
    name = fold.combiner == Combiner::Max ? "Greatest" : "Least";
  }
  return fmt::format("{}<{}>", name, name_of(fold.dtype));
}

/// For a sine, the cosine of the same angle, and the other way round; else kNoGuard.
ValueId BodyWriter::partner_of_sine(ValueId id) const {
  const auto first = [&](Op op) {
    for (ValueId other = 0; other < code_.instructions.size(); ++other) {
      const Instruction& instruction = code_.instructions[other];
      const bool is_op = instruction.opcode == Opcode::Compute && instruction.op == op;
      if (is_op && instruction.operands == code_.instructions[id].operands) return other;
    }
    return kNoGuard;
  };
  const Op op = code_.instructions[id].op;
  if ((op != Op::Sin && op != Op::Cos) || first(op) != id || code_.recurs()) return kNoGuard;
  return first(op == Op::Sin ? Op::Cos : Op::Sin);
}

void BodyWriter::declare(ValueId id) {
  out_.line("{} v{}{}{};", name_of(code_.instructions[id].dtype), id,
            varies_[id].along ? fmt::format("[{}]", mapping_.depth) : "",
            varies_[id].across ? fmt::format("[{}]", mapping_.width) : "");
}

void BodyWriter::define(ValueId id, const std::string& expression) {
  if (!varies_[id].along && !varies_[id].across && !is_stepping_) {
    return out_.line("const {} v{} = {};", name_of(code_.instructions[id].dtype), id, expression);
  }
  if (!is_stepping_) declare(id);
  out_.line("{}{} = {};", loops(varies_[id]), value(id), expression);
}

void BodyWriter::start_state(ValueId id) {
  const Instruction& fold = code_.instructions[id];
  std::vector<std::string> parts(arity(fold.combiner));
  for (std::size_t k = 0; k < parts.size(); ++k) {
    parts[k] = fmt::format("from_bits<{}>({:#x}ULL)", name_of(fold.dtype), identity_of(fold.combiner, fold.dtype, k));
  }
  out_.line("{} state{}[{}];", state_type(fold), id, mapping_.width);
  out_.line("FOR(w, {}) state{}[w] = {{{}}};", mapping_.width, id, fmt::join(parts, ", "));
}

void BodyWriter::start_reductions() {
  for (ValueId id = 0; id < code_.instructions.size(); ++id) {
    if (code_.instructions[id].opcode != Opcode::Reduce || !has_reduced_axis_) continue;
    start_state(id);
    out_.line("bool wanted{}[{}] = {{}};", id, mapping_.width);
  }
}

void BodyWriter::start_scans() {
  for (ValueId id = 0; id < code_.instructions.size(); ++id) {
    const Instruction& instruction = code_.instructions[id];
    if (instruction.opcode == Opcode::Scan) start_state(id);
    if (instruction.opcode == Opcode::Recall) {
      out_.line("{} kept{}[{}] = {{}};", name_of(instruction.dtype), instruction.slot, mapping_.width);
    }
    if (instruction.opcode == Opcode::Delay) {
      out_.line("{} past{}[{}][kMaxLag] = {{}};", name_of(instruction.dtype), id, mapping_.width);
    }
  }
}

void BodyWriter::write_instructions() {
  for (std::size_t k = 0; k < code_.streams.size(); ++k) {
    out_.line("auto* const p{0} = s{0} + ({1});", k, sum({}, code_.streams[k].strides, "Index", {}));
  }
  // Stores come last, since the compiler would move no load above one.
  for (ValueId id = 0; id < code_.instructions.size();) {
    if (code_.instructions[id].opcode == Opcode::Recall) {
      id = write_steps(id);
    } else {
      write_value(id++);
    }
  }
  for (ValueId id = 0; id < code_.instructions.size(); ++id) {
    if (code_.instructions[id].opcode == Opcode::Store) write_store(id);
  }
}

/// From a Recall to the Keep after which none is open, one step has to end before the next begins. Only arithmetic lies
/// between them. Returns the instruction that follows.
ValueId BodyWriter::write_steps(ValueId first) {
  ValueId end = first;
  for (int open = 0; end == first || open > 0; ++end) {
    const Instruction& instruction = code_.instructions[end];
    if (instruction.recurs()) open += instruction.has_value() ? 1 : -1;
    if (instruction.has_value()) declare(end);
  }
  out_.open(fmt::format("FOR(e, {})", mapping_.depth));
  is_stepping_ = true;
  for (ValueId id = first; id < end; ++id) write_value(id);
  is_stepping_ = false;
  out_.close();
  return end;
}

void BodyWriter::write_value(ValueId id) {
  const Instruction& instruction = code_.instructions[id];
  const std::string_view type = name_of(instruction.dtype);
  switch (instruction.opcode) {
    case Opcode::Scalar:
      return define(id, fmt::format("from_bits<{}>({})", type, number(instruction.offset, "int64")));
    case Opcode::Index:
      return define(id, sum(instruction.offset, instruction.factors, "int64", varies_[id]));
    case Opcode::Within:
      return define(id, fmt::format("{1} <= {0} && {0} < {2}", position(instruction.axis, varies_[id]),
                                    number(instruction.begin, "Index"), number(instruction.end, "Index")));
    case Opcode::Load:
      if (mapping_.is_packed[id]) return write_packed(id);
      return define(id, fmt::format("{} ? *({}) : {}{{}}", is_active(id), address(instruction, varies_[id]), type));
    case Opcode::Compute:
      return write_compute(id);
    case Opcode::OneNan:
      return define(id, fmt::format("one_nan({}, {:#x}ULL)", value(instruction.operands[0]),
                                    engine::bits_from_double(NAN, instruction.dtype)));
    case Opcode::Scan:
      return write_fold(id);
    case Opcode::Reduce:
      return has_reduced_axis_ ? write_fold(id) : write_single_term(id);
    case Opcode::Delay:
      return write_delay(id);
    case Opcode::Recall:
      return define(id, fmt::format("kept{}[{}]", instruction.slot, across_.across ? "w" : "0"));
    case Opcode::Keep:
      return out_.line("FOR(w, {}) kept{}[w] = {};", mapping_.width, instruction.slot, value(instruction.operands[0]));
    case Opcode::Supplied:
    case Opcode::Store:
      return;
  }
}

void BodyWriter::write_compute(ValueId id) {
  const ValueId partner = partner_of_sine(id);
  if (partner == kNoGuard) return define(id, computation(id));
  if (partner < id) return;
  declare(id);
  declare(partner);
  const bool is_sine = code_.instructions[id].op == Op::Sin;
  out_.line("{}op_sincos({}, {}, {});", loops(varies_[id]), value(code_.instructions[id].operands[0]),
            value(is_sine ? id : partner), value(is_sine ? partner : id));
}

void BodyWriter::write_packed(ValueId id) {
  const Instruction& access = code_.instructions[id];
  const Varies packed = varies_with(code_.axes.size() - 1);
  const std::int64_t count = packed.along ? mapping_.depth : mapping_.width;
  const char point = packed.along ? 'e' : 'w';
  const std::string start = address(access, varies_[id] - packed);
  if (!access.writes()) declare(id);
  out_.open(loops(varies_[id] - packed));
  out_.line("bool active[{}];", count);
  out_.line("{}active[{}] = {};", loops(packed), point, is_active(id));
  if (access.writes()) {
    const std::int64_t parts = std::ssize(access.operands);
    out_.line("Pack<{}, {}> pack;", name_of(code_.streams[access.stream].dtype), count * parts);
    for (std::size_t k = 0; k < access.operands.size(); ++k) {
      out_.line("{}pack.elements[{} * {} + {}] = {};", loops(packed), point, parts, k, value(access.operands[k]));
    }
    out_.line("store_packed({}, pack, active);", start);
  } else {
    out_.line("load_packed({}, {}, active);", value(id, packed), start);
  }
  out_.close();
}

void BodyWriter::write_store(ValueId id) {
  if (mapping_.is_packed[id]) return write_packed(id);
  const Instruction& store = code_.instructions[id];
  for (std::size_t k = 0; k < store.operands.size(); ++k) {
    out_.line("{}if ({}) ({})[{}] = {};", loops(varies_[id]), is_active(id), address(store, varies_[id]), k,
              value(store.operands[k]));
  }
}

void BodyWriter::write_fold(ValueId id) {
  const Instruction& fold = code_.instructions[id];
  std::vector<std::string> parts;
  parts.reserve(fold.operands.size());
  for (const ValueId operand : fold.operands) parts.push_back(value(operand));
  if (!fold.writes()) declare(id);
  out_.open(fmt::format("FOR(w, {})", mapping_.width));
  out_.line("{} x[{}];", state_type(fold), mapping_.depth);
  out_.line("FOR(e, {}) x[e] = {{{}}};", mapping_.depth, fmt::join(parts, ", "));
  if (fold.writes()) {
    out_.line("walker.fold(state{}[w], x, left);", id);
    out_.line("FOR(e, 1) wanted{}[w] = {};", id, is_active(id));
  } else {
    out_.line("walker.scan(state{}[w], x, left);", id);
    out_.line("FOR(e, {}) {} = x[e].{};", mapping_.depth, value(id),
              fold.combiner == Combiner::ComplexProductImaginary ? "imaginary" : "value");
  }
  out_.close();
}

/// The planner has unrolled the reduced axes.
void BodyWriter::write_single_term(ValueId id) {
  const Instruction& fold = code_.instructions[id];
  start_state(id);
  out_.line("{}if ({}) *({}) = state{}[0].then({{{}}}).value;", loops(varies_[id]), is_active(id),
            address_of_total(fold, varies_[id]), id, value(fold.operands[0]));
}

void BodyWriter::write_delay(ValueId id) {
  const Instruction& delay = code_.instructions[id];
  declare(id);
  out_.open(fmt::format("FOR(w, {})", mapping_.width));
  out_.line("{} x[{}];", name_of(delay.dtype), mapping_.depth);
  out_.line("FOR(e, {}) x[e] = {};", mapping_.depth, value(delay.operands[0]));
  out_.line("walker.delay<{}>(past{}[w], x);", delay.lag, id);
  out_.line("FOR(e, {}) {} = x[e];", mapping_.depth, value(id));
  out_.close();
}

void BodyWriter::finish_reductions() {
  for (ValueId id = 0; id < code_.instructions.size(); ++id) {
    const Instruction& fold = code_.instructions[id];
    if (fold.opcode != Opcode::Reduce || !has_reduced_axis_) continue;
    out_.open(fmt::format("FOR(w, {})", mapping_.width));
    out_.line("const auto total = walker.total(state{}[w]).value;", id);
    out_.line("if (walker.place == 0 && wanted{}[w]) *({}) = total;", id, address_of_total(fold, across_));
    out_.close();
  }
}

}  // namespace weft::codegen::cuda
