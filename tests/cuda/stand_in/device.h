// What CUDA C++ has built in, for a host compiler. It comes before each generated source.
#pragma once

#include "interface.h"

static stand_in::Gpu* gpu;
char (*stand_in_shared)[];

#define __device__
#define __global__
#define __shared__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes)
#define __cvta_global_to_generic reinterpret_cast<void*>
#define __ffs __builtin_ffs
#define memcpy __builtin_memcpy
#define threadIdx (gpu->thread)
#define blockIdx (gpu->block)
#define blockDim (gpu->block_size)
#define shared_memory (*stand_in_shared)

// clang-format off
#define LIBM_1(name) extern "C" float name##f(float); extern "C" double name(double);
#define LIBM_2(name) extern "C" float name##f(float, float); extern "C" double name(double, double);
LIBM_1(fabs) LIBM_1(sqrt) LIBM_1(floor) LIBM_1(ceil) LIBM_1(trunc) LIBM_1(rint) LIBM_1(exp) LIBM_1(expm1) LIBM_1(log)
LIBM_1(log1p) LIBM_1(sin) LIBM_1(cos) LIBM_1(tanh) LIBM_1(erf) LIBM_2(fmod) LIBM_2(pow) LIBM_2(atan2) LIBM_2(hypot)
LIBM_1(exp2) LIBM_1(log2) LIBM_1(log10) LIBM_1(tan) LIBM_1(asin) LIBM_1(acos) LIBM_1(atan) LIBM_1(sinh) LIBM_1(cosh)
LIBM_1(asinh) LIBM_1(acosh) LIBM_1(atanh) LIBM_1(erfc) LIBM_1(lgamma)
extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
extern "C" void sincosf(float, float*, float*);
extern "C" void sincos(double, double*, double*);
// clang-format on

extern "C" inline float __nv_half2float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
extern "C" inline unsigned short __nv_float2half_rn(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }

inline int any_of(const int* words, unsigned count) {
  int any = 0;
  for (unsigned k = 0; k < count; ++k) any |= words[k];
  return any;
}

inline void __syncthreads() { gpu->meet_block(0); }
inline int __syncthreads_or(int flag) { return any_of(gpu->meet_block(flag), blockDim.x); }
inline int __any_sync(unsigned /*mask*/, int flag) { return any_of(gpu->meet_warp(flag), 32); }
inline int __shfl_sync(unsigned /*mask*/, int word, int lane) { return gpu->meet_warp(word)[lane & 31]; }

inline unsigned long long atomicCAS(unsigned long long* address, unsigned long long expected,
                                    unsigned long long value) {
  return __sync_val_compare_and_swap(address, expected, value);
}

template <auto kEntryPoint, class Table, class Fault>
constexpr stand_in::Kernel describe(void (*)(Table, Fault*, long long)) {
  return {sizeof(Table), [](stand_in::Gpu* running, const void* table, void* fault, long long first_block) {
            gpu = running;
            stand_in_shared = reinterpret_cast<char(*)[]>(running->shared);
            kEntryPoint(*static_cast<const Table*>(table), static_cast<Fault*>(fault), first_block);
          }};
}

#define STAND_IN_EXPORT extern "C" const stand_in::Kernel stand_in_kernel = describe<weft_kernel>(weft_kernel);
