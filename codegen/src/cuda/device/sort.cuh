// A stable sort of rows. Each block sorts short runs in shared memory, and long rows are then merged, doubling the
// length of the runs with each launch. Where only the first few are wanted, those of each run are sorted again instead.
// Positions break ties, so no two entries of a row are equal.
struct alignas(16) SortEntry {
  uint64 key;
  int64 position;
  DEVICE bool operator<(const SortEntry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

/// Keys rise with values. NaN is the largest, and the two zeros are equal.
template <class T>
DEVICE uint64 key_of(T value) {
  constexpr uint64 kSign = 1ULL << 63;
  if constexpr (is_float<T> || is_half<T>) {
    const double x = cast<double>(value);
    if (x != x) return ~0ULL;
    const uint64 bits = from_bits<uint64>(x + 0.0);
    return x < 0 ? ~bits : bits | kSign;
  } else {
    return uint64(int64(value)) ^ kSign;
  }
}

/// The last launch keeps only the first `count` positions of each row; the others have a count of 0.
DEVICE void put(void* result, int64 count, int64 length, int64 row, int64 rank, SortEntry entry) {
  if (count == 0) {
    static_cast<SortEntry*>(result)[row * length + rank] = entry;
  } else if (rank < count) {
    static_cast<int64*>(result)[row * count + rank] = entry.position;
  }
}

DEVICE void bitonic_sort(SortEntry* entries, int run) {
  for (int sorted = 2; sorted <= run; sorted *= 2) {
    for (int distance = sorted / 2; distance > 0; distance /= 2) {
      for (int pair = threadIdx.x; pair < kSortEntries / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1));
        const int high = distance == sorted / 2 ? low ^ (sorted - 1) : low + distance;
        const SortEntry a = entries[low];
        const SortEntry b = entries[high];
        if (b < a) {
          entries[low] = b;
          entries[high] = a;
        }
      }
      __syncthreads();
    }
  }
}

#ifndef MERGE_RUNS
#ifdef SORT_RUNS
using Source = Element;
DEVICE SortEntry entry_of(Element value, int64 position, bool descending) {
  return {key_of(value) ^ (descending ? ~0ULL : 0), position};
}
#endif
#ifdef SORT_ENTRIES
using Source = SortEntry;
DEVICE SortEntry entry_of(SortEntry entry, int64, bool) { return entry; }
#endif

/// Rows are padded to a multiple of `run`, a power of two. The result has the first `kept` of each run.
struct Table {
  const Source* values;
  void* result;
  int64 rows, length, run, kept, count, descending;
};

ENTRY_POINT {
  const auto [values, result, rows, length, run, kept, count, descending] = table;
  SortEntry* const entries = reinterpret_cast<SortEntry*>(shared_memory);
  const int64 padded = (length + run - 1) / run * run;
  const int64 first = (first_block + blockIdx.x) * kSortEntries;
  for (int k = threadIdx.x; k < kSortEntries; k += blockDim.x) {
    const int64 row = (first + k) / padded;
    const int64 position = first + k - row * padded;
    const bool exists = row < rows && position < length;
    entries[k] =
        exists ? entry_of(values[row * length + position], position, descending) : SortEntry{~0ULL, ~0ULL >> 1};
  }
  __syncthreads();
  bitonic_sort(entries, int(run));
  const int64 kept_in_row = length / run * kept + op_min(length % run, kept);
  for (int k = threadIdx.x; k < kSortEntries; k += blockDim.x) {
    const int64 row = (first + k) / padded;
    const int64 rank = first + k - row * padded;
    if (row < rows && rank < length && rank % run < kept) {
      put(result, count, kept_in_row, row, rank / run * kept + rank % run, entries[k]);
    }
  }
}
#else
struct Table {
  const SortEntry* entries;
  void* result;
  int64 rows, length, run, count;
};

/// An entry's new rank is its rank in its own run plus its rank in the sibling run.
ENTRY_POINT {
  const auto [entries, result, rows, length, run, count] = table;
  const int64 i = thread_number(first_block);
  if (i >= rows * length) return;
  const int64 row = i / length;
  const int64 rank = i - row * length;
  const SortEntry entry = entries[i];
  const int64 start = op_min((rank & -run) ^ run, length);
  const SortEntry* const sibling = entries + row * length + start;
  const int64 smaller = partition_point(op_min(run, length - start), [&](int64 k) { return sibling[k] < entry; });
  put(result, count, length, row, (rank & ~run) + smaller, entry);
}
#endif
