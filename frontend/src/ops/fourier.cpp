// Fourier transforms along one dim, and those of overlapping frames.
#include <engine/float_mode.h>
#include <engine/gradient.h>
#include <weft/functions.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/value_check.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/expr.h"
#include "tensor/impl.h"

namespace weft {

using namespace frontend;

namespace {

using Kind = engine::Fourier::Kind;

/// Below this, istft would divide by next to nothing.
constexpr double kLeastEnvelope = 1e-11;

/// A norm names the direction whose result is divided by the length.
double scale_of(const char* op, std::string_view norm, bool is_forward, std::int64_t length) {
  const DefaultFloatMode mode;
  if (norm == "ortho") return 1 / std::sqrt(static_cast<double>(length));
  if (norm != "forward" && norm != "backward") {
    fail(R"({}: norm must be "forward", "backward" or "ortho", but is "{}")", op, norm);
  }
  return (norm == "forward") == is_forward ? 1 / static_cast<double>(length) : 1;
}

/// Cuts a dim to the size, or pads its end with zeros.
Tensor resized(const Tensor& x, std::size_t axis, std::int64_t size) {
  if (size <= x.shape()[axis]) return x.narrow(axis, 0, size);
  Shape amounts(2 * (x.shape().size() - axis), 0);
  amounts.back() = size - x.shape()[axis];
  return pad(x, amounts);
}

/// The transformed dim is innermost, and the others keep the input's order.
Strides spectrum_strides(const Tensor& input, std::size_t axis, std::int64_t size) {
  std::vector<std::size_t> others(input.shape().size());
  std::iota(others.begin(), others.end(), 0);
  std::erase(others, axis);
  // PyTorch swaps the dim with the last, and then keeps the order of equal strides.
  const auto place = [&](std::size_t other) {
    return std::pair{-strides_of(input)[other], other + 1 == input.shape().size() ? axis : other};
  };
  std::ranges::sort(others, {}, place);
  Strides strides(input.shape().size(), 1);
  for (auto other = others.rbegin(); other != others.rend(); ++other) {
    strides[*other] = size;
    size = checked_mul(size, std::max<std::int64_t>(input.shape()[*other], 1));
  }
  return strides;
}

Expr conjugate(const Expr& z) {
  const auto [real, imag] = parts_of(z);
  return join({real, -imag});
}

/// A real signal needs half the work, since the other half of its spectrum is a mirror image.
Expr whole_spectrum(const Expr& signal, bool is_forward) {
  const std::size_t last = signal.rank() - 1;
  const std::int64_t length = signal.shape().back();
  const Expr half = engine::fourier({Kind::FromReal, length}, {signal});
  const Expr image = reversed(engine::slice(half, last, 1, (length - 1) / 2), last);
  return engine::concatenate({is_forward ? half : conjugate(half), is_forward ? conjugate(image) : image}, last);
}

Tensor transformed(const char* op, const Tensor& input, Kind kind, const FftOptions& options) {
  const std::size_t axis = existing_axis(op, options.dim, input);
  if (is_half(input.dtype())) fail("{}: {} is not supported; convert it to float32", op, name_of(input.dtype()));
  if (kind == Kind::FromReal) check_dtype(op, input.dtype(), kReal);
  const std::int64_t size = input.shape()[axis];
  const std::int64_t length = options.n.value_or(kind == Kind::ToReal ? checked_mul(2, size - 1) : size);
  if (length < 1) fail("{}: the signal needs at least 1 point, but has {}", op, length);
  const bool is_forward = kind == Kind::Forward || kind == Kind::FromReal;
  const double scale = scale_of(op, options.norm.value_or("backward"), is_forward, length);

  const engine::Fourier transform{kind, length};
  const DType part = storage_dtype(float_if_integral(input.dtype()));
  const bool is_real = kind != Kind::ToReal && !is_complex(input.dtype());
  const Tensor x = resized(input.to(is_real ? part : complex_dtype(part)), axis, transform.input_row()[0]);
  const std::size_t last = x.shape().size() - 1;
  const Expr rows = moved_axis(node_of(x), axis, last);
  Expr result =
      is_real && transform.is_complex() ? whole_spectrum(rows, is_forward) : Expr(engine::fourier(transform, {rows}));
  if (scale != 1) result = result * scale;
  return make_tensor(moved_axis(result, last, axis), kind == Kind::ToReal ? part : complex_dtype(part), x.device(),
                     spectrum_strides(x, axis, transform.output_row()[0]));
}

/// What stft and istft make of their common arguments.
struct Framing {
  Framing(const char* op, const Tensor& input, std::int64_t n_fft, const auto& options)
      : hop(options.hop_length.value_or(n_fft / 4)), width(options.win_length.value_or(n_fft)) {
    if (n_fft < 1) fail("{}: n_fft must be at least 1, but is {}", op, n_fft);
    if (hop < 1) fail("{}: hop_length, which is n_fft // 4 unless given, must be at least 1, but is {}", op, hop);
    if (width < 1 || width > n_fft) fail("{}: win_length must be from 1 to n_fft, {}, but is {}", op, n_fft, width);
    window = options.window ? tensor_argument(op, "window", *options.window)
                            : ones({width}, {.dtype = storage_dtype(input.dtype()), .device = input.device()});
    check_same_device(op, input, window);
    if (window.shape() != Shape{width}) {
      fail("{}: the window must be a vector of win_length, {}, but has shape {}", op, width, to_string(window.shape()));
    }
    margins = {(n_fft - width) / 2, n_fft - width - (n_fft - width) / 2};
    if (width < n_fft) window = pad(window, margins);
  }

  std::int64_t hop;
  std::int64_t width;
  /// The zeros that have centred the window in a frame.
  Shape margins;
  Tensor window;
};

FftOptions frame_options(std::int64_t n_fft, bool is_normalized) {
  return {.n = n_fft, .norm = is_normalized ? "ortho" : "backward"};
}

/// Lays [..., frames, n] out with one frame at each hop, and adds where they overlap.
Tensor overlap_added(const Tensor& frames, std::int64_t hop) {
  const Expr x = node_of(frames);
  const std::size_t axis = frames.shape().size() - 2;
  Shape shape = x.shape();
  shape[axis] = checked_add(checked_mul(hop, shape[axis] - 1), shape[axis + 1]);
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1);
  ViewAxes windows = whole_axes(shape);
  windows.insert(windows.begin() + static_cast<std::ptrdiff_t>(axis), {x.shape()[axis], axis, hop});
  windows[axis + 1].size = x.shape()[axis + 1];
  const engine::IndexMap map = map_of(windows, PerAxis<std::int64_t>(shape.size(), 0));
  return make_tensor(engine::summed_into_source(x, map, shape), frames.dtype(), frames.device());
}

Tensor without_gaps(const Tensor& envelope) {
  const Expr is_gap = node_of(envelope.abs() < kLeastEnvelope);
  return envelope +
         make_tensor(zero_if_met(engine::Requirement::CoveredSamples, ~is_gap), DType::Int64, envelope.device());
}

}  // namespace

Tensor fft_fft(const Tensor& input, const FftOptions& options) {
  return transformed("fft_fft", input, Kind::Forward, options);
}

Tensor fft_ifft(const Tensor& input, const FftOptions& options) {
  return transformed("fft_ifft", input, Kind::Backward, options);
}

Tensor fft_rfft(const Tensor& input, const FftOptions& options) {
  return transformed("fft_rfft", input, Kind::FromReal, options);
}

Tensor fft_irfft(const Tensor& input, const FftOptions& options) {
  return transformed("fft_irfft", input, Kind::ToReal, options);
}

Tensor stft(const Tensor& input, Int n_fft, const StftOptions& options) {
  check_dtype("stft", input.dtype(), kFloat | kComplex);
  if (input.dim() != 1 && input.dim() != 2) {
    fail("stft: the input must be a signal or a batch of them, but has shape {}", to_string(input.shape()));
  }
  const Framing framing("stft", input, n_fft, options);
  const bool has_complex_frames = is_complex(input.dtype()) || is_complex(framing.window.dtype());
  if (!has_complex_frames && !options.return_complex) fail("stft: a real input needs return_complex");
  if (has_complex_frames && options.onesided == true) fail("stft: a complex input or window has no onesided spectrum");
  if (options.center && options.align_to_window) fail("stft: align_to_window needs center to be false");

  Tensor signal = input.dim() == 1 ? Tensor(input.unsqueeze(0)) : input;
  if (options.center) signal = pad(signal.unsqueeze(0), {n_fft / 2, n_fft / 2}, {.mode = options.pad_mode}).squeeze(0);
  if (n_fft > signal.shape()[1]) {
    fail("stft: n_fft is {}, but the signal has only {} samples, padding included", n_fft, signal.shape()[1]);
  }
  if (options.align_to_window == true) signal = pad(signal, framing.margins);
  Tensor frames = signal.unfold(1, n_fft, framing.hop);
  if (options.window || framing.width < n_fft) frames = frames * framing.window;

  const Kind kind = options.onesided.value_or(!has_complex_frames) ? Kind::FromReal : Kind::Forward;
  Tensor spectra = transformed("stft", frames, kind, frame_options(n_fft, options.normalized)).transpose(1, 2);
  if (input.dim() == 1) spectra = spectra.squeeze(0);
  return options.return_complex == false ? Tensor(spectra.view_as_real()) : spectra;
}

Tensor istft(const Tensor& input, Int n_fft, const IstftOptions& options) {
  check_dtype("istft", input.dtype(), kComplex);
  if ((input.dim() != 2 && input.dim() != 3) || input.numel() == 0) {
    fail("istft: the input must be [frequencies, frames] or a batch of those, and not empty, but has shape {}",
         to_string(input.shape()));
  }
  const Framing framing("istft", input, n_fft, options);
  if (framing.hop > framing.width) {
    fail("istft: hop_length must be at most win_length, {}, but is {}", framing.width, framing.hop);
  }
  const Tensor spectra = input.transpose(-1, -2);
  const std::int64_t frequencies = spectra.shape().back();
  const bool is_onesided = options.onesided.value_or(frequencies != n_fft);
  if (const std::int64_t wanted = is_onesided ? n_fft / 2 + 1 : +n_fft; frequencies != wanted) {
    fail("istft: with n_fft {}, a {} spectrum has {} frequencies, but the input has shape {}", n_fft,
         is_onesided ? "onesided" : "whole", wanted, to_string(input.shape()));
  }
  if (options.return_complex && is_onesided) fail("istft: return_complex needs a spectrum that is not onesided");
  if (!options.return_complex && is_complex(framing.window.dtype()))
    fail("istft: a complex window needs return_complex");

  const Kind kind = options.return_complex ? Kind::Backward : Kind::ToReal;
  const Tensor frames = transformed("istft", spectra, kind, frame_options(n_fft, options.normalized));
  const Tensor sums = overlap_added(frames * framing.window, framing.hop);
  const Tensor squares = (framing.window * framing.window).expand({frames.size(-2), n_fft});

  const std::int64_t start = options.center ? n_fft / 2 : 0;
  const std::int64_t length = options.length.value_or(sums.shape().back() - 2 * start);
  if (length < 1) fail("istft: the result needs at least 1 sample, but would have {}", length);
  const std::int64_t covered = std::min(length, sums.shape().back() - start);
  const Tensor envelope = without_gaps(overlap_added(squares, framing.hop).narrow(0, start, covered));
  const Tensor signal = sums.narrow(-1, start, covered) / envelope;
  return covered < length ? pad(signal, {0, length - covered}) : signal;
}

}  // namespace weft
