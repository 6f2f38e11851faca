// Calls a function on tensors that have no values, to learn its graph.
#pragma once

#include <runtime/backend.h>
#include <runtime/evaluate.h>
#include <weft/function.h>

namespace weft::frontend {

struct Trace {
  /// Without strides.
  std::vector<TensorSpec> outputs;
  /// Its first input slots are the function's inputs, whole and row-major, and `captured` has the rest. Its first
  /// scalar slots are `scalars`, and the next is where the run's random numbers start.
  engine::Graph graph;
  std::vector<runtime::StoragePtr> captured;
  std::vector<engine::Bits> scalars;
  /// How many random numbers a run draws.
  std::uint64_t draws = 0;
};

/// What becomes of costly work that does not depend on the inputs.
enum class KnownWork : std::uint8_t { DoNow, Keep };

Trace trace(const Function& function, const std::vector<TensorSpec>& inputs, Device device, KnownWork known_work);

/// While it lives, runs on any stream may read the trace's captured tensors: it waits for their values at first, and
/// for those runs at last.
class ReadersOnAnyStream {
 public:
  ReadersOnAnyStream(const Trace& trace, Device device);
  ReadersOnAnyStream(const ReadersOnAnyStream&) = delete;
  ReadersOnAnyStream& operator=(const ReadersOnAnyStream&) = delete;
  ~ReadersOnAnyStream();

 private:
  /// Null if nothing is captured.
  runtime::Backend* backend_;
};

}  // namespace weft::frontend
