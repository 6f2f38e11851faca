#include "cpu/folds.h"

#include <engine/check.h>

#include <cmath>

#include "cpu/arithmetic.h"
#include "cpu/math.h"

namespace weft::codegen::cpu {
namespace {

using engine::Combiner;
using engine::Op;

bool is_complex_product(Combiner combiner) { return traits_of(combiner).state_size == 2; }
int exponent_limit(Value* real) { return width_of(real) == 32 ? 128 : 1024; }
/// The exponents within which a product's prefix and its state may lie, so that the two together stay in range.
int prefix_limit(Value* real) { return exponent_limit(real) / 4; }
int state_limit(Value* real) { return exponent_limit(real) - prefix_limit(real) - 2; }

Value* is_infinite_or_nan(Builder& b, Value* x) { return b.CreateFCmpUEQ(b.abs(x), b.like(x, INFINITY)); }

/// Whether the binary exponent lies outside [-limit, limit), as it does for 0, infinity and NaN.
Value* exponent_exceeds(Builder& b, Value* x, int limit) {
  Value* lowest = b.CreateShl(b.bits_of(b.like(x, std::ldexp(1.0, -limit))), 1);
  Value* highest = b.CreateShl(b.bits_of(b.like(x, std::ldexp(1.0, limit))), 1);
  return b.CreateICmpUGE(b.CreateSub(b.CreateShl(b.bits_of(x), 1), lowest), b.CreateSub(highest, lowest));
}

Value* lane_bits(Builder& b, Value* mask) { return b.CreateBitCast(mask, b.getIntNTy(b.lanes)); }

Value* last_lane(Builder& b, Value* vector) {
  return b.shuffle(vector, nullptr, b.lanes, [&](unsigned) { return b.lanes - 1; });
}

}  // namespace

Value* Fold::apply(Op op, Value* x, Value* y) const { return compute(b, op, dtype_, {x, y}); }

/// A tie gives y, so for a reduction the sign of x has to settle one between zeros.
Value* Fold::extreme(Op op, Value* x, Value* y) const {
  Value* chosen = apply(op, x, y);
  if (!is_reduction_ || !is_floating(dtype_)) return chosen;
  Value* sign = b.bits_of(b.like(x, -0.0));
  Value* bits = op == Op::Max ? b.CreateAnd(b.bits_of(chosen), b.CreateOr(b.bits_of(x), b.CreateNot(sign)))
                              : b.CreateOr(b.bits_of(chosen), b.CreateAnd(b.bits_of(x), sign));
  return b.CreateBitCast(bits, x->getType());
}

/// Two equal infinities have no difference.
Value* Fold::lower_minus_higher(Value* x, Value* y) const {
  return b.CreateSelect(b.CreateFCmpOEQ(x, y), b.like(x, 0), b.CreateFNeg(b.abs(b.CreateFSub(x, y))));
}

Fold Fold::with(Combiner combiner) const {
  Fold other = *this;
  other.combiner_ = combiner;
  return other;
}

Value* Fold::identity(std::size_t operand) const {
  return b.widen(b.constant(dtype_, engine::identity_of(combiner_, dtype_, operand)));
}

Values Fold::initial_state() const {
  if (combiner_ == Combiner::Linear) return {b.constant(dtype_, 0)};
  Values state = {b.constant(dtype_, engine::identity_of(combiner_, dtype_))};
  if (is_complex_product(combiner_)) state.push_back(b.constant(dtype_, 0));
  return state;
}

Values Fold::step(ArrayRef<Value*> state, ArrayRef<Value*> operands) const {
  Value* s = state[0];
  Value* x = operands[0];
  switch (combiner_) {
    case Combiner::Sum:
      return {apply(Op::Add, s, x)};
    case Combiner::Product:
      return {apply(Op::Mul, s, x)};
    case Combiner::Max:
      return {extreme(Op::Max, s, x)};
    case Combiner::Min:
      return {extreme(Op::Min, s, x)};
    case Combiner::Linear:
      return {apply(Op::Add, apply(Op::Mul, x, s), operands[1])};
    case Combiner::LogSumExp:
      return {b.CreateFAdd(log1p_of_exp(b, lower_minus_higher(s, x)), apply(Op::Max, s, x))};
    default:
      return {apply(Op::Sub, apply(Op::Mul, s, x), apply(Op::Mul, state[1], operands[1])),
              apply(Op::Add, apply(Op::Mul, s, operands[1]), apply(Op::Mul, state[1], x))};
  }
}

Value* Fold::result_of(ArrayRef<Value*> state) const {
  return state[combiner_ == Combiner::ComplexProductImaginary ? 1 : 0];
}

Values Fold::neutralize(ArrayRef<Value*> operands, Value* mask) const {
  Values result(operands);
  for (std::size_t k = 0; mask != nullptr && k < result.size(); ++k) {
    result[k] = b.CreateSelect(mask, result[k], identity(k));
  }
  return result;
}

/// The operands of one step that does the work of two.
Values Fold::compose(ArrayRef<Value*> earlier, ArrayRef<Value*> later) const {
  if (combiner_ != Combiner::Linear) return step(earlier, later);
  return {apply(Op::Mul, earlier[0], later[0]), step(earlier[1], later)[0]};
}

/// Sklansky's network: in each round, the upper half of every block takes in the last lane of the lower half.
Values Fold::prefixes(ArrayRef<Value*> operands) const {
  Values current(operands);
  for (unsigned half = 1; half < b.lanes; half *= 2) {
    Values earlier;
    for (std::size_t k = 0; k < current.size(); ++k) {
      earlier.push_back(b.shuffle(current[k], identity(k), b.lanes, [&](unsigned lane) {
        return (lane & half) != 0 ? (lane | (2 * half - 1)) - half : b.lanes + lane;
      }));
    }
    current = compose(earlier, current);
  }
  return current;
}

/// Gives the state after each lane.
Values Fold::scan_in_order(ArrayRef<Value*> state, ArrayRef<Value*> operands) const {
  Type* element = b.type_of(dtype_);
  llvm::SmallVector<llvm::AllocaInst*> arrays;
  llvm::SmallVector<llvm::AllocaInst*> running;
  for (Value* operand : operands) arrays.push_back(b.variable(operand));
  for (Value* part : state) running.push_back(b.variable(b.CreateExtractElement(part, b.int64(0))));
  b.loop(b.int64(0), b.int64(b.lanes), 1, [&](Value* lane) {
    Values before;
    Values inputs;
    for (auto* variable : running) before.push_back(b.get(variable));
    for (auto* array : arrays) inputs.push_back(b.CreateLoad(element, b.CreateGEP(element, array, lane)));
    const Values after = step(before, inputs);
    for (std::size_t k = 0; k < after.size(); ++k) {
      b.set(running[k], after[k]);
      b.CreateStore(after[k], b.CreateGEP(element, arrays[k], lane));
    }
  });
  Values states;
  for (std::size_t k = 0; k < state.size(); ++k) states.push_back(b.get(arrays[k]));
  return states;
}

/// The same with no loop, whose trip through memory would take longer than cheap steps do.
Value* Fold::scan_unrolled(Value* state, ArrayRef<Value*> operands) const {
  Value* states = state;
  Value* running = b.CreateExtractElement(state, b.int64(0));
  for (unsigned lane = 0; lane < b.lanes; ++lane) {
    Values inputs;
    for (Value* operand : operands) inputs.push_back(b.CreateExtractElement(operand, lane));
    running = step(running, inputs)[0];
    states = b.CreateInsertElement(states, running, lane);
  }
  return states;
}

/// Each result is the greatest term so far plus log1p of the others' weights. These follow a linear recurrence whose
/// factors are at most 1, so a vector takes one exponential and one logarithm, and nothing can overflow.
Value* Fold::scan_log_sum_exp(Value* state, Value* terms) const {
  Value* greatest = apply(Op::Max, state, with(Combiner::Max).prefixes(terms)[0]);
  Value* before = b.shuffle(state, greatest, b.lanes, [&](unsigned lane) { return b.lanes - 1 + lane; });
  Value* weight = compute(b, Op::Exp, dtype_, lower_minus_higher(before, terms));
  Value* rescaling = b.CreateSelect(b.CreateFCmpOGT(terms, before), weight, b.like(weight, 1));
  return b.CreateFAdd(compute(b, Op::Log1p, dtype_, with(Combiner::Linear).prefixes({rescaling, weight})[1]), greatest);
}

/// For sums. Float32 terms cannot overflow float64, and their own infinities give the same in any order.
bool Fold::may_overflow(Value* term) const {
  const bool has_room = dtype_ == DType::Float64 && llvm::isa<llvm::FPExtInst>(term);
  return combiner_ == Combiner::Sum && is_floating(dtype_) && !has_room;
}

/// A bit for each lane, or null for none. Before the lowest that is set, the regrouped steps have left the range of the
/// dtype only where steps in order would have.
Value* Fold::doubtful_lanes(Value* state, Value* operand, Value* prefix, Value* result) const {
  if (!is_floating(dtype_)) return nullptr;
  const int limit = exponent_limit(state);
  if (may_overflow(operand)) return lane_bits(b, is_infinite_or_nan(b, result));
  if (combiner_ == Combiner::Product) {
    // Any partial product is the ratio of two prefixes, and any result is the state times a prefix.
    Value* start = b.CreateExtractElement(state, b.int64(0));
    Value* is_stuck = b.CreateOr(b.CreateFCmpOEQ(start, b.like(start, 0)), is_infinite_or_nan(b, start));
    Value* is_extreme = b.CreateAnd(exponent_exceeds(b, start, state_limit(state)), b.CreateNot(is_stuck));
    Value* doubts = lane_bits(b, exponent_exceeds(b, prefix, prefix_limit(state)));
    return b.CreateOr(doubts, b.CreateZExt(is_extreme, doubts->getType()));
  }
  if (combiner_ == Combiner::Linear) {
    // Factors that grow would also magnify what regrouping rounds differently.
    Value* size = b.abs(operand);
    Value* is_tiny = b.CreateFCmpOLT(size, b.like(size, std::ldexp(1.0, 1 - limit / static_cast<int>(b.lanes))));
    return lane_bits(b, b.CreateOr({b.CreateAnd(is_tiny, b.CreateFCmpONE(size, b.like(size, 0))),
                                    b.CreateFCmpOGT(size, b.like(size, 2)), is_infinite_or_nan(b, result)}));
  }
  return nullptr;
}

/// A cheaper test that holds wherever a lane is doubtful, or null. For a product, it looks at the float32 terms.
Value* Fold::may_have_doubts(Value* state, Value* operand, Value* mask) const {
  const auto* widened = llvm::dyn_cast<llvm::FPExtInst>(operand);
  if (combiner_ != Combiner::Product || dtype_ != DType::Float64 || widened == nullptr) return nullptr;
  Value* is_far = exponent_exceeds(b, widened->getOperand(0), prefix_limit(state) / static_cast<int>(b.lanes) - 1);
  return b.CreateOr(b.any(b.both(is_far, mask)),
                    exponent_exceeds(b, b.CreateExtractElement(state, b.int64(0)), state_limit(state)));
}

Value* Fold::scan_lanes(Values& state, ArrayRef<Value*> operands, Value* mask) const {
  const Values steps = neutralize(operands, mask);
  if (width_ == 1 || is_complex_product(combiner_)) {
    const bool is_cheap = combiner_ != Combiner::LogSumExp && !is_complex_product(combiner_);
    const Values states = is_cheap ? Values{scan_unrolled(state[0], steps)} : scan_in_order(state, steps);
    for (std::size_t k = 0; k < state.size(); ++k) state[k] = last_lane(b, states[k]);
    return result_of(states);
  }

  if (combiner_ == Combiner::LogSumExp) {
    Value* results = scan_log_sum_exp(state[0], steps[0]);
    state = {last_lane(b, results)};
    return results;
  }

  const Values prefix = prefixes(steps);
  Values whole;
  for (Value* part : prefix) whole.push_back(last_lane(b, part));
  // The next state equals the last result, but repeating the step beats waiting for a shuffle.
  Value* result = step(state, prefix)[0];
  auto* next = b.variable(step(state, whole)[0]);
  const auto checked = [&] {
    Value* doubts = doubtful_lanes(state[0], operands[0], prefix[0], result);
    if (doubts == nullptr) return result;
    return b.replace_rarely(result, b.CreateIsNotNull(doubts), [&] {
      Value* in_order = scan_in_order(state, steps)[0];
      b.set(next, last_lane(b, in_order));
      // The lanes before the first doubt keep their values, since a reader of only those never sees it.
      Value* from_first = b.CreateOr(doubts, b.CreateNeg(doubts));
      return b.CreateSelect(b.CreateBitCast(from_first, b.vector_of(b.getInt1Ty())), in_order, result);
    });
  };
  Value* suspicion = may_have_doubts(state[0], operands[0], mask);
  result = suspicion != nullptr ? b.replace_rarely(result, suspicion, checked) : checked();
  state = {b.get(next)};
  return result;
}

void Fold::pass_lanes(Values& state, ArrayRef<Value*> operands, Value* mask) const {
  const auto scan = [&] {
    scan_lanes(state, operands, mask);
    return state[0];
  };
  if (width_ == 1 || (combiner_ != Combiner::Sum && combiner_ != Combiner::Max && combiner_ != Combiner::Min)) {
    scan();
    return;
  }
  // The last prefix joins neighbours first, and so does a reduction of the lanes in bit-reversed order.
  const auto reversed = [&](unsigned lane) { return llvm::reverseBits(lane) >> (llvm::countl_zero(b.lanes) + 1); };
  Value* total = reduce_lanes(b.shuffle(neutralize(operands, mask)[0], nullptr, b.lanes, reversed));
  Value* next = step(state, b.widen(total))[0];
  if (may_overflow(operands[0])) {
    // A state and a vector of terms that all lie below this have a finite sum at each lane.
    Value* bound = b.like(next, std::ldexp(1.0 / b.lanes, exponent_limit(next) - 2));
    Value* is_large = b.CreateOr(b.CreateFCmpUGE(b.abs(operands[0]), bound), b.CreateFCmpUGE(b.abs(state[0]), bound));
    next = b.replace_rarely(next, b.any(is_large), scan);
  }
  state = {next};
}

Value* Fold::join_strands(Values strands) const {
  for (std::size_t half = strands.size() / 2; half > 0; half /= 2) {
    for (std::size_t k = 0; k < half; ++k) strands[k] = step(strands[k], strands[k + half])[0];
  }
  return strands[0];
}

Value* Fold::reduce_lanes(Value* vector) const {
  if (dtype_ == DType::Bool) return combiner_ == Combiner::Max ? b.any(vector) : b.all(vector);
  for (unsigned half = b.lanes / 2; half > 0; half /= 2) {
    vector = step(b.slice(vector, 0, half), b.slice(vector, half, half))[0];
  }
  return b.CreateExtractElement(vector, b.int64(0));
}

}  // namespace weft::codegen::cpu
