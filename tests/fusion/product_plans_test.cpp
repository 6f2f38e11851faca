#include <weft/weft.h>

#include "planning.h"

namespace weft::testing {
namespace {

/// For each of two threads.
std::int64_t memory_of(const std::vector<Tensor>& results) {
  const engine::KernelPlan plan = plan_of(results);
  std::int64_t scratch = 0;
  for (const engine::Step& step : plan.steps) scratch = std::max(scratch, std::get<engine::Kernel>(step).scratch_bytes);
  return plan.workspace_bytes + 2 * scratch;
}

}  // namespace

TEST_CASE("Work before and after a matrix product shares its tiles", "[products]") {
  const Tensor x = given({64, 128, 256});
  const Tensor hidden = gelu(linear(layer_norm(x, {256}), given({1024, 256}), {.bias = given({1024})}));
  only_kernel({x + linear(hidden, given({256, 1024}))});
  only_kernel({linear(given({1, 512}), given({4096, 512})).relu()});
}

TEST_CASE("A product reads narrow weights as they are stored", "[products]") {
  const Tensor x = given({1, 512});
  const Shape shape{4096, 512};
  const auto bytes_read = [](const Tensor& y) { return only_kernel({y}).bytes_read / element_count(Shape{4096, 512}); };
  CHECK(bytes_read(linear(given({1, 512}, DType::BFloat16), given(shape, DType::BFloat16))) == 2);
  CHECK(bytes_read(linear(x, given(shape, DType::Float16).to(DType::Float32))) == 2);
  const Tensor scaled = linear(x, given(shape, DType::Int8) * given({4096, 1}));
  CHECK(bytes_read(scaled) == 1);
  CHECK(only_kernel({scaled}).nests.size() == 1);
  // A scale for each group of 64 is no part of the product, but of its tile.
  CHECK(bytes_read(linear(x, (given({4096, 8, 64}, DType::Int8) * given({4096, 8, 1})).flatten(1))) == 1);
}

TEST_CASE("Attention never stores its scores whole", "[products]") {
  for (const Shape& shape : {Shape{1, 8, 4096, 64}, Shape{1, 1, 32768, 64}, Shape{16, 8, 512, 16}}) {
    INFO(to_string(shape));
    const Tensor q = given(shape);
    const Tensor k = given(shape);
    const Tensor v = given(shape);
    const Tensor scores = q.matmul(k.transpose(-1, -2)) / 8;
    const Tensor future = ones({shape[2], shape[2]}, {.dtype = DType::Bool}).triu(1);
    const Tensor mixed = scores.softmax(-1).matmul(v);
    const std::int64_t width = shape[1] * shape[3];
    for (const Tensor& y :
         {mixed, scores.masked_fill(future, -INFINITY).softmax(-1).matmul(v),
          linear(mixed.transpose(1, 2).flatten(2), given({width, width})), scaled_dot_product_attention(q, k, v),
          scaled_dot_product_attention(q, k, v, {.is_causal = true})}) {
      CHECK(memory_of({y}) < std::min<std::int64_t>(scores.numel() / 2, 64 << 20));
    }
  }
}

TEST_CASE("A product's tiles keep their rows beside a long reduction", "[products]") {
  const Tensor levels = given({80, 200}).matmul(given({4, 200, 3000}));
  const auto plan = plan_of({levels - levels.max()});
  const engine::Nest& product = std::get<engine::Kernel>(plan.steps[0]).nests[0];
  const auto rows = std::ranges::find(product.axes, 80, &engine::NestAxis::extent);
  REQUIRE(rows != product.axes.end());
  CHECK(rows->tile_size >= 40);
}

TEST_CASE("A factor is computed in the order in which its sources lie", "[products]") {
  const Tensor bands = given({80, 200});
  const Tensor power = view_as_complex(given({3000, 200, 2})).t().abs().square();
  const auto last_extent = [](const std::vector<Tensor>& results) {
    return std::get<engine::Kernel>(plan_of(results).steps[0]).nests[0].axes.back().extent;
  };
  CHECK(last_extent({bands.matmul(power)}) % 200 == 0);
  CHECK(last_extent({given({2000, 200}).matmul(power)}) == 3000);

  manual_seed(2);
  const Tensor a = randn({9, 20}).eval();
  const Tensor b = randn({33, 20}).eval().t();
  const Tensor scale = randn({20, 1}).eval();
  const Tensor fused = a.matmul((b * scale).relu() + b).eval();
  CHECK(equal(fused, a.matmul(((b * scale).relu() + b).eval())));
}

TEST_CASE("A convolution reads its windows in place", "[products]") {
  const Tensor image = given({1, 64, 512, 512});
  const Tensor weight = given({64, 64, 3, 3});
  CHECK(only_kernel({conv2d(image, weight).relu()}).bytes_read < 5 * image.numel());
  CHECK(memory_of({conv2d(image, weight, {.padding = 1})}) < 5 * image.numel());
}

TEST_CASE("A plan packs fixed weights once, and gives the bits of lazy tensors", "[products]") {
  manual_seed(1);
  for (const DType dtype : {DType::Float32, DType::BFloat16, DType::Float64}) {
    const Tensor filters = randn({128, 8, 3, 3}).to(dtype).eval();
    const Tensor weight = randn({192, 128}).to(dtype).eval();
    const auto model = [&](const Tensor& x) {
      return linear(conv2d(x.to(dtype), filters).flatten(2).transpose(1, 2), weight).to(DType::Float64);
    };
    const Tensor x = randn({2, 8, 12, 11}).eval();
    const std::vector<float> pixels = x.to_vector<float>();
    const Plan plan(model, {{DType::Float32, x.shape()}});
    std::vector<double> result(std::size_t{2} * 90 * 192);
    std::vector<std::byte> workspace(plan.workspace_bytes());
    plan.run({{pixels.data(), x.shape()}}, {{result.data(), {2, 90, 192}}}, {workspace.data(), workspace.size()});
    CHECK(result == model(x).to_vector<double>());
    // The columns come in panels.
    const std::string loops = explain(plan, "loops");
    CHECK_THAT(explain(model(x), "loops"), Catch::Contains("(reduced) x 192"));
    CHECK_THAT(loops, !Catch::Contains("(reduced) x 192"));
  }
}

}  // namespace weft::testing
