// Replaces operator new, for a program of one source file.
#pragma once

#include <cstdlib>
#include <new>

/// Once it is 0, every allocation fails. A negative count stands for no limit.
inline thread_local long allocations_left = -1;

void* operator new(std::size_t bytes) {
  if (allocations_left == 0) throw std::bad_alloc();
  if (allocations_left > 0) --allocations_left;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
