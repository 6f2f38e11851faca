#include "schedule/hoist.h"

#include <span>
#include <utility>

#include "body_builder.h"

namespace weft::engine {
namespace {

/// Whether the points of an access move one by one. A loop may transpose them instead.
bool lie_far_apart(const Body& body, const Instruction& access) {
  return std::abs(body.streams[access.stream].strides.back()) > kShortAxis && !body.recurs();
}

/// How many stores from `first` on write consecutive elements, and gain by moving as one: those that leave no gap
/// between one point and the next, and those whose points lie far apart.
std::size_t interleaved_stores(const Body& body, const std::vector<Access>& accesses, std::size_t first) {
  const Instruction& lead = body.instructions[first];
  if (lead.opcode != Opcode::Store) return 1;
  const Strides& strides = body.streams[lead.stream].strides;
  std::int64_t count = 1;
  for (const Instruction& next : std::span(body.instructions).subspan(first + 1)) {
    if (next.opcode != Opcode::Store || next.guard != lead.guard || body.streams[next.stream].strides != strides ||
        accesses[next.stream].buffer != accesses[lead.stream].buffer || next.offset != lead.offset + count ||
        count == kShortAxis) {
      break;
    }
    ++count;
  }
  return count == strides.back() || lie_far_apart(body, lead) ? static_cast<std::size_t>(count) : 1;
}

/// Nothing refers to a store, so the stores can move to the end, where they are neighbours.
void interleave_stores(Body& body, const std::vector<Access>& accesses) {
  std::vector<Instruction>& instructions = body.instructions;
  std::vector<ValueId> new_ids;
  std::vector<Instruction> stores;
  for (Instruction& instruction : std::exchange(instructions, {})) {
    new_ids.push_back(instructions.size());
    renumber(instruction, new_ids);
    (instruction.writes() ? stores : instructions).push_back(std::move(instruction));
  }
  const std::size_t values = instructions.size();
  instructions.insert(instructions.end(), stores.begin(), stores.end());
  for (std::size_t first = values; first < instructions.size(); ++first) {
    for (std::size_t left = interleaved_stores(body, accesses, first); left > 1; --left) {
      instructions[first].operands.push_back(instructions[first + 1].operands[0]);
      instructions.erase(instructions.begin() + static_cast<std::ptrdiff_t>(first) + 1);
    }
  }
}

class Hoister {
 public:
  Hoister(const Body& body, const std::vector<Access>& accesses) : body_(body), accesses_(accesses) {}

  Hoisted run() && {
    result_.code.axes = body_.axes;
    result_.code.sweep = body_.sweep;
    result_.code.instructions.reserve(body_.instructions.size());
    for (const Instruction& instruction : body_.instructions) result_.code.instructions.push_back(hoisted(instruction));
    return std::move(result_);
  }

 private:
  /// Bakes in the numbers from `least` to `most`.
  Parameter number(std::int64_t value, std::int64_t least = 1, std::int64_t most = 0) {
    if (value >= least && value <= most) return {false, value};
    result_.arguments.push_back(value);
    return {true, std::ssize(result_.arguments) - 1};
  }

  std::size_t stream_for(const Instruction& access) {
    const auto& stream = body_.streams[access.stream];
    const BufferId buffer = accesses_[access.stream].buffer;
    for (std::size_t i = 0; i < originals_.size(); ++i) {
      // Far-apart points gain by reading their neighbouring elements as one, which only baked offsets show.
      const bool is_near = std::abs(access.offset - result_.starts[i].offset) < kMaxLag;
      if (result_.starts[i].buffer == buffer && *originals_[i] == stream && (is_near || !lie_far_apart(body_, access)))
        return i;
    }
    originals_.push_back(&stream);
    result_.starts.push_back({buffer, access.offset, access.writes()});
    auto& strides = result_.code.streams.emplace_back(BasicStream<Parameter>{stream.dtype}).strides;
    for (const std::int64_t& stride : stream.strides) {
      strides.push_back(&stride == &stream.strides.back() ? number(stride, -kShortAxis, kShortAxis)
                                                          : number(stride, 0, 0));
    }
    return originals_.size() - 1;
  }

  BasicInstruction<Parameter> hoisted(const Instruction& from) {
    BasicInstruction<Parameter> to{from.opcode, from.dtype, from.operands, from.guard, from.op, from.combiner};
    to.axis = from.axis;
    to.lag = from.lag;
    to.width = from.width;
    to.slot = from.slot;
    if (from.accesses_memory()) {
      to.stream = stream_for(from);
      to.offset = number(from.offset - result_.starts[to.stream].offset, 1 - kMaxLag, kMaxLag - 1);
    } else if (from.opcode == Opcode::Scalar) {
      to.offset = number(from.offset, 0, 0);
    } else if (from.opcode == Opcode::Supplied) {
      result_.supplied.push_back({result_.arguments.size(), static_cast<std::size_t>(from.offset)});
      to.opcode = Opcode::Scalar;
      to.offset = number(0);
    } else if (from.opcode == Opcode::Index) {
      to.offset = number(from.offset);
    } else if (from.opcode == Opcode::Within) {
      to.begin = number(from.begin);
      to.end = number(from.end);
    }
    for (const std::int64_t factor : from.factors) to.factors.push_back(number(factor, 0, 1));
    return to;
  }

  const Body& body_;
  const std::vector<Access>& accesses_;
  std::vector<const BasicStream<std::int64_t>*> originals_;
  Hoisted result_;
};

}  // namespace

Hoisted hoist(Body body, const std::vector<Access>& accesses) {
  interleave_stores(body, accesses);
  return Hoister(body, accesses).run();
}

std::size_t CodeHash::operator()(const Code& code) const {
  std::size_t hash = code.axes.size();
  for (const auto& instruction : code.instructions) {
    const std::size_t operand = instruction.operands.empty() ? 0 : instruction.operands[0];
    hash = hash * 1000003 + static_cast<std::size_t>(instruction.opcode) +
           (static_cast<std::size_t>(instruction.op) << 4) + (operand << 10);
  }
  return hash;
}

}  // namespace weft::engine
