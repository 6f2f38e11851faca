// Between the stand-in and the kernels that it compiles for the host. It includes nothing, as every compile reads it.
#pragma once

namespace stand_in {

struct Coordinate {
  unsigned x = 0;
};

struct Gpu {
  Coordinate thread;
  Coordinate block;
  Coordinate block_size;
  char* shared = nullptr;
  /// Each waits for the whole block, or the whole warp, and returns the words that its threads gave.
  const int* (*meet_block)(int word) = nullptr;
  const int* (*meet_warp)(int word) = nullptr;
};

/// What a compiled kernel exports as `stand_in_kernel`.
struct Kernel {
  /// Of the first of its three parameters. The others have 8 bytes each.
  unsigned long table_bytes;
  void (*run_thread)(Gpu* gpu, const void* table, void* fault, long long first_block);
};

}  // namespace stand_in
