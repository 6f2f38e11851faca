// The library's own transform, with a row in each lane. A row that is alone takes the same way, for the same bits.
#pragma once

#include <optional>

#include "lanes.h"

namespace weft::runtime::cpu::WEFT_ISA {

template <class Real>
class LaneFft {
  using Lanes = Vector<Real>;

 public:
  LaneFft(std::int64_t length, bool is_real)
      : length_(length),
        bins_(is_real ? length / 2 + 1 : length),
        row_bytes_(in_whole_lines(2 * bins_ * sizeof(Lanes))) {
    if (is_real) {
      real_.emplace(length);
    } else {
      complex_.emplace(length);
    }
    Buffer<Lanes> zeros(2 * bins_);
    std::memset(zeros.data(), 0, zeros.size() * sizeof(Lanes));
    heap_bytes = 0;
    transform(zeros.data(), true);
    scratch_bytes_ = row_bytes_ + heap_bytes;
  }

  /// The length of a spectrum.
  [[nodiscard]] std::int64_t bins() const { return bins_; }
  [[nodiscard]] std::int64_t scratch_bytes() const { return scratch_bytes_; }

  /// `adjust` may change the spectra: after a forward transform, and before a backward one.
  template <class Adjust>
  void run(const FftBatch<Real>& batch, bool is_forward, std::byte* scratch, Adjust adjust) const {
    auto* const row = reinterpret_cast<Lanes*>(scratch);
    auto* const spectrum = reinterpret_cast<Complex<Lanes>*>(scratch);
    if (real_ && is_forward) {
      load(LaneMover<Real, 1>(batch.count, length_), batch, row + 1);
    } else {
      load(LaneMover<Real, 2>(batch.count, bins_), batch, row);
    }
    if (!is_forward) adjust(spectrum);
    scratch_top = scratch + row_bytes_;
    transform(row, is_forward);
    scratch_top = nullptr;
    if (is_forward) adjust(spectrum);
    if (real_ && !is_forward) return LaneMover<Real, 1>(batch.count, length_).store(row + 1, batch.target);
    LaneMover<Real, 2>(batch.count, bins_).store(row, batch.target);
  }

 private:
  static void load(const auto& mover, const FftBatch<Real>& batch, Lanes* row) {
    mover.load(batch.source, [row](std::int64_t k, Lanes lanes) { row[k] = lanes; });
    if (batch.factor.starts[0] == nullptr) return;
    mover.load(batch.factor, [row](std::int64_t k, Lanes lanes) { row[k] *= lanes; });
  }

  /// The library leaves the zeros out of half a spectrum. With a real signal at `row + 1`, only one number has to move.
  void transform(Lanes* row, bool is_forward) const {
    if (complex_) complex_->exec(reinterpret_cast<Complex<Lanes>*>(row), 1, is_forward);
    if (!real_) return;
    if (!is_forward) row[1] = row[0];
    real_->exec(row + 1, 1, is_forward);
    if (!is_forward) return;
    row[0] = row[1];
    row[1] = Lanes{};
    if (length_ % 2 == 0) row[length_ + 1] = Lanes{};
  }

  const std::int64_t length_;
  const std::int64_t bins_;
  const std::int64_t row_bytes_;
  std::int64_t scratch_bytes_ = 0;
  /// It has one of the two.
  std::optional<pocketfft::detail::pocketfft_r<Real>> real_;
  std::optional<pocketfft::detail::pocketfft_c<Real>> complex_;
};

}  // namespace weft::runtime::cpu::WEFT_ISA
