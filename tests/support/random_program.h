// Seeded random graph files. Values stay small whole numbers, so two devices must agree exactly; an op that rounds
// comes only last, and is compared within its dtype's precision. Differentiable programs are the exception.
#pragma once

#include <weft/graph_file.h>

#include <set>
#include <string>

namespace weft::testing {

enum class Repertoire : std::uint8_t {
  /// Views, writes, joins and scans on one dtype.
  Fusion,
  /// Every family of ops, on every dtype.
  Everything,
  /// Real values in float64, and ops without jumps, so that finite differences can follow them.
  Differentiable,
};

struct RandomProgram {
  std::string json;
  NamedTensors inputs;
  std::set<std::string> ops;
  std::set<DType> dtypes;
};

RandomProgram random_program(std::uint64_t seed, Repertoire repertoire);

/// Empty if the device agrees with the reference evaluator. Otherwise the first difference, the graph file, and a
/// command that reproduces it.
std::string disagreement(const RandomProgram& program, Device device);

}  // namespace weft::testing
