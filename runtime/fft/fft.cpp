// The three ways to a transform, and the choice among them.
#include "cpu/library/fft.h"

#include <bit>

#include "split_fft.h"

namespace weft::runtime::cpu::WEFT_ISA {
namespace {

/// A row of up to this many reals stays in the L2 cache when there is one in each lane.
constexpr std::int64_t kMaxShortReals = 4096;
/// A narrower matrix leaves lanes empty, and in a taller one the columns are long transforms themselves.
constexpr std::int64_t kMinWidth = 8;
constexpr std::int64_t kMaxHeightPerWidth = 256;

template <class Real>
class ShortRows final : public Fft<Real> {
 public:
  explicit ShortRows(FftShape shape) : fft_(shape.length, shape.is_real), is_forward_(shape.is_forward) {}

  [[nodiscard]] int batch_rows() const override { return kLanes<Real>; }
  [[nodiscard]] std::int64_t scratch_bytes(int /*workers*/) const override { return fft_.scratch_bytes(); }
  void run(const FftBatch<Real>& batch, const std::byte* /*tables*/, FftTeam team) const override {
    fft_.run(batch, is_forward_, team.scratch, [](auto* /*spectra*/) {});
  }

 private:
  const LaneFft<Real> fft_;
  const bool is_forward_;
};

template <class Real>
class SplitRow final : public Fft<Real> {
 public:
  explicit SplitRow(FftShape shape) : fft_(shape.length, shape.is_real), is_forward_(shape.is_forward) {}

  [[nodiscard]] int batch_rows() const override { return 1; }
  [[nodiscard]] std::int64_t scratch_bytes(int workers) const override { return fft_.scratch_bytes(workers); }
  void run(const FftBatch<Real>& batch, const std::byte* /*tables*/, FftTeam team) const override {
    fft_.run(batch, is_forward_, team);
  }

 private:
  const SplitFft<Real> fft_;
  const bool is_forward_;
};

/// Bluestein's way, for a length that does not split. Since 2 j k = j^2 + k^2 - (k - j)^2, a transform is a convolution
/// between two products with a chirp, and that may be padded to any length.
template <class Real>
class ConvolvedRow final : public Fft<Real> {
  using Number = Complex<Real>;

 public:
  explicit ConvolvedRow(FftShape shape)
      : shape_(shape), padded_(padded_length(shape.length)), fft_(padded_, false), roots_(2 * shape.length) {}

  [[nodiscard]] int batch_rows() const override { return 1; }
  [[nodiscard]] std::int64_t scratch_bytes(int workers) const override {
    return padded_bytes() + fft_.scratch_bytes(workers);
  }
  /// The spectrum of the filter, and then the chirp.
  [[nodiscard]] std::int64_t table_bytes() const override { return (padded_ + shape_.length) * sizeof(Number); }

  void fill_tables(std::byte* tables, FftTeam team) const override {
    auto* const filter = reinterpret_cast<Number*>(tables);
    Number* const chirp = filter + padded_;
    const std::int64_t length = shape_.length;
    const auto scale = static_cast<Real>(1 / static_cast<double>(padded_));
    std::memset(static_cast<void*>(filter + length), 0, (padded_ - 2 * length + 1) * sizeof(Number));
    parallel_for(length, team.workers, [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
      auto square = static_cast<std::int64_t>(static_cast<__int128_t>(begin) * begin % (2 * length));
      for (std::int64_t k = begin; k < end; ++k) {
        chirp[k] = shape_.is_forward ? conj(roots_[square]) : roots_[square];
        filter[k] = filter[k == 0 ? 0 : padded_ - k] = conj(chirp[k]) * scale;
        square += 2 * k + 1;
        if (square >= 2 * length) square -= 2 * length;
      }
    });
    transform(filter, true, team);
  }

  void run(const FftBatch<Real>& batch, const std::byte* tables, FftTeam team) const override {
    const auto* const filter = reinterpret_cast<const Number*>(tables);
    const Number* const chirp = filter + padded_;
    auto* const work = reinterpret_cast<Number*>(team.scratch);
    team.scratch += padded_bytes();
    const LongRow<Real> row(shape_, batch);
    const auto for_each = [&](std::int64_t count, auto visit) {
      parallel_for(count, team.workers, [visit](int /*worker*/, std::int64_t begin, std::int64_t end) {
        for (std::int64_t k = begin; k < end; ++k) visit(k);
      });
    };
    for_each(shape_.length, [=](std::int64_t k) { work[k] = row.read(k) * chirp[k]; });
    std::memset(static_cast<void*>(work + shape_.length), 0, (padded_ - shape_.length) * sizeof(Number));
    transform(work, true, team);
    for_each(padded_, [=](std::int64_t k) { work[k] = work[k] * filter[k]; });
    transform(work, false, team);
    for_each(shape_.length, [=](std::int64_t k) { row.write(k, work[k] * chirp[k]); });
  }

 private:
  /// From 4 to 8 times a power of two, for all of which the library has kernels.
  static std::int64_t padded_length(std::int64_t length) {
    const auto unit = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length)) / 2);
    return (2 * length + unit - 1) / unit * unit;
  }

  [[nodiscard]] std::int64_t padded_bytes() const { return padded_ * sizeof(Number); }

  void transform(Number* row, bool is_forward, FftTeam team) const {
    fft_.run({1, dense_row<const Real>(&row->r), {}, dense_row(&row->r)}, is_forward, team);
  }

  const FftShape shape_;
  const std::int64_t padded_;
  const SplitFft<Real> fft_;
  const Roots<Real> roots_;
};

}  // namespace

template <class Real>
Fft<Real>* new_fft(FftShape shape) {
  if (shape.length * (shape.is_real ? 1 : 2) <= kMaxShortReals) return new ShortRows<Real>(shape);
  const std::int64_t width = squarest_width(shape.length);
  if (width >= kMinWidth && shape.length / width <= kMaxHeightPerWidth * width) return new SplitRow<Real>(shape);
  return new ConvolvedRow<Real>(shape);
}

template Fft<float>* new_fft(FftShape);
template Fft<double>* new_fft(FftShape);

}  // namespace weft::runtime::cpu::WEFT_ISA
