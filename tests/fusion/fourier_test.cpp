// What is stored around Fourier transforms, and that they work wherever another op does.
#include <weft/weft.h>

#include "planning.h"

namespace weft::testing {
namespace {

std::int64_t bytes_of(const Tensor& tensor) { return tensor.numel() * size_of(tensor.dtype()); }

}  // namespace

TEST_CASE("stft reads its frames and its window where they lie", "[fourier]") {
  const Tensor audio = given({4, 480'000});
  const auto spectra = [&](bool center) {
    return stft(audio, 400, {.hop_length = 160, .window = given({400}), .center = center, .return_complex = true})
        .transpose(1, 2);
  };
  CHECK(plan_of({spectra(false)}).steps.size() == 1);
  CHECK(plan_of({spectra(false)}).workspace_bytes == 0);
  CHECK(plan_of({spectra(true)}).workspace_bytes == bytes_of(pad(audio, {200, 200})));
}

TEST_CASE("A transform of a product stores the product rather than two factors of its size", "[fourier]") {
  const Tensor x = given({64, 1024});
  CHECK(plan_of({fft_rfft(x.exp() * x.sin())}).workspace_bytes == bytes_of(x));
}

TEST_CASE("A transform of an empty batch is empty", "[fourier]") {
  CHECK(fft_rfft(zeros({0, 6})).eval().shape() == Shape{0, 4});
  CHECK(fft_fft(zeros({5, 0}), {.dim = 0}).eval().shape() == Shape{5, 0});
}

TEST_CASE("istft undoes stft, and refuses windows that leave a sample out", "[fourier]") {
  const Tensor audio = randn({2, 1600});
  const Tensor window = weft::hann_window(400);
  const Tensor spectra = weft::stft(audio, 400, {.hop_length = 160, .window = window, .return_complex = true});
  const Tensor again = weft::istft(spectra, 400, {.hop_length = 160, .window = window});
  CHECK((again - audio).abs().max().item<float>() < 1e-5);
  CHECK_THROWS_WITH(istft(spectra, 400, {.hop_length = 400, .window = window}).eval(),
                    ContainsSubstring("windows of istft"));
}

TEST_CASE("Transforms in a scan give the bits and the gradient of its steps", "[fourier]") {
  const Tensor x = randn({9, 3, 20}, {.dtype = DType::Float64}).eval();
  const Tensor window = (rand({8}, {.dtype = DType::Float64}) + 0.5).eval().requires_grad_();
  const auto step = [&](const Tensor& state, const Tensor& slice) {
    const Tensor spectra = stft(state + slice, 8, {.window = window, .return_complex = true});
    const Tensor next = istft(fft_ifft(fft_fft(spectra) * 0.5), 8, {.window = window}).tanh();
    return std::pair{next, next};
  };
  const Tensor last = scan(step, zeros_like(x[0]), x).first;
  Tensor state = zeros_like(x[0]);
  for (std::int64_t t = 0; t < 9; ++t) state = step(state, x[t]).first.eval();
  CHECK(last.to_vector<double>() == state.to_vector<double>());
  const Tensor difference = grad({last.sum()}, {window})[0] - grad({state.sum()}, {window})[0];
  CHECK(difference.abs().max().item<double>() < 1e-12);
}

}  // namespace weft::testing
