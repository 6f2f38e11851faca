// The graphs that the CUDA tests run on a device and compile with NVRTC.
#pragma once

#include <codegen/cuda.h>
#include <runtime/backend.h>

#include <functional>
#include <random>

#include "support/random_program.h"

namespace weft::testing {

using Bytes = std::vector<char>;
using Nodes = std::vector<engine::NodePtr>;

/// Makes the input nodes of a graph, and their contents.
class Inputs {
 public:
  engine::NodePtr add(DType dtype, const Shape& shape, const std::function<engine::Bits(std::size_t)>& element);
  /// Whole numbers from `low` to `high`, so that sums are exact.
  engine::NodePtr whole(DType dtype, const Shape& shape, std::int64_t low = -3, std::int64_t high = 3);
  engine::NodePtr real(DType dtype, const Shape& shape, double low = -1, double high = 1);
  /// The values, again and again.
  engine::NodePtr repeating(DType dtype, const Shape& shape, const std::vector<double>& values);

  std::vector<Bytes> contents;

 private:
  std::mt19937_64 random_{1};
};

struct Case {
  Case(std::string name, const std::function<Nodes(Inputs&)>& build, double tolerance = 0);
  Case(std::string name, engine::Graph graph, std::vector<Bytes> inputs);

  std::string name;
  engine::Graph graph;
  std::vector<Bytes> inputs;
  /// In units of the last place of the larger of a result and 1. With 0, results must be equal.
  double tolerance = 0;
};

/// With `scale` 1 they are of production size, and with 64 just large enough to be mapped in the same way.
std::vector<Case> headline_cases(std::int64_t scale);
std::vector<Case> arithmetic_cases();
std::vector<Case> fold_cases();
std::vector<Case> layout_cases();
std::vector<Case> library_cases();
std::vector<Case> fourier_cases();
std::vector<Case> loop_cases();
std::vector<Case> random_cases();
std::vector<RandomProgram> random_programs();

engine::NodePtr anova(const engine::NodePtr& x, std::int64_t order);
engine::NodePtr filled(const engine::NodePtr& like, double value);
engine::NodePtr cumsum(const engine::NodePtr& x, std::size_t axis);
engine::NodePtr apply(engine::Op op, const engine::NodePtr& x, const engine::NodePtr& y);
engine::NodePtr diff(const engine::NodePtr& x, std::size_t axis, std::int64_t lag = 1);

/// The outputs. Each buffer starts `skew` words of 8 bytes into its allocation.
std::vector<Bytes> run(const Case& test, Device device, std::int64_t skew = 0);
void check_against_reference(const Case& test);

/// Ends the program with the status of a skipped test, unless `probe` finds what the test needs.
void skip_unless(const std::function<void()>& probe);
void skip_without_device();

}  // namespace weft::testing
