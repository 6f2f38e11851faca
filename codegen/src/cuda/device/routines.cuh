// Library routines other than sorting, and what they share with it. The source defines Element before this, and the
// macro that picks a routine.
#define ENTRY_POINT extern "C" __global__ void weft_kernel(const Table table, Fault*, int64 first_block)

DEVICE int64 thread_number(int64 first_block) { return (first_block + blockIdx.x) * blockDim.x + threadIdx.x; }

/// How many of 0, 1, ..., count - 1 pass a test that is true up to some point and false from there on.
template <class Test>
DEVICE int64 partition_point(int64 count, Test test) {
  int64 first = 0;
  while (first < count) {
    const int64 middle = (first + count) / 2;
    const bool passes = test(middle);
    first = passes ? middle + 1 : first;
    count = passes ? count : middle;
  }
  return first;
}

#ifdef TRUE_POSITIONS
/// `seen` counts the true elements up to and including each position.
struct Table {
  const int64* seen;
  int64* positions;
  int64 length, count;
};

ENTRY_POINT {
  const int64 i = thread_number(first_block);
  if (i >= table.length) return;
  const int64 before = i > 0 ? table.seen[i - 1] : 0;
  if (table.seen[i] > before && before < table.count) table.positions[before] = i;
}
#endif

#if defined(SCATTER) || defined(SCATTER_WITH)
/// `targets` and `values` are [outer, length, inner], sorted stably by target along the middle axis. So the first
/// thread of each target can do all the writes to it, in order and without atomics.
struct Table {
  const int64* targets;
  const Element* values;
  Element* result;
  int64 total, length, inner;
};

ENTRY_POINT {
  const int64 i = thread_number(first_block);
  if (i >= table.total) return;
  const int64 target = table.targets[i];
  const int64 rank = i / table.inner % table.length;
  if (rank > 0 && table.targets[i - table.inner] == target) return;
  const auto has_target = [&](int64 k) {
    return rank + k < table.length && table.targets[i + k * table.inner] == target;
  };
  int64 bound = 1;
  while (has_target(bound)) bound *= 2;
  const int64 count = partition_point(bound, has_target);
#ifdef SCATTER
  table.result[target] = table.values[i + (count - 1) * table.inner];
#else
  Element state = table.result[target];
#pragma unroll 16
  for (int64 k = 0; k < count; ++k) state = SCATTER_WITH(table.values[i + k * table.inner], state);
  table.result[target] = state;
#endif
}
#endif
