// Renders woven cloth as NeRF renders a scene: it samples a field of density and colour along each ray, and blends
// the samples by how much light reaches them. Usage: volume_renderer [IMAGE.ppm]
#include <fstream>
#include <numbers>

#include "example.h"

using weft::Tensor;

namespace {

constexpr std::int64_t kWidth = 640;
constexpr std::int64_t kHeight = 400;
constexpr std::int64_t kStrip = 20;
constexpr std::int64_t kSamples = 64;
constexpr double kFocalLength = 680;
constexpr double kEyeHeight = 6;
/// The cloth lies within this distance of the plane z = 0.
constexpr double kThickness = 0.5;

struct Points {
  Tensor x, y, z;
};

/// The distance from the nearest of a row of threads, which pass over and under the threads that cross them.
Tensor from_threads(const Tensor& along, const Tensor& across, const Tensor& z) {
  const Tensor thread = across.round();
  const Tensor height = 0.21 * (std::numbers::pi * (along + thread)).cos();
  return ((0.56 * (across - thread)).square() + (z - height).square()).sqrt() - 0.19;
}

Tensor from_warp(const Points& p) { return from_threads(p.y, p.x, -p.z); }
Tensor from_weft(const Points& p) { return from_threads(p.x, p.y, p.z); }

struct Field {
  Tensor density;
  Tensor colour;
};

/// Stands where NeRF has its network.
Field cloth(const Points& p) {
  const Tensor distance = from_warp(p).minimum(from_weft(p));
  const Points nearer_light = {p.x - 0.01, p.y + 0.004, p.z + 0.017};
  const Tensor facing = (from_warp(nearer_light).minimum(from_weft(nearer_light)) - distance) / 0.02;
  const Tensor fibres = 0.94 + 0.06 * (44 * (p.x + p.y)).sin();
  const Tensor light = (0.2 + 0.9 * facing.relu().square()) * (7 * p.z + 0.5).sigmoid() * fibres;

  const Tensor dye = 0.55 + 0.45 * (0.42 * p.y.round().unsqueeze(-1) + weft::tensor({-2.0, -3.7, -5.0})).cos();
  const Tensor yarn = weft::where((from_weft(p) < from_warp(p)).unsqueeze(-1), dye, weft::tensor({0.95, 0.9, 0.8}));
  return {120 * (-90 * distance).sigmoid(), yarn * light.unsqueeze(-1)};
}

/// Each sample's share of its pixel: its opacity, times the light that passes all samples before it.
Tensor blend_weights(const Tensor& density, const Tensor& depth) {
  const Tensor opacity = 1 - (-density * depth.diff()).exp();
  const Tensor clear = weft::cat({weft::ones_like(opacity["..., :1"]), 1 - opacity}, -1);
  return opacity * clear.cumprod(-1)["..., :-1"];
}

/// Rows of the image, as [kStrip, kWidth, 3] bytes.
Tensor render_strip(std::int64_t top) {
  const Tensor right = ((weft::arange(kWidth) - kWidth / 2) / kFocalLength).view({1, kWidth, 1});
  const Tensor up = ((kHeight / 2 - weft::arange(top, top + kStrip)) / kFocalLength).view({kStrip, 1, 1});
  const Tensor ahead = 0.8 + 0.6 * up;
  const Points direction = {0.87 * right + 0.5 * ahead, 0.87 * ahead - 0.5 * right, 0.8 * up - 0.6};

  const Tensor depth = (weft::linspace(kThickness, -kThickness, kSamples + 1) - kEyeHeight) / direction.z;
  const Tensor at = depth["..., :-1"];
  const Field field = cloth({at * direction.x, at * direction.y, kEyeHeight + at * direction.z});
  const Tensor colour = (blend_weights(field.density, depth).unsqueeze(-1) * field.colour).sum(-2);

  const Tensor haze = (0.55 * (depth["..., :1"] - 14)).sigmoid();
  const Tensor pixels = colour.lerp(weft::tensor({0.02, 0.03, 0.07}), haze);
  return (pixels.clamp(0, 1).pow(1 / 2.2) * 255).round().to(weft::DType::UInt8);
}

}  // namespace

int main(int argc, char** argv) {
  const Tensor fog = blend_weights(weft::full({kSamples}, 0.5), weft::linspace(0, 4, kSamples + 1)).sum();
  example::check(example::close(fog, 1 - weft::tensor(-0.5 * 4).exp(), 1e-5), "even fog follows Beer's law");

  const Tensor image = weft::zeros({kHeight, kWidth, 3}, {.dtype = weft::DType::UInt8});
  const auto kernels = weft::stats().kernels;
  for (std::int64_t top = 0; top < kHeight; top += kStrip) {
    image("{}:{}", top, top + kStrip) = render_strip(top);
    image.eval();
    const auto done = static_cast<std::size_t>(top / kStrip + 1);
    std::cout << "\r[" << std::string(done, '#') << std::string(kHeight / kStrip - done, ' ') << "] row "
              << top + kStrip << " of " << kHeight << std::flush;
  }
  std::cout << ", in " << weft::stats().kernels - kernels << " kernels\n";
  example::check(image.to(weft::DType::Float32).std(1).amin().item<float>() > 1, "every row shows the cloth");

  const std::string path = argc > 1 ? argv[1] : "cloth.ppm";
  std::string bytes(static_cast<std::size_t>(image.numel()), '\0');
  image.copy_to_host(bytes.data());
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << kWidth << ' ' << kHeight << " 255\n" << bytes << std::flush;
  example::check(file.good(), "wrote " + path);
}
