// Runs graphs of engine nodes on the CPU back end and on the reference evaluator.
#pragma once

#include <engine/graph.h>
#include <runtime/backend.h>

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>

#include "support/catch.h"

namespace weft::test {

using engine::Bits;
using engine::Combiner;
using engine::NodePtr;
using engine::Op;
using Elements = std::vector<Bits>;

constexpr std::array kRealDTypes = {DType::Bool,  DType::UInt8,   DType::Int8,     DType::Int16,   DType::Int32,
                                    DType::Int64, DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

/// Sets an environment variable for a scope.
class Variable {
 public:
  Variable(const char* name, const std::string& value);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Calls `body` with each target that this processor has.
void for_each_target(const std::function<void()>& body);

/// Zeros, ones, limits, ties, infinities, NaN and subnormals, as far as the dtype has them.
Elements special_values(DType dtype);

/// The inputs of a graph. In a run, each buffer ends where an inaccessible page begins.
class Inputs {
 public:
  NodePtr of_bits(DType dtype, const Shape& shape, const Elements& elements);
  NodePtr of(DType dtype, const Shape& shape, const std::vector<double>& values);
  NodePtr uniform(DType dtype, const Shape& shape, double low, double high);
  /// Small whole numbers, whose sums are exact in any order.
  NodePtr whole(DType dtype, const Shape& shape, int low = -3, int high = 3);

  /// The row-major bytes of the result.
  [[nodiscard]] std::string run(const NodePtr& result, runtime::Backend& backend = runtime::cpu_backend()) const;

  /// Checks that each element is within `ulps` of the reference evaluator's. 0 asks for equal bits, or two NaNs.
  void check(const NodePtr& result, std::uint64_t ulps = 0) const;
  /// The same, for an error as a share of the largest finite magnitude.
  void check_near(const NodePtr& result, double tolerance) const;

 private:
  void compare(const NodePtr& result, const std::function<bool(Bits, Bits, double)>& agree) const;

  std::vector<std::string> buffers_;
  std::mt19937_64 random_{1};
};

}  // namespace weft::test
