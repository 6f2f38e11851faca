// A loop whose body is called once, so that its cost to build does not grow with its length.
#pragma once

#include <weft/tensor.h>

#include <functional>
#include <optional>

namespace weft {

struct ScanOptions {
  /// Sequences are sliced, and outputs are stacked, along this dim. A negative one counts from each tensor's own end.
  Int dim = 0;
  /// Begins with the last slices. Each output keeps the place of its slice.
  bool reverse = false;
  /// The number of steps, where there is no sequence to tell it.
  std::optional<Int> length = {};
};

namespace detail {

using Tensors = std::vector<Tensor>;
using StatesAndOutputs = std::pair<Tensors, Tensors>;
using ScanBody = std::function<StatesAndOutputs(Tensors& states, Tensors& slices)>;

StatesAndOutputs scan(const ScanBody& body, const Tensors& initial, const Tensors& sequences,
                      const ScanOptions& options);

template <class T>
concept OneTensor = std::is_convertible_v<T, const Tensor&>;
template <class T>
concept TensorOrVector = OneTensor<T> || std::is_convertible_v<T, Tensors>;
template <class T>
concept PairOfTensorsOrVectors = std::tuple_size<T>::value == 2 && TensorOrVector<std::tuple_element_t<0, T>> &&
                                 TensorOrVector<std::tuple_element_t<1, T>>;

/// What a body sees of a T, and what scan returns for one.
template <class T>
using Plain = std::conditional_t<OneTensor<T>, Tensor, Tensors>;

inline Tensors as_vector(const Tensor& tensor) { return {tensor}; }
inline Tensors as_vector(Tensors tensors) { return tensors; }

template <class T>
Plain<T>& as_plain(Tensors& tensors) {
  if constexpr (OneTensor<T>) {
    return tensors[0];
  } else {
    return tensors;
  }
}

template <class Body, class State, class Sequence>
using ScanStep = std::remove_cvref_t<std::invoke_result_t<Body&, Plain<State>&, Plain<Sequence>&>>;

}  // namespace detail

/// As jax.lax.scan: `body(state, slice)` returns the next state and an output, as a pair or a tuple. Each of the three
/// is a tensor or a vector of tensors. The result is the last state, and the outputs of all steps, stacked.
///
///   auto [last, sums] = scan([](Tensor sum, Tensor x) { return std::pair{sum + x, sum + x}; }, zeros({}), xs);
///
/// The body is called once, on tensors without values. It may read other tensors, and write to its arguments.
template <class Body, class State = detail::Tensors, class Sequence = detail::Tensors>
auto scan(Body&& body, const State& initial, const Sequence& sequence, const ScanOptions& options = {}) {
  using namespace detail;
  if constexpr (!TensorOrVector<State> || !TensorOrVector<Sequence>) {
    static_assert(sizeof(State) == 0, "weft::scan takes a state and a sequence, each a Tensor or a vector of them");
  } else if constexpr (!std::is_invocable_v<Body&, Plain<State>&, Plain<Sequence>&>) {
    static_assert(sizeof(State) == 0,
                  "weft::scan's body must take (state, slice), each a Tensor or a std::vector<Tensor> as scan got it");
  } else if constexpr (!PairOfTensorsOrVectors<ScanStep<Body, State, Sequence>>) {
    static_assert(sizeof(State) == 0,
                  "weft::scan's body must return std::pair{state, output}, each a Tensor or a std::vector<Tensor>");
  } else if constexpr (OneTensor<State> != OneTensor<std::tuple_element_t<0, ScanStep<Body, State, Sequence>>>) {
    static_assert(sizeof(State) == 0, "weft::scan's body must return its state as it takes it: a Tensor or a vector");
  } else {
    using Output = std::tuple_element_t<1, ScanStep<Body, State, Sequence>>;
    const auto step = [&](Tensors& states, Tensors& slices) {
      const auto [next, output] = body(as_plain<State>(states), as_plain<Sequence>(slices));
      return StatesAndOutputs(as_vector(next), as_vector(output));
    };
    auto [last, outputs] = detail::scan(step, as_vector(initial), as_vector(sequence), options);
    return std::pair(as_plain<State>(last), as_plain<Output>(outputs));
  }
}

}  // namespace weft
