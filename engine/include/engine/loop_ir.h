// The loop IR: what happens at one point of a loop nest, in SSA form. It says nothing of vectors or threads, so each
// back end maps the same body onto its own hardware. plan.h says at which points a body runs.
#pragma once

#include <engine/ops.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace weft::engine {

/// The position of an earlier instruction in the same body.
using ValueId = std::size_t;
constexpr ValueId kNoGuard = static_cast<ValueId>(-1);

/// Below, i is the point, and an address is the element
///   pointer[stream] + offset + sum(streams[stream].strides[a] * i[a]) + sum(factors[k] * operands[k]),
/// where only a Load has the last term. Where its guard is false, an instruction touches no memory and raises no
/// fault, and its value is unspecified. Half precision occurs only in Scalar, Load, Store, Delay, Recall, Keep, OneNan,
/// Cast and Where. Which NaN a Compute, a Scan or a Reduce gives is unspecified, but Where keeps the bits that it
/// picks.
enum class Opcode : std::uint8_t {
  Scalar,    // `offset` holds its Bits.
  Supplied,  // The run's scalar in slot `offset`. In a Code it is a Scalar whose argument each run fills in.
  Index,     // offset + sum(factors[a] * i[a]), in int64.
  Within,    // begin <= i[axis] < end.
  Load,      // The element at the address.
  Compute,   // `op` of the operands. It has a guard only if it can fault.
  OneNan,    // The operand, but the positive quiet NaN with no payload in place of any other.
  Scan,      // Folds the operands into a state, which starts afresh at i[sweep] == 0, and gives the new state.
  Delay,     // The operand's value at i[sweep] - lag; unspecified before the start.
  Recall,  // What the Keep of the same `slot`, which comes later, was given at i[sweep] - 1; unspecified at the start.
  Keep,    // Carries its operand to the next step, and has no value. The sweep is never the last axis then.
  Store,   // Writes operand k to the address plus k. With n > 1 operands, the last stride is n or an argument.
  Reduce,  // Writes to the address the fold of the operands over the tile's part of the reduced axes.
           // Neither the address nor the guard depends on those axes.
};

// A Scan or a Reduce that rounds has a width, which fixes the order of its terms. Its bits are then the same whichever
// axis is the last, wherever cells and tiles end, and whatever else the body holds.
//
//   0   Any order gives the same bits, as with integers. To that end, a Reduce takes -0 to be less than +0.
//   1   One term after another, in row-major order of the reduced axes. A Dot may add up blocks of them, whose
//       size depends on the number of terms alone.
//   w   A power of two. Counted from its start, the sweep or the last reduced axis falls into groups of w terms.
//       A Scan folds the prefixes of each group into the state that the group began with. No result depends on a later
//       term, or on another row.
//       A Reduce deals the places of a group among strands. Each folds its own terms in row-major order, and then the
//       strands are joined in pairs. Unless the target has thread blocks, its groups run on from one row into the next.
//
// A back end has one way to group w terms: see cpu/folds.h and cuda/device/folds.cuh.

constexpr std::int64_t kMaxLag = 8;
/// Axes up to this long (xyz, boxes, poses) are unrolled rather than looped over.
constexpr std::int64_t kShortAxis = 7;
/// A CPU reads this many neighbouring elements of far-apart points at once.
constexpr std::int64_t kLongestRun = 4;
/// Where a loop's length would decide which code is compiled, it counts as this, so that any length gets the same.
constexpr std::int64_t kNominalSteps = 256;

template <class Number>
struct BasicInstruction {
  Opcode opcode = Opcode::Scalar;
  DType dtype = DType::Bool;
  std::vector<ValueId> operands = {};
  ValueId guard = kNoGuard;
  Op op = Op::Cast;
  Combiner combiner = Combiner::Sum;
  std::size_t stream = 0;
  Number offset = {};
  std::vector<Number> factors = {};
  std::size_t axis = 0;
  Number begin = {};
  Number end = {};
  std::int64_t lag = 0;
  std::int64_t width = 0;
  std::size_t slot = 0;

  [[nodiscard]] bool writes() const { return opcode == Opcode::Store || opcode == Opcode::Reduce; }
  [[nodiscard]] bool accesses_memory() const { return opcode == Opcode::Load || writes(); }
  [[nodiscard]] bool recurs() const { return opcode == Opcode::Recall || opcode == Opcode::Keep; }
  [[nodiscard]] bool carries_state() const { return opcode == Opcode::Scan || opcode == Opcode::Delay || recurs(); }
  [[nodiscard]] bool has_value() const { return !writes() && opcode != Opcode::Keep; }
  bool operator==(const BasicInstruction&) const = default;
};

/// In plain instructions, of which a core does about two in a cycle.
template <class Number>
std::int64_t cost_of(const BasicInstruction<Number>& instruction) {
  if (instruction.opcode == Opcode::Compute) return cost_of(instruction.op, instruction.dtype);
  return instruction.opcode == Opcode::Scan ? kSlow : instruction.accesses_memory() ? 4 : 1;
}
constexpr double kCyclesPerInstruction = 0.5;

/// A walk through one buffer, shared by the accesses that differ only in their offsets. A body never reads memory that
/// it writes. A bool is a byte that holds 0 or 1.
template <class Number>
struct BasicStream {
  DType dtype = DType::Bool;
  std::vector<Number> strides = {};
  bool operator==(const BasicStream&) const = default;
};

enum class AxisKind : std::uint8_t { Parallel, Reduced };
constexpr std::size_t kNoAxis = static_cast<std::size_t>(-1);

template <class Number>
struct BasicBody {
  /// At least one, outermost first. The last is the one to lay vector lanes or neighbouring threads along.
  std::vector<AxisKind> axes;
  /// The axis along which state is carried, upwards, or kNoAxis. It may be of either kind.
  std::size_t sweep = kNoAxis;
  std::vector<BasicStream<Number>> streams;
  std::vector<BasicInstruction<Number>> instructions;

  /// The largest among its Scan or its Reduce instructions. The latter all have the same.
  [[nodiscard]] std::int64_t width_of(Opcode fold) const {
    std::int64_t most = 0;
    for (const auto& x : instructions) most = x.opcode == fold && x.width > most ? x.width : most;
    return most;
  }
  /// Whether it runs the steps of a loop.
  [[nodiscard]] bool recurs() const { return std::ranges::any_of(instructions, &BasicInstruction<Number>::recurs); }
  /// Then its last axis is parallel, and it has no guard. It ends in its one Reduce, whose operands are loads, perhaps
  /// cast. The second may also be multiplied by a load that is the same for all terms.
  [[nodiscard]] bool multiplies_matrices() const {
    return std::ranges::any_of(instructions, [](const auto& x) { return x.combiner == Combiner::Dot; });
  }
  [[nodiscard]] std::size_t last_reduced_axis() const {
    std::size_t axis = axes.size() - 1;
    while (axis != kNoAxis && axes[axis] != AxisKind::Reduced) --axis;
    return axis;
  }
  bool operator==(const BasicBody&) const = default;
};

/// A number in generated code: baked in, or read from the arguments of the call.
struct Parameter {
  bool is_argument = false;
  /// The number itself, or its position among the arguments.
  std::int64_t value = 0;

  [[nodiscard]] bool is(std::int64_t number) const { return !is_argument && value == number; }
  bool operator==(const Parameter&) const = default;
};

/// What the planner works on, with every number known.
using Body = BasicBody<std::int64_t>;

/// What back ends compile, and key their caches on. Baked in are only: strides of 0, strides from -7 to 7 on the last
/// axis, offsets below 8 between the accesses of a stream, index factors of 0 and 1, and scalars that are all zero
/// bits.
using Code = BasicBody<Parameter>;

/// One instruction a line. Two codes are equal exactly if their texts are.
std::string to_string(const Code& code);

/// Throws std::logic_error if the code breaks a rule stated here.
void verify(const Code& code);

}  // namespace weft::engine
