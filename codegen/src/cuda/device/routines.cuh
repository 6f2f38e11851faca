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
///
/// Lest it have millions, earlier passes combine each whole group of kScatterFan values into the group's first, then
/// each whole group of such groups, and so on. Groups count from a target's first value, so its result depends on no
/// other target's. `span` is how many values the largest groups have.
struct Table {
  const int64* targets;
  Element* values;
  Element* result;
  int64 items, length, inner, span, is_last;
};

#ifdef SCATTER_WITH
/// Each thread has a window of `span` ranks. A whole group that begins in it has the target of its last rank.
DEVICE void combine_group(const Table& table, int64 item) {
  const int64 length = table.length;
  const int64 inner = table.inner;
  const int64 span = table.span;
  const int64 windows = length / span;
  const int64 line = item / inner / windows * length * inner + item % inner;
  const int64 last = (item / inner % windows + 1) * span - 1;
  const auto is_other = [&](int64 rank) {
    return table.targets[line + rank * inner] != table.targets[line + last * inner];
  };
  const int64 start = partition_point(last, is_other);
  const int64 first = last - (last - start) % span;
  if (first + span > length || is_other(first + span - 1)) return;
  Element* const group = table.values + line + first * inner;
  Element state = *group;
#pragma unroll 16
  for (int k = 1; k < kScatterFan; ++k) state = SCATTER_WITH(group[k * (span / kScatterFan) * inner], state);
  *group = state;
}
#endif

ENTRY_POINT {
  const int64 i = thread_number(first_block);
  if (i >= table.items) return;
#ifdef SCATTER_WITH
  if (!table.is_last) return combine_group(table, i);
#endif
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
  for (int64 k = 0, span = table.span; span > 0; span /= kScatterFan) {
#pragma unroll 16
    for (; k + span <= count; k += span) state = SCATTER_WITH(table.values[i + k * table.inner], state);
  }
  table.result[target] = state;
#endif
}
#endif
