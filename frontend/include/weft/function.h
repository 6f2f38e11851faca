// A C++ function of tensors, for plans and recordings, which call it once to learn its graph.
#pragma once

#include <weft/tensor.h>

#include <functional>

namespace weft {

/// All of a tensor but its elements.
struct TensorSpec {
  DType dtype = DType::Float32;
  Shape shape = {};
  /// Counted in elements. Empty stands for row-major.
  Strides strides = {};
  bool operator==(const TensorSpec&) const = default;
};

namespace detail {

constexpr std::size_t kMaxArity = 32;

/// How many tensors F takes, or more than kMaxArity if it takes none of these numbers.
template <class F, class... Tensors>
constexpr std::size_t arity() {
  if constexpr (sizeof...(Tensors) > kMaxArity || std::is_invocable_v<F&, Tensors...>) {
    return sizeof...(Tensors);
  } else {
    return arity<F, Tensors..., Tensor&>();
  }
}

void check_arity(std::size_t parameters, std::size_t inputs);

}  // namespace detail

/// Anything that takes some tensors, or one vector of them, and returns a tensor or a vector of them.
class Function {
 public:
  template <class F>
    requires(!std::same_as<F, Function> && std::is_invocable_v<F&, std::vector<Tensor>&>)
  Function(F function)
      : call_([function = std::move(function)](std::vector<Tensor>& inputs) mutable {
          return std::vector<Tensor>{function(inputs)};
        }) {}

  template <class F>
    requires(!std::same_as<F, Function> && !std::is_invocable_v<F&, std::vector<Tensor>&> &&
             detail::arity<F>() <= detail::kMaxArity)
  Function(F function) : Function(std::move(function), std::make_index_sequence<detail::arity<F>()>()) {}

  std::vector<Tensor> operator()(std::vector<Tensor> inputs) const { return call_(inputs); }

 private:
  template <class F, std::size_t... I>
  Function(F function, std::index_sequence<I...>)
      : Function([function = std::move(function)](std::vector<Tensor>& inputs) mutable {
          detail::check_arity(sizeof...(I), inputs.size());
          return function(inputs[I]...);
        }) {}

  std::function<std::vector<Tensor>(std::vector<Tensor>&)> call_;
};

}  // namespace weft
