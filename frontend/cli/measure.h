// Counting and timing the work behind some tensors.
#pragma once

#include <frontend/json.h>
#include <weft/plan.h>
#include <weft/stats.h>

#include <functional>

namespace weft::cli {

/// Builds the same lazy tensors anew each time.
using Builder = std::function<std::vector<Tensor>()>;

/// What --stats reports.
struct Counts {
  Stats stats;
  std::int64_t workspace_bytes = 0;

  [[nodiscard]] frontend::JsonObject json() const;
};

struct CountedRun {
  /// In row-major memory.
  std::vector<Tensor> outputs;
  Counts counts;
};

CountedRun counted_run(const Builder& build, const std::function<void(const std::vector<Tensor>&)>& evaluate);

/// Is made before a plan, so that it sees what the plan compiles and holds.
class Meter {
 public:
  Meter();
  /// The kernels are those of one run, without the work that the plan did on its weights.
  [[nodiscard]] Counts counts_of_plan(const Plan& plan, const std::function<void()>& run) const;

 private:
  Stats stats_;
  std::int64_t memory_;
};

/// A whole run, which obtains its buffers, computes every output and waits for the device.
std::function<void()> planned_run(const Plan& plan, const std::vector<Tensor>& inputs);

/// The median time of a whole run with warm caches.
double median_milliseconds(const std::function<void()>& run);
double median_milliseconds(const Builder& build, Device device);

}  // namespace weft::cli
