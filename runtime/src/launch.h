// Running pending work. Each function takes the lock on graphs held, and returns with it released.
#pragma once

#include "pending_work.h"

namespace weft::runtime {

/// Computes the outputs into new row-major buffers, and leaves the nodes as they are.
std::vector<std::shared_ptr<void>> compute(const PendingWork& work, Device device, std::unique_lock<std::mutex>& lock);

/// Computes the only output into memory that none of the work reads.
void compute_into(const engine::Data& destination, const PendingWork& work, Device device,
                  std::unique_lock<std::mutex>& lock);

/// Computes the outputs and turns them into Data.
void settle(const PendingWork& work, Device device, std::unique_lock<std::mutex>& lock);

bool is_placeholder(const std::shared_ptr<void>& memory);
/// Throws weft::Error if the memory is that of a placeholder.
void refuse_placeholder(const std::shared_ptr<void>& memory);

}  // namespace weft::runtime
