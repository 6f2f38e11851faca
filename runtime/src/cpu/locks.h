#pragma once

#include <cstdint>
#include <mutex>

namespace weft::runtime::cpu {

/// A thread takes these in this order only. fork() takes them all, so that a child finds what they guard whole.
enum class Lock : std::uint8_t { Compiler, Routines, Shipments, Linker, Pool };

[[nodiscard]] std::unique_lock<std::mutex> hold(Lock lock);

}  // namespace weft::runtime::cpu
