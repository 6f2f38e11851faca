// Plays a beat on three drums, by solving the wave equation on their skins, one step for each sample of the sound.
// Usage: drums [SOUND.wav]
#include <fstream>
#include <numbers>

#include "example.h"

using weft::Tensor;
using Tensors = std::vector<Tensor>;

namespace {

constexpr std::int64_t kRate = 22'050;
constexpr std::int64_t kSamplesInBeat = kRate / 7;
/// Of a skin, in cells.
constexpr std::int64_t kRadius = 15;
/// A skin's lowest note has this many radians of its wave between the centre and the rim.
constexpr double kBesselZero = 2.405;

const std::vector<double> kPitches = {82, 123, 196};
const std::vector<std::string> kScore = {"X..x..X.X..x..X.X.....",  //
                                         "..x.X....x..X.xx......",  //
                                         "....x.x...x..x.xX....."};

/// How hard each drum is struck at each sample, as [samples, drums, 1, 1].
Tensor strikes() {
  const Tensor force = weft::zeros({std::ssize(kScore[0]), kSamplesInBeat, std::ssize(kScore)});
  const Tensor blow = weft::linspace(0, std::numbers::pi, 40).sin();
  for (std::size_t drum = 0; drum < kScore.size(); ++drum) {
    for (std::size_t beat = 0; beat < kScore[drum].size(); ++beat) {
      if (kScore[drum][beat] != '.') force("{}, :40, {}", beat, drum) = blow * (kScore[drum][beat] == 'X' ? 1 : 0.5);
    }
  }
  return force.view({-1, std::ssize(kScore), 1, 1});
}

/// How far each cell lies below the mean of its neighbours, times 4.
Tensor laplacian(const Tensor& x) {
  const Tensor sides = x[":, :-2, 1:-1"] + x[":, 2:, 1:-1"] + x[":, 1:-1, :-2"] + x[":, 1:-1, 2:"];
  return weft::pad(sides - 4 * x[":, 1:-1, 1:-1"], {1, 1, 1, 1});
}

/// The frequency that is strongest in a sound, to within 1 Hz.
double pitch_of(const Tensor& sound, double lowest, double highest) {
  const Tensor pitches = weft::arange(lowest, highest);
  const Tensor angles = pitches[":, None"] * weft::arange(sound.size(0)) * (2 * std::numbers::pi / kRate);
  const Tensor power = (angles.cos() * sound).sum(1).square() + (angles.sin() * sound).sum(1).square();
  return pitches[power.argmax()].item<double>();
}

bool write_wav(const std::string& path, const Tensor& sound) {
  const auto samples = (sound / sound.abs().max() * 30'000).round().to_vector<std::int16_t>();
  std::ofstream file(path, std::ios::binary);
  const auto put = [&](std::int64_t number, int bytes) {
    for (int i = 0; i < bytes; ++i) file.put(static_cast<char>(number >> (8 * i)));
  };
  file << "RIFF";
  put(36 + 2 * std::ssize(samples), 4);
  file << "WAVEfmt ";
  put(16, 4);
  // Plain samples, one channel, two bytes each.
  for (const std::int64_t field : {1, 1}) put(field, 2);
  for (const std::int64_t field : {kRate, 2 * kRate}) put(field, 4);
  for (const std::int64_t field : {2, 16}) put(field, 2);
  file << "data";
  put(2 * std::ssize(samples), 4);
  for (const std::int16_t sample : samples) put(sample, 2);
  return file.flush().good();
}

}  // namespace

int main(int argc, char** argv) {
  const Tensor x = weft::arange(-kRadius, kRadius + 1);
  const Tensor y = x[":, None"];
  const Tensor is_skin = x * x + y * y < (kRadius - 0.5) * (kRadius - 0.5);
  const Tensor mallet = (-((x - 4).square() + (y - 3).square()) / 5).exp();
  const Tensor pitches = weft::tensor(kPitches, {3, 1, 1}).to(weft::DType::Float32);
  const Tensor tension = (pitches * (2 * std::numbers::pi * kRadius / kBesselZero / kRate)).square();
  const Tensor at_rest = weft::zeros({3, x.size(0), x.size(0)});

  // One sample's time. The state is each cell's height and speed, and the output is what a microphone picks up.
  const auto step = [&](const Tensors& skin, const Tensor& force) {
    const Tensor pull = laplacian(tension * skin[0] + 0.004 * skin[1]);
    const Tensor speed = weft::where(is_skin, 0.9994 * skin[1] + pull + force * mallet, 0);
    return std::pair{Tensors{skin[0] + speed, speed}, speed[":, 10, 19"]};
  };

  const Tensor force = strikes().eval();
  const auto kernels = weft::stats().kernels;
  const auto [last, heard] = weft::scan(step, {at_rest, at_rest}, force);
  heard.eval();
  std::cout << heard.size(0) << " steps of " << at_rest.numel()
            << " cells; kernel launches: " << weft::stats().kernels - kernels << '\n';

  Tensors skin = {at_rest, at_rest};
  Tensors samples;
  for (int t = 0; t < 100; ++t) {
    const auto [next, sample] = step(skin, force[t]);
    skin = next;
    samples.push_back(sample);
  }
  example::check(example::equal(weft::stack(samples), heard[":100"]), "a plain for loop gives the same bits");

  const double pitch = pitch_of(heard(":{}, 0", 3 * kSamplesInBeat), 40, 120);
  example::check(std::abs(pitch - kPitches[0]) <= 2,
                 "the low drum sounds at the pitch that Bessel's function predicts");

  const std::string path = argc > 1 ? argv[1] : "drums.wav";
  example::check(write_wav(path, heard.sum(1)), "wrote " + path);
}
