// A long transform as two rounds of short ones, which fill the lanes and the threads and fit the cache.
//
// The signal is a matrix of `height` by `width`. Forward, each column is transformed, and its frequency k is turned by
// k * column / length. That makes a line of the middle matrix, whose columns are transformed in turn, and then hold
// the spectrum in row-major order. Backward is the same way in reverse.
#pragma once

#include <algorithm>
#include <cstring>

#include "cpu/threads.h"
#include "lane_fft.h"
#include "long_row.h"

namespace weft::runtime::cpu::WEFT_ISA {

/// The largest divisor that is no more than the root.
inline std::int64_t squarest_width(std::int64_t length) {
  std::int64_t width = 1;
  for (std::int64_t divisor = 2; divisor <= length / divisor; ++divisor) {
    if (length % divisor == 0) width = divisor;
  }
  return width;
}

template <class Real>
class SplitFft {
  using Lanes = Vector<Real>;

 public:
  SplitFft(std::int64_t length, bool is_real)
      : length_(length),
        is_real_(is_real),
        width_(squarest_width(length)),
        height_(length / width_),
        signal_side_(height_, is_real),
        spectrum_side_(width_, false),
        // An odd number of cache lines spreads a column over all the sets of the cache.
        pitch_((in_whole_lines(bins() * kElementBytes) | kCacheLine) / kElementBytes),
        roots_(length),
        lane_turns_(bins()) {
    for (std::int64_t k = 0; k < bins(); ++k) {
      for (int lane = 0; lane < kLanes<Real>; ++lane) {
        const Complex<Real> turn = roots_[k * lane % length];
        lane_turns_[k].r[lane] = turn.r;
        lane_turns_[k].i[lane] = turn.i;
      }
    }
  }

  [[nodiscard]] std::int64_t scratch_bytes(int workers) const { return middle_bytes() + workers * worker_bytes(); }

  void run(const FftBatch<Real>& row, bool is_forward, FftTeam team) const {
    Real* const middle = reinterpret_cast<Real*>(team.scratch);
    team.scratch += middle_bytes();
    const Walk<const Real> source{row.source, 1, is_forward ? width_ : height_};
    const Walk<const Real> factor{row.factor, source.line_step, source.element_step};
    const Walk<Real> target{row.target, 1, is_forward ? height_ : width_};
    const auto across = [&](auto* first) { return Walk(dense_row(first), pitch_, 1); };
    const auto down = [&](auto* first) { return Walk(dense_row(first), 1, pitch_); };
    const Real* const filled = middle;
    const Walk<const Real> no_factor({}, 0, 0);

    auto* const matrix = reinterpret_cast<Complex<Real>*>(middle);
    if (is_forward) {
      sweep(signal_side_, true, source, factor, across(middle), team);
      sweep(spectrum_side_, true, down(filled), no_factor, is_real_ ? down(middle) : target, team);
      if (is_real_) write_half_spectrum(matrix, reinterpret_cast<Complex<Real>*>(row.target.starts[0]), team.workers);
    } else {
      if (is_real_) read_half_spectrum(LongRow<Real>({length_, true, false}, row), matrix, team.workers);
      sweep(spectrum_side_, false, is_real_ ? down(filled) : source, is_real_ ? no_factor : factor, down(middle), team);
      sweep(signal_side_, false, across(filled), no_factor, target, team);
    }
  }

 private:
  static constexpr std::int64_t kElementBytes = sizeof(Complex<Real>);

  /// Evenly spaced lines within one row. The steps count its elements.
  template <class Element>
  struct Walk {
    Walk(const FftRows<Element>& row, std::int64_t line_step, std::int64_t element_step)
        : row(row), line_step(line_step), element_step(element_step) {}

    [[nodiscard]] FftRows<Element> lines(std::int64_t first, int count) const {
      FftRows<Element> lines{{}, element_step * row.stride, row.part_stride};
      if (row.starts[0] == nullptr) return lines;
      for (int i = 0; i < count; ++i) lines.starts[i] = row.starts[0] + (first + i) * line_step * row.stride;
      return lines;
    }

    FftRows<Element> row;
    std::int64_t line_step;
    std::int64_t element_step;
  };

  [[nodiscard]] std::int64_t bins() const { return signal_side_.bins(); }
  [[nodiscard]] std::int64_t middle_bytes() const { return width_ * pitch_ * kElementBytes; }
  [[nodiscard]] std::int64_t worker_bytes() const {
    return std::max(signal_side_.scratch_bytes(), spectrum_side_.scratch_bytes());
  }

  void sweep(const LaneFft<Real>& side, bool is_forward, const Walk<const Real>& source, const Walk<const Real>& factor,
             const Walk<Real>& target, FftTeam team) const {
    const bool is_turned = &side == &signal_side_;
    const std::int64_t lines = is_turned ? width_ : bins();
    const std::int64_t batches = (lines + kLanes<Real> - 1) / kLanes<Real>;
    parallel_for(batches, team.workers, [&](int worker, std::int64_t begin, std::int64_t end) {
      for (std::int64_t first = begin * kLanes<Real>; first < end * kLanes<Real>; first += kLanes<Real>) {
        const auto count = static_cast<int>(std::min<std::int64_t>(kLanes<Real>, lines - first));
        side.run({count, source.lines(first, count), factor.lines(first, count), target.lines(first, count)},
                 is_forward, team.scratch + worker * worker_bytes(), [&](Complex<Lanes>* spectra) {
                   if (is_turned) turn(spectra, first, is_forward);
                 });
      }
    });
  }

  void turn(Complex<Lanes>* spectra, std::int64_t first_column, bool is_forward) const {
    for (std::int64_t k = 1; k < bins(); ++k) {
      const Complex<Lanes> by = lane_turns_[k] * roots_[k * first_column];
      spectra[k] = spectra[k] * (is_forward ? conj(by) : by);
    }
  }

  // For a real signal, the middle matrix has the left half of each line of the spectrum. The right half is the
  // conjugate of the left half of another line, in reverse.

  /// How many frequencies of this line lie in half a spectrum, within bounds.
  [[nodiscard]] std::int64_t held_of(std::int64_t line, std::int64_t least, std::int64_t most) const {
    return std::clamp(length_ / 2 + 1 - line * height_, least, most);
  }

  void write_half_spectrum(const Complex<Real>* middle, Complex<Real>* half, int workers) const {
    parallel_for(width_ / 2 + 1, workers, [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
      for (std::int64_t line = begin; line < end; ++line) {
        Complex<Real>* const to = half + line * height_;
        std::memcpy(to, middle + line * pitch_, held_of(line, 0, bins()) * kElementBytes);
        const Complex<Real>* const image = middle + (width_ - 1 - line) * pitch_ + height_;
        for (std::int64_t k = bins(), held = held_of(line, 0, height_); k < held; ++k) {
          to[k] = {image[-k].r, one_nan(-image[-k].i)};
        }
      }
    });
    clear_own_images(half[0], half[length_ / 2]);
  }

  void read_half_spectrum(const LongRow<Real>& half, Complex<Real>* middle, int workers) const {
    parallel_for(width_, workers, [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
      half.with_elements([&](auto element) {
        for (std::int64_t line = begin; line < end; ++line) {
          Complex<Real>* const to = middle + line * pitch_;
          const std::int64_t first = line * height_;
          const std::int64_t image = length_ - first;
          const std::int64_t held = held_of(line, 0, bins());
          for (std::int64_t k = 0; k < held; ++k) to[k] = element(first + k);
          for (std::int64_t k = held, count = bins(); k < count; ++k) to[k] = conj(element(image - k));
        }
      });
    });
    clear_own_images(middle[0], middle[length_ / 2 / height_ * pitch_ + length_ / 2 % height_]);
  }

  /// The frequencies that are their own mirror images are real.
  void clear_own_images(Complex<Real>& first, Complex<Real>& last) const {
    first.i = 0;
    if (length_ % 2 == 0) last.i = 0;
  }

  const std::int64_t length_;
  const bool is_real_;
  const std::int64_t width_;
  const std::int64_t height_;
  const LaneFft<Real> signal_side_;
  const LaneFft<Real> spectrum_side_;
  /// From one line of the middle matrix to the next, in elements.
  const std::int64_t pitch_;
  const Roots<Real> roots_;
  /// For each frequency, the turns of the first columns. Later ones are these times one root.
  Buffer<Complex<Lanes>> lane_turns_;
};

}  // namespace weft::runtime::cpu::WEFT_ISA
