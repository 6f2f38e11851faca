// Optional arguments, with PyTorch's names, order and defaults: `x.sum({.dim = 1, .keepdim = true})`.
#pragma once

#include <weft/device.h>
#include <weft/operand.h>

#include <optional>
#include <string_view>

namespace weft {

/// Leads every struct here, so that only designated initialisers fit it and `x.sum({0, 1})` means two dims.
enum class ByName : std::uint8_t {};

struct CreateOptions {
  ByName by_name = {};
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

struct ToOptions {
  ByName by_name = {};
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool copy = false;
};

struct CatOptions {
  ByName by_name = {};
  std::int64_t dim = 0;
  /// A tensor.
  std::optional<Operand> out = {};
};

struct PadOptions {
  ByName by_name = {};
  /// Or "reflect", "replicate" or "circular".
  std::string_view mode = "constant";
  std::optional<Number> value = {};
};

struct RepeatInterleaveOptions {
  ByName by_name = {};
  std::optional<std::int64_t> dim = {};
  std::optional<std::int64_t> output_size = {};
};

struct TriangleOptions {
  ByName by_name = {};
  std::int64_t diagonal = 0;
};

struct AddOptions {
  ByName by_name = {};
  Number alpha = 1;
};

struct DivOptions {
  ByName by_name = {};
  /// "trunc" or "floor".
  std::optional<std::string_view> rounding_mode = {};
};

struct RoundOptions {
  ByName by_name = {};
  std::optional<std::int64_t> decimals = {};
};

struct ClampOptions {
  ByName by_name = {};
  std::optional<Operand> min = {};
  std::optional<Operand> max = {};
};

struct SoftplusOptions {
  ByName by_name = {};
  double beta = 1;
  double threshold = 20;
};

struct GeluOptions {
  ByName by_name = {};
  /// Or "tanh".
  std::string_view approximate = "none";
};

struct DiffOptions {
  ByName by_name = {};
  std::int64_t n = 1;
  std::int64_t dim = -1;
  /// Tensors.
  std::optional<Operand> prepend = {};
  std::optional<Operand> append = {};
};

/// For ops that run along one dim, which they require.
struct AlongOptions {
  ByName by_name = {};
  std::optional<std::int64_t> dim = {};
  std::optional<DType> dtype = {};
};

struct LinearScanOptions {
  ByName by_name = {};
  bool reverse = false;
};

/// In reductions, no dim stands for all of them.
struct SumOptions {
  ByName by_name = {};
  Dims dim = {};
  bool keepdim = false;
  std::optional<DType> dtype = {};
};

struct ReduceOptions {
  ByName by_name = {};
  Dims dim = {};
  bool keepdim = false;
};

struct OneDimOptions {
  ByName by_name = {};
  std::optional<std::int64_t> dim = {};
  bool keepdim = false;
};

struct VarOptions {
  ByName by_name = {};
  Dims dim = {};
  /// The older way to say a correction of 1 or 0.
  std::optional<bool> unbiased = {};
  std::optional<double> correction = {};
  bool keepdim = false;
};

struct NormOptions {
  ByName by_name = {};
  double p = 2;
  Dims dim = {};
  bool keepdim = false;
  std::optional<DType> dtype = {};
};

struct LayerNormOptions {
  ByName by_name = {};
  /// Tensors.
  std::optional<Operand> weight = {};
  std::optional<Operand> bias = {};
  double eps = 1e-5;
};

struct ScatterOptions {
  ByName by_name = {};
  /// "add" or "multiply".
  std::optional<std::string_view> reduce = {};
};

struct SearchOptions {
  ByName by_name = {};
  bool out_int32 = false;
  std::optional<bool> right = {};
  /// "left" or "right".
  std::optional<std::string_view> side = {};
  /// A tensor.
  std::optional<Operand> sorter = {};
};

struct SortOptions {
  ByName by_name = {};
  std::int64_t dim = -1;
  bool descending = false;
  /// Sorts are stable either way.
  bool stable = false;
};

struct TopkOptions {
  ByName by_name = {};
  std::int64_t dim = -1;
  bool largest = true;
  /// The results are sorted either way.
  bool sorted = true;
};

struct LinearOptions {
  ByName by_name = {};
  /// A tensor.
  std::optional<Operand> bias = {};
};

}  // namespace weft
