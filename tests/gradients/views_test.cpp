// The adjoint of any view, against a scatter of the gradient to the positions that the view shows.
#include <frontend/tensor_access.h>

#include <random>

#include "helpers.h"
#include "support/seeds.h"

namespace weft::testing {

TEST_CASE("The gradients of strided, reversed, overlapping and diagonal views add up", "[gradients]") {
  for (const std::uint64_t seed : seeds(150)) {
    INFO("seed " << seed);
    std::mt19937_64 random(seed);
    const auto between = [&](std::int64_t low, std::int64_t high) {
      return low + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(high - low + 1));
    };
    const Shape source(between(1, 3), 30);
    const Device device = Device::reference();
    const Tensor x = zeros(source, {.dtype = DType::Float64, .device = device, .requires_grad = true});
    const Tensor positions = arange(x.numel(), {.device = device}).view(source);
    Tensor loss = x.sum() * between(0, 1);
    if (between(0, 1) == 0) loss = loss.detach();
    Tensor expected =
        loss.requires_grad() ? grad({loss}, {x}, {.retain_graph = true})[0].flatten() : x.detach().flatten();

    for (std::int64_t views = between(1, seed % 4 == 0 ? 30 : 2); views > 0; --views) {
      Shape shape(between(0, 3));
      for (std::int64_t& size : shape) size = between(1, 4);
      engine::IndexMap map(source.size(), engine::Affine::constant(0, shape.size()));
      for (engine::Affine& index : map) {
        for (std::int64_t& factor : index.factors) factor = between(0, 1) * between(-3, 3);
        const engine::Interval range = index.range(engine::whole_box(shape));
        index.offset = between(-range.begin, std::min(30 - range.end, 2 - range.begin));
      }
      const auto viewed = [&](const Tensor& whole) {
        return frontend::make_tensor(engine::view(frontend::node_of(whole), shape, map), whole.dtype(), device);
      };
      const Tensor weights = arange(1, 1 + element_count(shape), {.dtype = DType::Float64, .device = device});
      loss = loss + (viewed(x).flatten() * weights).sum();
      expected = expected.scatter_add(0, viewed(positions).flatten(), weights);
    }
    REQUIRE((values(grad({loss}, {x})[0]) == values(expected)));
  }
}

}  // namespace weft::testing
