// From a graph to CUDA C++, with the launch shape and the arguments of each kernel. Nothing here needs CUDA itself.
#pragma once

#include <engine/plan.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace weft::codegen::cuda {

/// Every source has one entry point: weft_kernel(table, Fault*, int64 first_block).
constexpr const char* kEntryPoint = "weft_kernel";

/// A word of a table to which each run adds the address of a buffer.
struct Relocation {
  std::size_t word = 0;
  engine::Location::Space space = engine::Location::Space::Input;
  std::size_t slot = 0;
};

/// A kernel's sizes, offsets, scalars and pointers.
struct Table {
  std::vector<std::int64_t> words;
  std::vector<Relocation> relocations;
  /// By their positions among the words.
  std::vector<engine::SuppliedArgument> supplied;

  void append(const engine::Location& location);
};

struct Launch {
  /// A position in Program::sources.
  std::size_t source = 0;
  /// More blocks than a grid holds take several launches, each with its own first_block.
  std::int64_t blocks = 1;
  std::int64_t threads = 1;
  std::int64_t shared_bytes = 0;
  Table table = {};
  /// A table too large for a parameter is copied to this place in the workspace, and passed as a pointer.
  std::optional<engine::Location> table_in_memory = {};
  bool can_fault = false;
  /// For people: its traffic outside shared memory, or 0 for a library routine.
  std::int64_t bytes_moved = 0;
};

/// A batch of products of row-major matrices, for cuBLAS.
struct MatrixProduct {
  struct Factor {
    engine::Location location;
    bool is_transposed = false;
    std::int64_t leading_stride = 0;
    std::int64_t batch_stride = 0;
  };

  /// That of the factors. Half precision gives float32.
  DType dtype = DType::Float32;
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t depth = 1;
  std::int64_t columns = 1;
  Factor left;
  Factor right;
  engine::Location result;
};

/// Rows that lie end to end, for cuFFT.
struct FourierBatch {
  engine::Fourier transform;
  DType dtype = DType::Float32;
  std::int64_t rows = 1;
  bool operator==(const FourierBatch&) const = default;
};

/// Both locations are multiples of kPackBytes. A transform to reals may overwrite its source.
struct FourierCall {
  /// A position in Program::fourier_batches.
  std::size_t batch = 0;
  engine::Location source;
  engine::Location result;
};

struct Repeat;
using Command = std::variant<Launch, MatrixProduct, FourierCall, Repeat>;

/// A loop whose steps are launched one by one. The locations of its commands are those of its body.
struct Repeat {
  engine::Repetition loop;
  std::vector<Command> commands;
};

struct Program {
  /// Each depends on codes and on a few coarse choices, and not on sizes.
  std::vector<std::string> sources;
  std::vector<Command> commands;
  std::vector<FourierBatch> fourier_batches;
  /// Without what cuBLAS and cuFFT need, which depends on the card.
  std::int64_t workspace_bytes = 0;
  bool multiplies_matrices = false;
};

/// What a program assumes of its inputs and outputs: that they start on a multiple of kPackBytes, or only of their
/// elements' size. Both kinds need the same workspace, and their kernels give the same bits.
enum class Alignment : std::uint8_t { Packs, Elements };
constexpr std::int64_t kPackBytes = 16;

/// The plan is the same for every card, and so is the order in which terms are added.
engine::KernelPlan make_plan(const engine::Graph& graph, const engine::PassObserver& observer = {});
Program make_program(const engine::Graph& graph, Alignment alignment = Alignment::Packs);

/// A comment of CUDA C++ with a line for each command.
std::string describe_commands(const Program& program);

}  // namespace weft::codegen::cuda
