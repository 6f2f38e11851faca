// The cores of the process, as opposed to those of a thread that happens to be pinned.
#pragma once

namespace weft::runtime::cpu {

int core_count();

/// Starts a detached thread that may use all those cores, and leaves signals to the host's threads.
/// Returns false if the system has no room for it.
bool start_thread(void* (*body)(void*), void* argument) noexcept;

}  // namespace weft::runtime::cpu
