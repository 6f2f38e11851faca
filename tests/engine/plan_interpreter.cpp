#include "plan_interpreter.h"

#include <engine/check.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

namespace weft::testing {
namespace {

using namespace engine;
using Point = std::vector<std::int64_t>;
using CodeInstruction = BasicInstruction<Parameter>;

constexpr std::int64_t kJunk = 0x5bad5bad5bad;
/// Numbers the slots of loops apart from the other states.
constexpr std::size_t kFirstSlot = 1 << 20;
constexpr std::int64_t kElementBytes = sizeof(std::int64_t);

template <class Visit>
void for_each_point(const Box& box, Visit visit) {
  Point point(box.size());
  for (std::int64_t n = 0; n < volume(box); ++n) {
    std::int64_t rest = n;
    for (std::size_t axis = box.size(); axis-- > 0; rest /= box[axis].size()) {
      point[axis] = box[axis].begin + rest % box[axis].size();
    }
    visit(point);
  }
}

std::int64_t apply(Op op, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (op) {
    case Op::Add:
      return static_cast<std::int64_t>(x + y);
    case Op::Sub:
      return static_cast<std::int64_t>(x - y);
    case Op::Mul:
      return static_cast<std::int64_t>(x * y);
    case Op::Min:
      return std::min(a, b);
    case Op::Max:
      return std::max(a, b);
    case Op::And:
      return a & b;
    case Op::Or:
      return a | b;
    case Op::Less:
      return a < b ? 1 : 0;
    case Op::LessEqual:
      return a <= b ? 1 : 0;
    case Op::Rem:
      ensure(b != 0, "a division by zero");
      return b == -1 ? 0 : a % b;
    case Op::WrapIndex:
      ensure(a >= -b && a < b, "an index out of range");
      return a < 0 ? a + b : a;
    default:
      throw_internal_error("the interpreter does not have this op");
  }
}

std::int64_t fold(Combiner combiner, std::int64_t state, std::int64_t a, std::int64_t b) {
  if (combiner == Combiner::Linear) return apply(Op::Add, apply(Op::Mul, a, state), b);
  constexpr std::array kOps{Op::Add, Op::Mul, Op::Max, Op::Min};
  return apply(kOps.at(static_cast<std::size_t>(combiner)), state, a);
}

std::int64_t initial_state(Combiner combiner) {
  return combiner == Combiner::Linear ? 0 : static_cast<std::int64_t>(identity_of(combiner, DType::Int64));
}

struct Memory {
  std::vector<Buffer> inputs;
  std::vector<Buffer>& outputs;
  /// These two may hold bools, so they have an element for each byte.
  Buffer workspace;
  Buffer scratch;

  /// The loops that are running, each with its step.
  std::vector<std::pair<const Repetition*, std::int64_t>> loops = {};

  [[nodiscard]] bool is_at(Nest::When when) const {
    if (when == Nest::When::Always) return true;
    const auto& [loop, step] = loops.at(loops.size() - 1);
    return step == (when == Nest::When::FirstStep ? 0 : loop->steps - 1);
  }

  std::int64_t& at(Location location) {
    for (std::size_t i = loops.size(); i-- > 0;) location = loops[i].first->outside(location).at(loops[i].second);
    const std::int64_t byte = location.byte_offset;
    const auto element = static_cast<std::size_t>(floor_div(byte, kElementBytes));
    if (location.space == Location::Space::Input) return inputs.at(location.slot).at(element);
    if (location.space == Location::Space::Output) return outputs.at(location.slot).at(element);
    return (location.space == Location::Space::Workspace ? workspace : scratch).at(static_cast<std::size_t>(byte));
  }
};

/// One nest on one tile.
class NestRun {
 public:
  NestRun(Memory& memory, const Point& tile) : memory_(memory), tile_(tile) {}

  void run(const Code& code, const Cell& cell, const Box& box) {
    code_ = &code;
    cell_ = &cell;
    values_.resize(code.instructions.size());
    for_each_point(box, [&](const Point& point) {
      std::size_t states = 0;
      for (ValueId id = 0; id < values_.size(); ++id) {
        const CodeInstruction& instruction = code.instructions[id];
        const bool runs = instruction.guard == kNoGuard || values_[instruction.guard] != 0;
        const std::int64_t junk = instruction.dtype == DType::Bool ? point.back() & 1 : kJunk;
        values_[id] = instruction.carries_state() ? carry(instruction, point, states++)
                      : runs                      ? step(instruction, point)
                                                  : junk;
      }
    });
  }

 private:
  [[nodiscard]] std::int64_t number(Parameter parameter) const {
    return parameter.is_argument ? cell_->arguments.at(static_cast<std::size_t>(parameter.value)) : parameter.value;
  }

  [[nodiscard]] std::int64_t dot(const std::vector<Parameter>& factors, const Point& point) const {
    std::int64_t sum = 0;
    for (std::size_t axis = 0; axis < point.size(); ++axis) sum += number(factors[axis]) * point[axis];
    return sum;
  }

  [[nodiscard]] std::int64_t operand(const CodeInstruction& instruction, std::size_t which) const {
    return values_[instruction.operands[std::min(which, instruction.operands.size() - 1)]];
  }

  std::int64_t& element(const CodeInstruction& access, const Point& point, std::size_t further = 0) {
    const Pointer& pointer = cell_->pointers.at(access.stream);
    std::int64_t bytes = pointer.location.byte_offset;
    if (pointer.odd_bytes != 0) bytes += memory_.loops.back().second % 2 * pointer.odd_bytes;
    for (std::size_t axis = 0; axis < pointer.tile_byte_strides.size(); ++axis) {
      bytes += pointer.tile_byte_strides[axis] * tile_[axis];
    }
    std::int64_t index = number(access.offset) + dot(code_->streams[access.stream].strides, point);
    for (std::size_t k = 0; k < access.factors.size(); ++k) index += number(access.factors[k]) * operand(access, k);
    return memory_.at({pointer.location.space, pointer.location.slot,
                       bytes + (index + static_cast<std::int64_t>(further)) * size_of(access.dtype)});
  }

  std::int64_t carry(const CodeInstruction& instruction, Point point, std::size_t state) {
    if (instruction.recurs()) state = kFirstSlot + instruction.slot;
    const std::int64_t position = std::exchange(point[code_->sweep], static_cast<std::int64_t>(state));
    Buffer& history = histories_[point];
    ensure(std::ssize(history) == position, "a sweep skips a step");
    const std::int64_t junk = instruction.dtype == DType::Bool ? 1 : kJunk;
    if (instruction.opcode == Opcode::Recall) return history.empty() ? junk : history.back();
    if (instruction.opcode == Opcode::Keep) return history.emplace_back(operand(instruction, 0));
    if (instruction.opcode == Opcode::Delay) {
      history.push_back(operand(instruction, 0));
      return position < instruction.lag ? junk : history[static_cast<std::size_t>(position - instruction.lag)];
    }
    const std::int64_t before = history.empty() ? initial_state(instruction.combiner) : history.back();
    return history.emplace_back(fold(instruction.combiner, before, operand(instruction, 0), operand(instruction, 1)));
  }

  std::int64_t step(const CodeInstruction& instruction, const Point& point) {
    switch (instruction.opcode) {
      case Opcode::Scalar:
        return number(instruction.offset);
      case Opcode::Index:
        return number(instruction.offset) + dot(instruction.factors, point);
      case Opcode::Within:
        return Interval{number(instruction.begin), number(instruction.end)}.contains(
                   {point[instruction.axis], point[instruction.axis] + 1})
                   ? 1
                   : 0;
      case Opcode::Load:
        return element(instruction, point);
      case Opcode::Store:
        for (std::size_t k = 0; k < instruction.operands.size(); ++k)
          element(instruction, point, k) = operand(instruction, k);
        return 0;
      case Opcode::Reduce: {
        std::int64_t& total = element(instruction, point);
        if (started_.insert(&total).second) total = initial_state(instruction.combiner);
        return total = fold(instruction.combiner, total, operand(instruction, 0), 0);
      }
      default:
        if (instruction.op == Op::Where) return operand(instruction, operand(instruction, 0) != 0 ? 1 : 2);
        return apply(instruction.op, operand(instruction, 0), operand(instruction, 1));
    }
  }

  Memory& memory_;
  const Point& tile_;
  const Code* code_ = nullptr;
  const Cell* cell_ = nullptr;
  std::vector<std::int64_t> values_;
  std::map<Point, Buffer> histories_;
  std::set<const std::int64_t*> started_;
};

void run_tile(const KernelPlan& plan, const Kernel& kernel, const Point& tile, const Target& target, Memory& memory) {
  ensure(kernel.scratch_bytes <= target.scratch_bytes, "a tile takes too much scratch");
  if (kernel.nests[0].when == Nest::When::Always || memory.is_at(Nest::When::FirstStep)) {
    memory.scratch.assign(static_cast<std::size_t>(kernel.scratch_bytes), kJunk);
  }
  for (const Nest& nest : kernel.nests) {
    if (!memory.is_at(nest.when)) continue;
    NestRun run(memory, tile);
    for (const Cell& cell : nest.cells) {
      const Code& code = plan.codes[cell.code];
      Box box;
      for (std::size_t axis = 0; axis < nest.axes.size(); ++axis) {
        box.push_back(cell.axes[axis].clipped_to(nest.axes[axis].in_tile(tile)));
      }
      ensure(code.sweep + 1 != box.size() || box.back().begin % target.lanes == 0, "a cell begins between lanes");
      run.run(code, cell, box);
    }
  }
}

/// The last comes first, which shows up a tile that needs another.
template <class Visit>
void for_each_tile(const Kernel& kernel, Visit visit) {
  for_each_point(whole_box(kernel.tile_counts), [&](Point tile) {
    for (std::size_t axis = 0; axis < tile.size(); ++axis) tile[axis] = kernel.tile_counts[axis] - 1 - tile[axis];
    visit(tile);
  });
}

void run_plan(const KernelPlan& plan, const Target& target, Memory& memory) {
  for (const Step& step : plan.steps) {
    if (const auto* kernel = std::get_if<Kernel>(&step)) {
      for_each_tile(*kernel, [&](const Point& tile) { run_tile(plan, *kernel, tile, target, memory); });
      continue;
    }
    const auto& loop = std::get<Repetition>(step);
    const auto at_each_step = [&](const auto& run) {
      for (memory.loops.emplace_back(&loop, 0); memory.loops.back().second < loop.steps; ++memory.loops.back().second)
        run();
      memory.loops.pop_back();
    };
    if (!loop.is_within_tiles()) {
      at_each_step([&] { run_plan(*loop.body, target, memory); });
      continue;
    }
    ensure(loop.body->steps.size() == 1, "a body that runs within tiles is several kernels");
    const auto& kernel = std::get<Kernel>(loop.body->steps[0]);
    for_each_tile(
        kernel, [&](const Point& tile) { at_each_step([&] { run_tile(*loop.body, kernel, tile, target, memory); }); });
  }
}

}  // namespace

void interpret(const KernelPlan& plan, const Target& target, std::vector<Buffer> inputs, std::vector<Buffer>& outputs) {
  for (Buffer& output : outputs) std::ranges::fill(output, kJunk);
  Memory memory{std::move(inputs), outputs, Buffer(static_cast<std::size_t>(plan.workspace_bytes), kJunk), {}};
  run_plan(plan, target, memory);
}

}  // namespace weft::testing
