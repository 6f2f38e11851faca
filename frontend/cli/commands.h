// The program's subcommands. Each throws weft::Error for a bad graph, input or device.
#pragma once

#include <weft/device.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace weft::cli {

/// A bad command line, which has an exit status of its own.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What is left out is as in torch.testing.assert_close.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

struct Options {
  std::string graph;
  std::vector<std::string> inputs;
  std::vector<std::string> weights;
  std::string device = "cpu";
  std::string output;
  std::string stats;
  std::vector<std::string> expected;
  Tolerance tolerance;
  std::optional<std::uint64_t> seed;
  bool json = false;
  std::string emit = "plan";
  std::string kernels;
  std::vector<std::string> sizes;
};

void run(const Options& options);
void bench(const Options& options);
void explain(const Options& options);
void compile(const Options& options);
/// The process becomes Python's.
[[noreturn]] void repl(const Options& options);

}  // namespace weft::cli
