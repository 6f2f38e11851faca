// How a block finds its part of a cell, and how it moves memory. The source defines Index and kTileRank before this.
// These structs are laid out by table.cpp.
struct Axis {
  Index begin, end, origin, step, tile_axis, tile_size;
};

/// No tile has more points of a cell.
template <int kRank>
DEVICE Index most_points(const Axis (&axes)[kRank]) {
  Index points = 1;
  FOR(k, kRank) points *= op_min(axes[k].end - axes[k].begin, axes[k].tile_size);
  return points;
}

struct Pointer {
  /// For scratch, counted from the start of shared memory.
  int64 address;
  int64 tile_strides[kTileRank];
};

struct Header {
  Index tile_counts[kTileRank];
  int64 steps;
};

struct Range {
  Index begin, end;
  DEVICE Index size() const { return end - begin; }
};

/// Takes the last digit off a number in a mixed radix.
DEVICE Index take(Index& number, Index radix) {
  const Index rest = Index(wrapping(number) / wrapping(radix));
  const Index digit = number - rest * radix;
  number = rest;
  return digit;
}

struct Tile {
  Index at[kTileRank];
  bool is_first_step = true, is_last_step = true;

  DEVICE Tile(const Header& header, Index number) {
    FOR(k, kTileRank - 1) {
      const Index count = header.tile_counts[kTileRank - 1 - k];
      at[kTileRank - 1 - k] = count == 1 ? 0 : take(number, count);
    }
    at[0] = number;
  }

  /// In the body of a loop, the last two axes move the pointers from step to step.
  DEVICE void move_to(Index step, int64 steps) {
    at[kTileRank - 2] = step;
    at[kTileRank - 1] = step & 1;
    is_first_step = step == 0;
    is_last_step = step + 1 == steps;
  }
  /// Takes a Nest::When of plan.h.
  DEVICE bool runs(Index when) const { return when == 0 || (when == 1 ? is_first_step : is_last_step); }

  /// Indexing `at` with a variable would move it out of registers.
  DEVICE Index along(Index axis) const {
    Index position = 0;
    FOR(k, kTileRank) position = axis == k ? at[k] : position;
    return position;
  }

  DEVICE Range clip(const Axis& axis) const {
    Index begin = along(axis.tile_axis) * axis.tile_size - axis.origin;
    Index end = begin + axis.tile_size;
    if (axis.step != 1) {
      begin = begin / axis.step + (begin % axis.step > 0);
      end = end / axis.step + (end % axis.step > 0);
    }
    return {op_max(begin, axis.begin), op_min(end, axis.end)};
  }

  DEVICE int64 address(const Pointer& pointer) const {
    int64 sum = pointer.address;
    FOR(k, kTileRank) sum += pointer.tile_strides[k] * at[k];
    return sum;
  }
  template <class T>
  DEVICE T* global(const Pointer& pointer) const {
    return static_cast<T*>(__cvta_global_to_generic(address(pointer)));
  }
  template <class T>
  DEVICE T* scratch(const Pointer& pointer) const {
    return reinterpret_cast<T*>(shared_memory + address(pointer));
  }
};

/// The threads that share out a cell without state. Each cell starts at another warp, so small ones run side by side.
struct Crew {
  int rank, size;
  DEVICE Crew(int size, int cell) : rank((threadIdx.x + 32 * cell) & (size - 1)), size(size) {}
};

/// The items of one member of a crew, as digits in a mixed radix. It divides at the start, and then only adds.
template <int N>
struct Odometer {
  Index radices[N], digits[N], steps[N];

  DEVICE Odometer(const Index (&counts)[N], Crew crew) {
    digits[0] = crew.rank;
    steps[0] = crew.size;
    FOR(k, N) radices[k] = counts[k];
    FOR(k, N - 1) {
      digits[N - 1 - k] = take(digits[0], radices[N - 1 - k]);
      steps[N - 1 - k] = take(steps[0], radices[N - 1 - k]);
    }
  }
  DEVICE bool is_in_range() const { return digits[0] < radices[0]; }
  DEVICE void advance() {
    bool carry = false;
    FOR(k, N - 1) {
      Index& digit = digits[N - 1 - k];
      digit += steps[N - 1 - k] + carry;
      carry = digit >= radices[N - 1 - k];
      if (carry) digit -= radices[N - 1 - k];
    }
    digits[0] += steps[0] + carry;
  }
};

/// Deals an axis into hands of kDepth points that lie kSpacing apart, each hand for one thread.
template <int kDepth, int kSpacing>
struct Hands {
  static DEVICE Index count(Range range) {
    Index rounds = range.size();
    const Index rest = take(rounds, kDepth * kSpacing);
    return rounds * kSpacing + op_min<Index>(rest, kSpacing);
  }
  static DEVICE Index start(Range range, Index hand) {
    const Index place = take(hand, kSpacing);
    return range.begin + hand * (kDepth * kSpacing) + place;
  }
  static DEVICE bool is_in_whole_round(Range range, Index hand) {
    return wrapping(hand) < wrapping(range.size()) / (kDepth * kSpacing) * kSpacing;
  }
};

/// A kernel of many cells reads them from a table: a Directory, its Nests, their Entries, and the cells' records.
struct Directory {
  Header header;
  int64 nest_count;
};

struct Nest {
  Index entries_at, entry_count, search_axis, crew_size, cells_overlap, when;
};

struct Entry {
  /// Along the search axis, no cell up to this one lies at or after tile `reach`, and none from it on before `floor`.
  Index reach, floor, function, record_at;
};

template <class Run>
DEVICE void for_each_cell(const char* table, const Tile& tile, Run run) {
  const Nest* const nests = reinterpret_cast<const Nest*>(table + sizeof(Directory));
  for (int n = 0; n < reinterpret_cast<const Directory*>(table)->nest_count; ++n) {
    const Nest& nest = nests[n];
    if (!tile.runs(nest.when)) continue;
    if (n > 0) __syncthreads();
    const Entry* const entries = reinterpret_cast<const Entry*>(table + nest.entries_at);
    const Index position = tile.along(nest.search_axis);
    int first = 0;
    for (int last = int(nest.entry_count); first < last;) {
      const int middle = (first + last) / 2;
      const bool is_before = entries[middle].reach <= position;
      first = is_before ? middle + 1 : first;
      last = is_before ? last : middle;
    }
    const int crew_bits = __ffs(int(nest.crew_size)) - 1;
    for (int k = first + (threadIdx.x >> crew_bits); k < nest.entry_count && entries[k].floor <= position;
         k += blockDim.x >> crew_bits) {
      run(int(entries[k].function), table + entries[k].record_at, Crew(int(nest.crew_size), k));
      if (nest.cells_overlap) __syncthreads();
    }
  }
}

/// Elements that move in accesses of up to 16 bytes.
template <class T, int N>
struct alignas((sizeof(T) * N | 16) & (0 - (sizeof(T) * N | 16))) Pack {
  T elements[N];
};

template <int N>
DEVICE bool all_of(const bool (&flags)[N]) {
  bool all = true;
  FOR(k, N) all &= flags[k];
  return all;
}

template <class T, int N>
DEVICE void load_packed(T (&values)[N], const T* address, const bool (&active)[N]) {
  if (all_of(active)) {
    const Pack<T, N> pack = *reinterpret_cast<const Pack<T, N>*>(address);
    FOR(k, N) values[k] = pack.elements[k];
  } else {
    FOR(k, N) values[k] = active[k] ? address[k] : T{};
  }
}

/// Each of the N points has Count / N of the elements.
template <class T, int Count, int N>
DEVICE void store_packed(T* address, const Pack<T, Count>& pack, const bool (&active)[N]) {
  if (all_of(active)) {
    *reinterpret_cast<Pack<T, Count>*>(address) = pack;
  } else {
    FOR(k, Count) {
      if (active[k / (Count / N)]) address[k] = pack.elements[k];
    }
  }
}
