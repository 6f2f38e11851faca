// Counting and timing the work behind some tensors, for the subcommands and the prompt.
#pragma once

#include <frontend/json.h>
#include <weft/stats.h>
#include <weft/tensor.h>

#include <functional>

namespace weft::cli {

/// Builds the same lazy tensors anew each time.
using Builder = std::function<std::vector<Tensor>()>;

struct Run {
  /// In row-major memory.
  std::vector<Tensor> outputs;
  Stats stats;
  std::int64_t workspace_bytes = 0;

  [[nodiscard]] frontend::JsonObject stats_json() const;
};

Run counted_run(const Builder& build, const std::function<void(const std::vector<Tensor>&)>& evaluate);

/// The median time of a whole run with warm caches, which obtains its buffers and computes every output.
double median_milliseconds(const Builder& build, Device device);

}  // namespace weft::cli
