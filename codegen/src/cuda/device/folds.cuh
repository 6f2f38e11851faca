// Scans, delays and reductions. A thread holds E consecutive points of the axis at a time, of which the first `count`
// exist. The fold of a stretch of points is a state, and `then` joins it with the state of the stretch that follows.
//
// A fold of width 1 has a thread to itself. For a greater one, a group of terms (see loop_ir.h) is a round of a team
// whose threads hold kFoldDepth terms each, and each thread has one strand. Nothing else about a team changes a result.

// These look at bits, since most cards compare float64 as slowly as they multiply it.
DEVICE bool is_zero(float x) { return x == 0; }
DEVICE bool is_zero(double x) { return from_bits<uint64>(x) << 1 == 0; }
/// Whether products of any stretch between two results of this size neither overflow nor underflow.
DEVICE bool is_moderate(float x) { return (from_bits<unsigned>(x) >> 23 & 0xff) - (127 - 60) < 2 * 60; }
DEVICE bool is_moderate(double x) { return unsigned(from_bits<uint64>(x) >> 52 & 0x7ff) - (1023 - 500) < 2 * 500; }

// clang-format off
template <class T> struct Sum {
  T value;
  DEVICE Sum then(Sum next) const { return {op_add(value, next.value)}; }
};
template <class T> struct Product {
  T value;
  DEVICE Product then(Product next) const { return {op_mul(value, next.value)}; }
};
template <class T> struct Max {
  T value;
  DEVICE Max then(Max next) const { return {op_max(value, next.value)}; }
};
template <class T> struct Min {
  T value;
  DEVICE Min then(Min next) const { return {op_min(value, next.value)}; }
};
/// For reductions of floats, where the order must not decide between two zeros.
template <class T> struct Greatest {
  T value;
  DEVICE Greatest then(Greatest next) const {
    return {value == 0 && next.value == 0 ? value + next.value : op_max(value, next.value)};
  }
};
template <class T> struct Least {
  T value;
  DEVICE Least then(Least next) const { return {-Greatest<T>{-value}.then({-next.value}).value}; }
};
// clang-format on

template <class T>
struct LogSumExp {
  T value;
  DEVICE LogSumExp then(LogSumExp next) const {
    const T low = op_min(value, next.value);
    const T high = op_max(value, next.value);
    return {low == high && low - high != 0 ? high : op_log1p(op_exp(low - high)) + high};
  }
};

template <class T>
struct Linear {
  T factor, value;
  DEVICE Linear then(Linear next) const {
    return {op_mul(factor, next.factor), op_add(op_mul(next.factor, value), next.value)};
  }
};

DEVICE float fused(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE double fused(double a, double b, double c) { return fma(a, b, c); }

/// Only a thread that is alone takes its terms, each of which is two factors.
template <class T>
struct Dot {
  T value, other;
  DEVICE Dot then(Dot term) const { return {fused(term.value, term.other, value), 0}; }
};

template <class T>
struct ComplexProduct {
  T value, imaginary;
  DEVICE ComplexProduct then(ComplexProduct next) const {
    return {value * next.value - imaginary * next.imaginary, value * next.imaginary + imaginary * next.value};
  }
};

/// States whose terms may be regrouped only while the results stay moderate.
// clang-format off
template <class State> constexpr bool is_fragile = false;
template <class T> constexpr bool is_fragile<Product<T>> = is_float<T>;
template <class T> constexpr bool is_fragile<Linear<T>> = is_float<T>;
template <class T> constexpr bool is_fragile<ComplexProduct<T>> = true;
template <class State> DEVICE auto magnitude(State state) { return state.value; }
template <class T> DEVICE T magnitude(ComplexProduct<T> state) { return op_abs(state.value) + op_abs(state.imaginary); }
template <class State> DEVICE bool gives_zero(State state, State term) { return is_zero(magnitude(state)) || is_zero(magnitude(term)); }
template <class T> DEVICE bool gives_zero(Linear<T> state, Linear<T> term) { return is_zero(term.value) && (is_zero(state.value) || is_zero(term.factor)); }
// clang-format on

/// A zero that comes of a zero, as under a mask, is the same in any grouping. One that comes of an underflow is not.
template <class State>
DEVICE bool is_doubtful(State state, State term, State result) {
  return is_zero(magnitude(result)) ? !gives_zero(state, term) : !is_moderate(magnitude(result));
}

/// One thread walks the axis.
struct Alone {
  DEVICE Index row() const { return threadIdx.x; }
  DEVICE Index rows_at_once() const { return blockDim.x; }
  static constexpr int size = 1;
  static constexpr int place = 0;

  template <class State, int E>
  DEVICE void scan(State& carry, State (&x)[E], Index /*count*/) const {
    FOR(e, E) x[e] = carry = carry.then(x[e]);
  }
  template <int kLag, class T, int E>
  DEVICE void delay(T (&past)[kMaxLag], T (&x)[E]) const {
    T line[kLag + E];
    FOR(k, kLag) line[k] = past[k];
    FOR(e, E) line[kLag + e] = x[e];
    FOR(e, E) x[e] = line[e];
    FOR(k, kLag) past[k] = line[E + k];
  }
  template <class State, int E>
  DEVICE void fold(State& state, State (&x)[E], Index count) const {
    FOR(e, E) state = e < count ? state.then(x[e]) : state;
  }
  template <class State>
  DEVICE State total(State state) const {
    return state;
  }
};

struct TeamShape {
  Index spacing_bits, size_bits, exchange_at, unused;
};

/// `size` threads walk the axis together. They lie `spacing` apart in the block, with the teams of neighbouring rows
/// between them. All threads of the block make every call.
struct Team {
  int spacing_bits, size_bits, spacing, size, place;
  char* exchange;

  DEVICE explicit Team(const TeamShape& shape)
      : spacing_bits(int(shape.spacing_bits)),
        size_bits(int(shape.size_bits)),
        spacing(1 << spacing_bits),
        size(1 << size_bits),
        place((threadIdx.x >> spacing_bits) & (size - 1)),
        exchange(shared_memory + shape.exchange_at) {}

  DEVICE Index row() const {
    return (threadIdx.x >> (spacing_bits + size_bits) << spacing_bits) + (threadIdx.x & (spacing - 1));
  }
  DEVICE Index rows_at_once() const { return blockDim.x >> size_bits; }

  template <class State, int E>
  DEVICE void scan(State& carry, State (&x)[E], Index count) const {
    State own = x[0];
    FOR(e, E - 1) own = own.then(x[e + 1]);
    State running = before(own, carry);
    State results[E];
    int first_doubt = E;
    FOR(e, E) {
      results[e] = running.then(x[e]);
      if constexpr (is_fragile<State>) {
        if (first_doubt == E && e < count && is_doubtful(running, x[e], results[e])) first_doubt = e;
      }
      running = results[e];
    }
    if constexpr (is_fragile<State>) {
      const bool doubtful = first_doubt < E;
      if (spans_warps() ? __syncthreads_or(doubtful) : __any_sync(~0U, doubtful)) {
        // The results before the row's first doubt stay, since a reader of only those never sees it.
        if (before(Max<bool>{doubtful}, {false}).value) first_doubt = 0;
        running = in_order(x, carry);
        FOR(e, E) {
          running = running.then(x[e]);
          results[e] = e >= first_doubt ? running : results[e];
        }
      }
    }
    FOR(e, E) x[e] = results[e];
    carry = fetch(results[E - 1], size - 1);
  }

  /// The team's points together are at least kLag.
  template <int kLag, class T, int E>
  DEVICE void delay(T (&past)[kMaxLag], T (&x)[E]) const {
    T now[E];
    FOR(e, E) now[e] = x[e];
    FOR(e, E) {
      const int back = (kLag - e + E - 1) / E;
      const int k = e - kLag + back * E;
      x[e] = back == 0 ? now[k] : fetch(place + back >= size ? past[k] : now[k], (place - back) & (size - 1));
    }
    FOR(e, E) past[e] = now[e];
  }

  /// Each thread keeps a state of its own until total(), unless the order matters.
  template <class State, int E>
  DEVICE void fold(State& state, State (&x)[E], Index count) const {
    if constexpr (is_fragile<State>) {
      FOR(e, E) x[e] = e < count ? x[e] : State{1};
      scan(state, x, count);
    } else {
      Alone().fold(state, x, count);
    }
  }
  template <class State>
  DEVICE State total(State state) const {
    if constexpr (!is_fragile<State>) {
      for (int distance = 1; distance < size; distance *= 2) state = state.then(partner(state, distance));
    }
    return state;
  }

 private:
  DEVICE bool spans_warps() const { return spacing_bits + size_bits > 5; }
  DEVICE int thread_at(int other) const { return threadIdx.x + (other - place) * spacing; }

  template <class T>
  static DEVICE T shuffle(T value, int thread) {
    int words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    FOR(k, int(sizeof(words) / 4)) words[k] = __shfl_sync(~0U, words[k], thread);
    memcpy(&value, words, sizeof(T));
    return value;
  }

  /// The value of the member at another place.
  template <class T>
  DEVICE T fetch(T value, int other) const {
    if (!spans_warps()) return shuffle(value, thread_at(other));
    T* const slots = reinterpret_cast<T*>(exchange);
    slots[threadIdx.x] = value;
    __syncthreads();
    value = slots[thread_at(other)];
    __syncthreads();
    return value;
  }

  /// The value of the member at place ^ distance.
  template <class T>
  DEVICE T partner(T value, int distance) const {
    return distance * spacing < 32 ? shuffle(value, thread_at(place ^ distance)) : fetch(value, place ^ distance);
  }

  /// The carry, joined with the states of the members before this one. In each round, `own` becomes the state of a
  /// block of members twice as long, and `earlier` that of the block's members before this one.
  template <class State>
  DEVICE State before(State own, State carry) const {
    State earlier = own;
    for (int distance = 1; distance < size; distance *= 2) {
      const State other = partner(own, distance);
      const bool is_later = (place & distance) != 0;
      if (is_later) earlier = (place & (distance - 1)) != 0 ? other.then(earlier) : other;
      own = is_later ? other.then(own) : own.then(other);
    }
    return place > 0 ? carry.then(earlier) : carry;
  }

  /// The same as before(), with no term regrouped.
  template <class State, int E>
  DEVICE State in_order(const State (&x)[E], State carry) const {
    for (int turn = 0; turn + 1 < size; ++turn) {
      State running = carry;
      FOR(e, E) running = running.then(x[e]);
      running = fetch(running, turn);
      carry = place > turn ? running : carry;
    }
    return carry;
  }
};
