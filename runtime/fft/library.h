// pocketfft, made to take its temporaries from a run's scratch. Its namespace has another name for each target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

namespace weft::runtime::cpu::WEFT_ISA {

constexpr std::int64_t kCacheLine = 64;

inline std::int64_t in_whole_lines(std::int64_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

/// The top of the stack on which this thread's temporaries lie. While it is null, they come from the heap.
inline thread_local std::byte* scratch_top = nullptr;
/// All that this thread has taken from the heap, which tells how much scratch a transform needs.
inline thread_local std::int64_t heap_bytes = 0;

}  // namespace weft::runtime::cpu::WEFT_ISA

// The library's calls find these before they find C's. It frees its temporaries in the reverse of their order.
namespace pocketfft::detail {

inline void* aligned_alloc(std::size_t /*alignment*/, std::size_t wanted) {
  using namespace weft::runtime::cpu::WEFT_ISA;
  const std::int64_t bytes = in_whole_lines(static_cast<std::int64_t>(wanted));
  if (scratch_top == nullptr) {
    heap_bytes += bytes;
    return ::operator new(static_cast<std::size_t>(bytes), std::align_val_t{kCacheLine});
  }
  scratch_top += bytes;
  return scratch_top - bytes;
}

inline void free(void* memory) {
  using namespace weft::runtime::cpu::WEFT_ISA;
  if (scratch_top == nullptr) return ::operator delete(memory, std::align_val_t{kCacheLine});
  if (memory != nullptr) scratch_top = static_cast<std::byte*>(memory);
}

}  // namespace pocketfft::detail

#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 0
#include <pocketfft_hdronly.h>

namespace weft::runtime::cpu::WEFT_ISA {

template <class Real>
using Vector = pocketfft::detail::vtype_t<Real>;
template <class Real>
constexpr int kLanes = pocketfft::detail::VLEN<Real>::val;
template <class Part>
using Complex = pocketfft::detail::cmplx<Part>;
/// Element k is exp(2 pi i k / n), from two tables of about the root of n entries.
template <class Real>
using Roots = pocketfft::detail::sincos_2pibyn<Real>;
template <class Element>
using Buffer = pocketfft::detail::arr<Element>;

}  // namespace weft::runtime::cpu::WEFT_ISA
