// Running pending work. Each function takes the lock on graphs held, and returns with it released.
#pragma once

#include "evaluation/pending_work.h"

namespace weft::runtime {

struct RunOptions {
  /// Where the first output goes, in place of a new buffer. If the work reads that storage, it is donated.
  StoragePtr first_output = {};
  /// Makes a GPU report the work's faults before any node takes its results.
  bool waits_for_faults = false;
  /// Lets many small outputs share buffers (packs.h).
  bool packs_outputs = false;
};

/// Computes the outputs, and leaves the nodes as they are.
std::vector<engine::Data> compute(PendingWork& work, Device device, GraphLock& lock, const RunOptions& options = {});
/// Computes the outputs and turns them into Data.
void settle(PendingWork& work, Device device, GraphLock& lock, const RunOptions& options = {});

StoragePtr allocate_storage(std::int64_t bytes, Device device);

}  // namespace weft::runtime
