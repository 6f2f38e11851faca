// The threads and the memory that Weft takes from its process.
#pragma once

#include <weft/device.h>

namespace weft {

/// The most threads that work on one kernel, the calling thread included.
int get_num_threads();

/// Takes 1 to 1024, holds for the whole process, and changes no result. A plan's workspace has room for the threads
/// of the time when it was made, so it never uses more than those.
void set_num_threads(int count);

/// Gives the memory that no tensor uses back to the system, or to a GPU's driver once its queued work is done.
void release_idle_memory(Device device = Device::cpu());

}  // namespace weft
