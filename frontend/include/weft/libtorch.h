// libtorch's names for what Weft has, so that a line ports by changing `torch::` to `weft::`. tensor.h has the methods.
#pragma once

#include <weft/functions.h>
#include <weft/gradients.h>

namespace weft {

using Dtype = DType;
using ScalarType = DType;
using Scalar = Number;
using IntArrayRef = Shape;
using TensorList = std::vector<Tensor>;
using NoGradGuard = NoGrad;
using InferenceMode = NoGrad;
using std::nullopt;

inline constexpr DType kBool = DType::Bool;
inline constexpr DType kUInt8 = DType::UInt8, kByte = kUInt8;
inline constexpr DType kInt8 = DType::Int8, kChar = kInt8;
inline constexpr DType kInt16 = DType::Int16, kShort = kInt16;
inline constexpr DType kInt32 = DType::Int32, kInt = kInt32;
inline constexpr DType kInt64 = DType::Int64, kLong = kInt64;
inline constexpr DType kFloat16 = DType::Float16, kHalf = kFloat16;
inline constexpr DType kBFloat16 = DType::BFloat16;
inline constexpr DType kFloat32 = DType::Float32, kFloat = kFloat32;
inline constexpr DType kFloat64 = DType::Float64, kDouble = kFloat64;
inline constexpr DType kComplexFloat = DType::Complex64;
inline constexpr DType kComplexDouble = DType::Complex128;

inline constexpr Device kCPU = Device::cpu();
inline constexpr Device kCUDA = Device::cuda();

TensorOptions dtype(DType dtype);
TensorOptions device(Device device);
TensorOptions requires_grad(bool wanted = true);

// These are templates so that braces choose the forms in functions.h.

template <std::convertible_to<TensorOptions> Options>
Tensor tensor(const Literal& data, const Options& options) {
  return tensor(data, detail::create_options(options));
}
template <detail::Numeric T, std::convertible_to<TensorOptions> Options>
Tensor tensor(std::vector<T> elements, const Options& options) {
  const Shape shape{elements.size()};
  return tensor(std::move(elements), shape, detail::create_options(options));
}

Tensor zeros(detail::Integer auto size, const TensorOptions& options = {}) { return zeros(Shape{size}, options); }
Tensor ones(detail::Integer auto size, const TensorOptions& options = {}) { return ones(Shape{size}, options); }
Tensor empty(detail::Integer auto size, const TensorOptions& options = {}) { return empty(Shape{size}, options); }
Tensor rand(detail::Integer auto size, const TensorOptions& options = {}) { return rand(Shape{size}, options); }
Tensor randn(detail::Integer auto size, const TensorOptions& options = {}) { return randn(Shape{size}, options); }

Tensor clamp_min(const Tensor& input, const Operand& min);
Tensor clamp_max(const Tensor& input, const Operand& max);

template <class... Arguments>
Tensor from_blob(void*, const Shape&, Arguments...) = delete;  // A tensor owns its data: see from_bytes and Plan.

/// As `[2, 3]`.
std::ostream& operator<<(std::ostream& stream, const Shape& sizes);

namespace indexing {

inline constexpr std::nullopt_t None = std::nullopt;
inline constexpr std::string_view Ellipsis = "...";

struct Slice {
  Slice(std::optional<Int> start = {}, std::optional<Int> stop = {}, std::optional<Int> step = {})
      : start(start), stop(stop), step(step) {}
  std::optional<Int> start;
  std::optional<Int> stop;
  std::optional<Int> step;
};

/// One item of `x.index({Slice(1, None), "...", 0, mask})`.
class TensorIndex {
 public:
  TensorIndex(std::nullopt_t) {}
  TensorIndex(const Slice& slice) : slice_(slice) {}
  template <detail::Indexer T>
  TensorIndex(const T& index) : subscript_(index) {}
  /// Throws unless it is "...".
  template <std::convertible_to<std::string_view> T>
  TensorIndex(const T& ellipsis) : is_ellipsis_(true) {
    require_ellipsis(ellipsis);
  }

 private:
  friend Tensor;
  static void require_ellipsis(std::string_view text);
  static frontend::Selection select(const char* op, const Tensor& x, std::initializer_list<TensorIndex> indices);

  std::optional<Slice> slice_;
  std::optional<Operand> subscript_;
  bool is_ellipsis_ = false;
};

}  // namespace indexing

namespace autograd {

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& grad_outputs = {}, std::optional<OnlyBool> retain_graph = {},
                         OnlyBool create_graph = false, OnlyBool allow_unused = false);

}  // namespace autograd

namespace cuda {

/// Whether there is a driver and a GPU.
bool is_available();

}  // namespace cuda
}  // namespace weft

// `std::get<0>(x.max(1))`. A base class of std::tuple would hold each tensor twice, or take the members' names away.
namespace std {

template <size_t Position>
  requires(Position < 2)
weft::Tensor get(const weft::ValuesIndices& pair) {  // NOLINT(bugprone-std-namespace-modification)
  return Position == 0 ? pair.values : pair.indices;
}

}  // namespace std
