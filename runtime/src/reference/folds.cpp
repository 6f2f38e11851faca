// Scans and reductions, element by element and in order.
#include <engine/check.h>

#include <algorithm>
#include <limits>

#include "reference/arithmetic.h"
#include "reference/primitives.h"

namespace weft::runtime::reference {
namespace {

using engine::Combiner;

// Each state starts as its combiner's identity. `fold` takes the operands of one element and returns the result so
// far; a combiner of one operand gets it twice.

template <class Number>
struct Sum {
  Number sum = 0;
  Number fold(Number x, Number) { return sum = add(sum, x); }
};

/// Carries what each addition rounds away, so that a long sum is as accurate as a pairwise one.
struct CompensatedSum {
  double sum = 0;
  double lost = 0;
  double fold(double x, double) {
    const double next = sum + x;
    lost += std::abs(sum) >= std::abs(x) ? (sum - next) + x : (x - next) + sum;
    sum = next;
    return std::isfinite(sum) ? sum + lost : sum;
  }
};

template <class Number>
struct Product {
  Number product = 1;
  Number fold(Number x, Number) { return product = multiply(product, x); }
};

template <class Number>
struct Max {
  using Limits = std::numeric_limits<Number>;
  Number most = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  Number fold(Number x, Number) { return most = larger(most, x); }
};

template <class Number>
struct Min {
  using Limits = std::numeric_limits<Number>;
  Number least = Limits::has_infinity ? Limits::infinity() : Limits::max();
  Number fold(Number x, Number) { return least = smaller(least, x); }
};

template <class Real>
struct LogSumExp {
  Real total = -std::numeric_limits<Real>::infinity();
  Real fold(Real x, Real) {
    const Real low = smaller(total, x);
    const Real high = larger(total, x);
    // The difference of two equal infinities would be NaN.
    return total = low == high && std::isinf(low) ? low : std::log1p(std::exp(low - high)) + high;
  }
};

template <class Number>
struct Linear {
  Number state = 0;
  Number fold(Number a, Number b) { return state = add(multiply(a, state), b); }
};

template <class Real, bool kGivesImaginary>
struct ComplexProduct {
  Real real = 1;
  Real imaginary = 0;
  Real fold(Real a, Real b) {
    const Real next_real = real * a - imaginary * b;
    imaginary = real * b + imaginary * a;
    real = next_real;
    return kGivesImaginary ? imaginary : real;
  }
};

/// Calls `use` with the combiner's initial state.
template <class Number, class Use>
void with_state(Combiner combiner, Use use) {
  if (combiner == Combiner::Sum) return use(Sum<Number>());
  if (combiner == Combiner::Product) return use(Product<Number>());
  if (combiner == Combiner::Max) return use(Max<Number>());
  if (combiner == Combiner::Min) return use(Min<Number>());
  if (combiner == Combiner::Linear) return use(Linear<Number>());
  if constexpr (std::floating_point<Number>) {
    if (combiner == Combiner::LogSumExp) return use(LogSumExp<Number>());
    if (combiner == Combiner::ComplexProductReal) return use(ComplexProduct<Number, false>());
    return use(ComplexProduct<Number, true>());
  }
  throw_internal_error("a combiner does not take integers");
}

/// Calls `use(element, state, inputs, result)` on row-major arrays of float32, float64 or int64.
/// Narrower dtypes are converted on the way in and out.
template <class Use>
void with_types(Combiner combiner, Arrays inputs, const Array& result, Use use) {
  DType dtype = is_floating(result.dtype) ? result.dtype : DType::Int64;
  if (is_half(dtype)) dtype = DType::Float32;
  for (Array& input : inputs) input = dense(input, dtype);
  const Array wide = dtype == result.dtype ? result : Array::allocate(dtype, result.shape);
  const auto on = [&](auto element) { return [&, element](auto state) { use(element, state, inputs, wide); }; };
  if (is_half(result.dtype)) {
    with_state<float>(combiner, on(float{}));
  } else if (dtype == DType::Float32) {
    with_state<double>(combiner, on(float{}));
  } else if (dtype == DType::Float64) {
    with_state<double>(combiner, on(double{}));
  } else {
    with_state<std::int64_t>(combiner, on(std::int64_t{}));
  }
  if (dtype != result.dtype) copy(wide, result);
}

template <class Element, class State>
void scan_along(std::size_t axis, const Arrays& inputs, const Array& result) {
  const Element* a = inputs.front().elements<Element>();
  const Element* b = inputs.back().elements<Element>();
  auto* out = result.elements<Element>();
  const std::int64_t count = result.count();
  const std::int64_t length = result.shape[axis];
  std::vector<State> states(static_cast<std::size_t>(element_count(std::span(result.shape).subspan(axis + 1))));
  for (std::int64_t i = 0; i < count;) {
    std::ranges::fill(states, State());
    for (std::int64_t step = 0; step < length; ++step) {
      for (State& state : states) {
        out[i] = static_cast<Element>(state.fold(a[i], b[i]));
        ++i;
      }
    }
  }
}

/// Where in the row-major result the block lies that holds the first element of the input's row `row`.
std::int64_t first_block_of(std::int64_t row, const Shape& shape, const Shape& blocks, const Strides& result_strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size() - 1; axis-- > 0;) {
    offset += row % shape[axis] / blocks[axis] * result_strides[axis];
    row /= shape[axis];
  }
  return offset;
}

template <class Element, class State>
void reduce_blocks(const Shape& blocks, const Array& input, const Array& result) {
  const Element* in = input.elements<Element>();
  auto* out = result.elements<Element>();
  const std::int64_t width = input.shape.back();
  const std::int64_t rows = input.count() / width;
  const Strides result_strides = row_major_strides(result.shape);
  std::vector<State> states(static_cast<std::size_t>(result.count()));
  for (std::int64_t row = 0; row < rows; ++row, in += width) {
    std::int64_t block = first_block_of(row, input.shape, blocks, result_strides);
    for (std::int64_t i = 0; i < width; ++block) {
      State& state = states[static_cast<std::size_t>(block)];
      const std::int64_t end = i + std::min(blocks.back(), width - i);
      for (; i < end; ++i) out[block] = static_cast<Element>(state.fold(in[i], in[i]));
    }
  }
}

}  // namespace

void compute(const engine::Scan& scan, const Arrays& inputs, const Array& result) {
  with_types(scan.combiner, inputs, result,
             [&]<class Element, class State>(Element, State, const Arrays& operands, const Array& out) {
               scan_along<Element, State>(scan.axis, operands, out);
             });
}

void compute(const engine::Reduce& reduce, const Arrays& inputs, const Array& result) {
  // A leading axis of size 1 gives a rank-0 tensor a row.
  const auto with_row = [](Shape shape) {
    shape.insert(shape.begin(), 1);
    return shape;
  };
  const auto as_rows = [&](const Array& array) {
    return array.restrided(with_row(array.shape), with_row(array.strides));
  };
  with_types(reduce.combiner, {as_rows(inputs[0])}, as_rows(result),
             [&]<class Element, class State>(Element, State, const Arrays& operands, const Array& out) {
               constexpr bool kSumsReals = std::same_as<State, Sum<float>> || std::same_as<State, Sum<double>>;
               using Accurate = std::conditional_t<kSumsReals, CompensatedSum, State>;
               reduce_blocks<Element, Accurate>(with_row(reduce.blocks), operands[0], out);
             });
}

}  // namespace weft::runtime::reference
