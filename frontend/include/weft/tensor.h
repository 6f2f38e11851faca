#pragma once

#include <weft/error.h>
#include <weft/index_syntax.h>
#include <weft/options.h>
#include <weft/positional.h>

#include <iosfwd>
#include <string>
#include <tuple>
#include <utility>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators.
// clang-format off
#define WEFT_EACH_COMPOUND_OPERATOR(X)                                                              \
  X(+=, add) X(-=, sub) X(*=, mul) X(/=, div) X(%=, remainder) X(&=, bitwise_and) X(|=, bitwise_or) \
  X(^=, bitwise_xor) X(<<=, bitwise_left_shift) X(>>=, bitwise_right_shift)
// clang-format on

namespace weft {

class Ref;
class Refs;

namespace frontend {
struct Selection;
}  // namespace frontend

namespace indexing {
class TensorIndex;
}  // namespace indexing

namespace detail {

template <class T>
struct ValuesIndices {
  T values;
  T indices;

  operator std::tuple<T, T>() const { return {values, indices}; }
  /// For `std::tie(values, indices) = x.max(1)`.
  operator std::tuple<T&, T&>() { return {values, indices}; }
};

template <class T>
struct Unique {
  T values;
  T inverse;
  T counts;
};

CreateOptions create_options(const TensorOptions& options);

/// Finishes an in-place op, and returns the target.
Tensor write_result(const char* op, const Tensor& target, const Tensor& result);
/// Stores the number as one element. Throws if it does not fit.
void store(const char* op, Number number, DType dtype, void* element);

}  // namespace detail

/// What max, sort and their kin return: `auto [values, indices] = x.max(1);`
using ValuesIndices = detail::ValuesIndices<Tensor>;
/// `auto [values, inverse, counts] = x.unique_all();`
using Unique = detail::Unique<Tensor>;

struct BackwardOptions {
  ByName by_name = {};
  /// The weight of each element. A tensor of one element needs none.
  std::optional<Operand> gradient = {};
  /// Allows another pass through the same work. By default it follows create_graph.
  std::optional<bool> retain_graph = {};
  /// Lets the gradients be differentiated in turn.
  bool create_graph = false;
};

/// A handle to a lazily computed array. As in Python, copies alias it, `=` rebinds the name, and const is shallow.
/// Any number of threads may read a tensor, or its aliases, while none writes to it.
class Tensor {
 public:
  /// Holds nothing until it is assigned to.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  [[nodiscard]] bool defined() const { return impl_ != nullptr; }
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] const Shape& shape() const&;
  [[nodiscard]] Shape shape() const&& { return shape(); }
  [[nodiscard]] std::int64_t size(Int dim) const;
  [[nodiscard]] std::int64_t dim() const;
  [[nodiscard]] std::int64_t numel() const;
  /// The strides that PyTorch would give it. They decide what aliases, not how the elements are stored.
  [[nodiscard]] Strides strides() const;
  [[nodiscard]] bool is_contiguous() const;

  /// Computes it now, and returns it.
  Tensor eval() const;
  /// The only element.
  [[nodiscard]] Number item() const;
  template <detail::Numeric T>
  [[nodiscard]] T item() const {
    T element{};
    detail::store("item", item(), dtype_of<T>(), &element);
    return element;
  }
  /// The elements in row-major order, converted to T.
  template <detail::Numeric T>
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::same_as<T, bool>, unsigned char, T>> elements(
        static_cast<std::size_t>(numel()));
    to(dtype_of<T>()).copy_to_host(elements.data());
    if constexpr (std::same_as<T, bool>) {
      return std::vector<bool>(elements.begin(), elements.end());
    } else {
      return elements;
    }
  }
  /// Writes numel() * size_of(dtype()) bytes, in row-major order.
  void copy_to_host(void* elements) const;

  /// Whether it is a parameter (see requires_grad_), or depends on one.
  [[nodiscard]] bool requires_grad() const;
  /// Whether it is a parameter, or needs no gradient.
  [[nodiscard]] bool is_leaf() const;
  /// Adds its gradient to the grad() of each parameter that it depends on. Like any op, this only builds lazy tensors.
  void backward(const BackwardOptions& options = {}) const;
  void backward(const Tensor& gradient, std::optional<OnlyBool> retain_graph = {}, OnlyBool create_graph = false) const;
  /// What backward() has summed for a parameter. It is undefined before that, and after zero_grad().
  [[nodiscard]] Tensor grad() const;
  void zero_grad() const;

  /// Python's indexing: `x[":, 1::2"]`, `x(":, {}:-1", t)`, `x[3]` and `x[mask]`.
  Ref operator[](IndexText<0> index) const&;
  Ref operator[](const Subscript& index) const&;
  template <detail::Indexer... Arguments>
  Ref operator()(IndexText<sizeof...(Arguments)> index, const Arguments&... arguments) const&;

  // A view of a temporary that nothing else shares, such as `x.flip(0)[0]`, refuses assignment.
  Ref operator[](IndexText<0> index) &&;
  Ref operator[](const Subscript& index) &&;
  template <detail::Indexer... Arguments>
  Ref operator()(IndexText<sizeof...(Arguments)> index, const Arguments&... arguments) &&;

#include <weft/ops/tensor_methods.inc>

  /// Its own elements where the condition holds, as in PyTorch.
  Tensor where(const Tensor& condition, const Operand& other) const;

  // libtorch's names for the above. weft/libtorch.h has the rest of them.
  [[nodiscard]] const Shape& sizes() const& { return shape(); }
  [[nodiscard]] Shape sizes() const&& { return shape(); }
  [[nodiscard]] std::int64_t stride(Int dim) const;
  [[nodiscard]] std::int64_t ndimension() const { return dim(); }
  [[nodiscard]] DType scalar_type() const { return dtype(); }
  [[nodiscard]] TensorOptions options() const;
  [[nodiscard]] std::int64_t element_size() const { return size_of(dtype()); }
  [[nodiscard]] std::size_t nbytes() const { return static_cast<std::size_t>(numel() * element_size()); }
  [[nodiscard]] bool is_floating_point() const { return is_floating(dtype()); }
  [[nodiscard]] bool is_complex() const { return weft::is_complex(dtype()); }
  [[nodiscard]] bool is_cpu() const { return !is_cuda(); }
  [[nodiscard]] bool is_cuda() const { return device().is_cuda(); }
  Tensor cpu() const;
  Tensor cuda() const;
  Tensor to(const std::same_as<TensorOptions> auto& options) const {
    return to({.dtype = options.dtype_opt(), .device = options.device_opt()});
  }
  Tensor toType(DType dtype) const;
  Tensor type_as(const Tensor& other) const;
  Tensor view(detail::Integer auto size) const&;
  Tensor reshape(detail::Integer auto size) const&;
  Tensor reshape_as(const Tensor& other) const;
  Tensor mT() const;
  Tensor new_zeros(const Shape& size, const TensorOptions& options = {}) const;
  Tensor new_ones(const Shape& size, const TensorOptions& options = {}) const;
  Tensor new_empty(const Shape& size, const TensorOptions& options = {}) const;
  Tensor new_full(const Shape& size, Number fill_value, const TensorOptions& options = {}) const;
  Tensor clamp_min(const Operand& min) const;
  Tensor clamp_max(const Operand& max) const;
  Tensor clamp_min_(const Operand& min) const;
  Tensor clamp_max_(const Operand& max) const;
  Tensor normal_(OnlyReal mean = 0, OnlyReal deviation = 1) const;
  Tensor uniform_(OnlyReal from = 0, OnlyReal to = 1) const;
  Tensor set_requires_grad(OnlyBool wanted) const { return requires_grad_(wanted.value); }
  Tensor index(std::initializer_list<indexing::TensorIndex> indices) const;
  Tensor index_put_(std::initializer_list<indexing::TensorIndex> indices, const Operand& value) const;
  template <class T = void>
  T* data_ptr() const = delete;  // A lazy tensor has no address: see to_vector, copy_to_host and Plan.

  // A write to a temporary tensor would be lost.
#define WEFT_COMPOUND(sign, name)                             \
  const Tensor& operator sign(const Operand & other) const& { \
    name##_(other);                                           \
    return *this;                                             \
  }                                                           \
  void operator sign(const Operand& other) const&& = delete;
  WEFT_EACH_COMPOUND_OPERATOR(WEFT_COMPOUND)
#undef WEFT_COMPOUND

 protected:
  [[nodiscard]] Ref index_by_text(std::string_view text, std::initializer_list<Operand> arguments) const;
  template <class Views>
  static Views cut_off_if(bool condition, Views views) {
    views.cut_off_ |= condition;
    return views;
  }

 private:
  [[nodiscard]] bool is_unshared() const;

  friend frontend::Access;
  std::shared_ptr<frontend::TensorImpl> impl_;
};

/// What unbind, split and chunk return. `parts[0] = y` writes to the tensor that was split.
class Refs {
 public:
  [[nodiscard]] Ref operator[](std::size_t position) const&;
  [[nodiscard]] Ref operator[](std::size_t position) &&;
  template <detail::BoolFloatOrEnum T>
    requires(!std::is_integral_v<T>)
  void operator[](T position) const = delete;
  [[nodiscard]] std::size_t size() const { return parts_.size(); }
  [[nodiscard]] auto begin() const { return parts_.begin(); }
  [[nodiscard]] auto end() const { return parts_.end(); }
  operator std::vector<Tensor>() const { return parts_; }

 private:
  friend frontend::Access;
  friend Tensor;
  std::vector<Tensor> parts_;
  /// Nothing that has a name would see a write.
  bool cut_off_ = false;
};

/// What indexing and view ops return. While it is a temporary, `=` and `+=` write to the tensor that it came from.
/// Once it has a name it is a plain tensor, without `=`.
class Ref : public Tensor {
 public:
  Ref(const Ref&) = default;
  Ref(Ref&&) noexcept = default;

  // NOLINTBEGIN(bugprone-unhandled-self-assignment): a write reads its whole source first.
  void operator=(const Operand& value) && { assign(value); }
  void operator=(const Ref& value) && { assign(value); }
  /// Use copy_ to write to a named Ref, or declare it as a Tensor to rebind it.
  void operator=(const Operand& value) & = delete;
  void operator=(const Ref& value) & = delete;
  // NOLINTEND(bugprone-unhandled-self-assignment)

#define WEFT_COMPOUND(sign, name)              \
  using Tensor::operator sign;                 \
  void operator sign(const Operand& other)&& { \
    name##_(other);                            \
    write_back();                              \
  }
  WEFT_EACH_COMPOUND_OPERATOR(WEFT_COMPOUND)
#undef WEFT_COMPOUND

  // A view of a temporary copy, such as `x[rows][0]`, remembers that an assignment to it could not reach x.
  using Tensor::operator[];
  using Tensor::operator();
  Ref operator[](IndexText<0> index) && { return derive(Tensor::operator[](index)); }
  Ref operator[](const Subscript& index) && { return derive(Tensor::operator[](index)); }
  template <detail::Indexer... Arguments>
  Ref operator()(IndexText<sizeof...(Arguments)> text, const Arguments&... arguments) && {
    return derive(index_by_text(text.text, {arguments...}));
  }
#include <weft/ops/ref_methods.inc>

 private:
  friend frontend::Access;
  friend Tensor;
  explicit Ref(Tensor tensor) : Tensor(std::move(tensor)) {}
  void assign(const Operand& value) const;
  void write_back() const;
  template <class Views>
  [[nodiscard]] Views derive(Views views) const {
    return cut_off_if(cut_off_ || selection_ != nullptr, std::move(views));
  }

  /// Set where lists, tensors or masks chose the elements, so that this is a copy.
  std::shared_ptr<const frontend::Selection> selection_;
  /// Nothing that has a name would see a write.
  bool cut_off_ = false;
};

template <detail::Indexer... Arguments>
Ref Tensor::operator()(IndexText<sizeof...(Arguments)> index, const Arguments&... arguments) const& {
  return index_by_text(index.text, {arguments...});
}

template <detail::Indexer... Arguments>
Ref Tensor::operator()(IndexText<sizeof...(Arguments)> index, const Arguments&... arguments) && {
  const bool unshared = is_unshared();
  return cut_off_if(unshared, index_by_text(index.text, {arguments...}));
}

Tensor Tensor::view(detail::Integer auto size) const& { return view(Shape{size}); }
Tensor Tensor::reshape(detail::Integer auto size) const& { return reshape(Shape{size}); }

#include <weft/ops/functions.inc>

/// Computes several tensors together, so that they share their common work.
void eval(const std::vector<Tensor>& tensors);

/// As PyTorch prints it. Both evaluate the tensor.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace weft

// NOLINTEND(bugprone-macro-parentheses)
#undef WEFT_EACH_COMPOUND_OPERATOR
