// Fourier transforms of one length, by pocketfft's kernels. The way to a row's result depends on the length alone.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::runtime::cpu {

struct FftShape {
  std::int64_t length;
  /// Whether the signal is, and so has half a spectrum.
  bool is_real;
  bool is_forward;
};

constexpr int kMaxFftRows = 16;

/// Strides count reals.
template <class Real>
struct FftRows {
  Real* starts[kMaxFftRows] = {};
  std::int64_t stride = 0;
  /// From a real part to its imaginary part.
  std::int64_t part_stride = 1;
};

/// Rows that are transformed together. The target has dense rows, and may be the source.
template <class Real>
struct FftBatch {
  int count = 0;
  FftRows<const Real> source;
  /// Unless its starts are null, each real of the source is first multiplied by its like in here.
  FftRows<const Real> factor;
  FftRows<Real> target;
};

/// The threads that share the work on a batch, and their scratch.
struct FftTeam {
  int workers;
  std::byte* scratch;
};

template <class Real>
class Fft {
 public:
  virtual ~Fft() = default;

  /// The most rows that a batch may have. Only where this is 1 may a team have several workers.
  [[nodiscard]] virtual int batch_rows() const = 0;
  [[nodiscard]] virtual std::int64_t scratch_bytes(int workers) const = 0;
  /// Tables as long as a row are filled once in each run, so that the plans in a cache hold no memory of that size.
  [[nodiscard]] virtual std::int64_t table_bytes() const { return 0; }
  virtual void fill_tables(std::byte* /*tables*/, FftTeam /*team*/) const {}
  virtual void run(const FftBatch<Real>& batch, const std::byte* tables, FftTeam team) const = 0;
};

// pocketfft fixes its vector width when it is compiled, so fft.cpp is compiled once for each of these.
// The caller owns the result.
namespace sse2 {
template <class Real>
Fft<Real>* new_fft(FftShape shape);
}
namespace avx2 {
template <class Real>
Fft<Real>* new_fft(FftShape shape);
}
namespace avx512 {
template <class Real>
Fft<Real>* new_fft(FftShape shape);
}

}  // namespace weft::runtime::cpu
