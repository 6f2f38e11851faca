// What stored answers cannot show of layers: writes, randomness, large sizes and costs.
#include <runtime/storage.h>
#include <weft/weft.h>

#include <cmath>

#include "fusion/planning.h"
#include "gradients/helpers.h"

namespace weft::testing {
namespace {

std::int64_t bytes_of(const Tensor& x) { return x.numel() * size_of(x.dtype()); }

Tensor plain_attention_weights(const Tensor& q, const Tensor& k, const Tensor& bias) {
  const Tensor shared = k.repeat_interleave(q.size(1) / k.size(1), {.dim = 1});
  return (matmul(q, shared.transpose(2, 3)) / std::sqrt(q.size(3)) + bias).softmax(3);
}

/// The value, and the gradients of a loss on it.
Tensors with_gradients(const Tensor& value, const Tensors& inputs) {
  Tensors results = grad({value.sin().sum()}, inputs);
  results.push_back(value);
  return results;
}

}  // namespace

TEST_CASE("Training moves the running statistics, and inference reads them", "[layers]") {
  const Device device = GENERATE(Device::reference(), Device::cpu());
  const Tensor x = random_parameter({3, 2, 5}, device);
  const Tensor mean = ones({2}, {.dtype = DType::Float64, .device = device});
  const Tensor variance = mean * 2;
  const bool is_batch = GENERATE(true, false);
  const Tensor y = is_batch ? batch_norm(x, mean, variance, {.training = true, .momentum = 0.25})
                            : instance_norm(x, {.running_mean = mean, .running_var = variance, .momentum = 0.25});
  const Tensor observed = is_batch ? x.var({.dim = {0, 2}}) : x.var({.dim = 2}).mean({.dim = 0});
  check_close({mean, variance}, {0.75 + x.mean({.dim = {0, 2}}) / 4, 1.5 + observed / 4});
  CHECK(y.requires_grad());
  CHECK(!mean.requires_grad());

  const Doubles before = values(mean);
  const Tensor wanted = (x - mean.unsqueeze(1)) / (variance.unsqueeze(1) + 1e-5).sqrt();
  check_close(with_gradients(batch_norm(x, mean, variance), {x}), with_gradients(wanted, {x}));
  CHECK_THROWS_AS(batch_norm(x, mean, variance.repeat({2}), {.training = true}), Error);
  CHECK(values(mean) == before);
}

TEST_CASE("Running statistics that a graph's loop has left are written through their aliases", "[layers]") {
  const GraphFile graph = GraphFile::parse(R"({"weft": 1, "inputs": {"x": {"dtype": "float32", "shape": [2, 1]}},
    "nodes": [
      {"id": "mean", "op": "zeros", "args": [[1]]},
      {"op": "for", "var": "t", "range": [100], "body": [
        {"id": "mean", "op": "add", "args": ["%mean", 1]},
        {"id": "alias", "op": "view", "args": ["%mean", [1]]}]},
      {"id": "variance", "op": "ones", "args": [[1]]},
      {"op": "batch_norm", "args": ["%x", "%mean", "%variance"], "kwargs": {"training": true, "momentum": 0.5}}],
    "outputs": {"alias": "%alias"}})");
  CHECK(values(graph.run({{"x", tensor({{1.0}, {3.0}})}}, Device::cpu()).at("alias")) == Doubles{51});
}

TEST_CASE("A large mean does not swamp a small spread", "[layers]") {
  const Tensor steps = (arange(20000) % 2).to(DType::Float32).view({1, 1, 100, 200});
  CHECK((group_norm(steps + 65536, 1, {.eps = 0}) - (2 * steps - 1)).abs().max().item<double>() < 1e-5);
  CHECK(group_norm(steps * 0 + 1e7, 1).abs().max().item<double>() == 0);
}

TEST_CASE("max_norm shortens the rows that are looked up, in the table", "[layers]") {
  const Tensor table = parameter({{3, 4}, {6, 8}, {0.5, 0}});
  const Tensor rows = embedding(tensor({0, 2, 0}, {.device = table.device()}), table, {.max_norm = 1});
  CHECK((table - parameter({{0.6, 0.8}, {6, 8}, {0.5, 0}})).abs().max().item<double>() < 1e-7);
  CHECK(table.is_leaf());
  CHECK(values(grad({rows.sum()}, {table})[0]) == Doubles{2, 2, 0, 0, 1, 1});
}

TEST_CASE("SGD through embedding costs the rows that it reads", "[layers]") {
  constexpr std::int64_t kRows = 1 << 15;
  const Tensor table = randn({kRows, 16}).eval().requires_grad_();
  const Doubles padding_row = values(table[5]);
  const std::uint64_t before = runtime::Storage::bytes_made;
  for (int step = 0; step < 4; ++step) {
    const Tensor rows = tensor({{step, 5, 9}, {9, 3 * step, 5}});
    table.zero_grad();
    embedding(rows, table, {.padding_idx = 5}).sin().sum().backward();
    const NoGrad guard;
    table -= 0.1 * table.grad();
  }
  table.eval();
  CHECK(runtime::Storage::bytes_made - before < kRows);
  CHECK(values(table[5]) == padding_row);
}

TEST_CASE("Dropout keeps its share, and its gradient drops the same elements", "[layers]") {
  manual_seed(0);
  const Tensor x = ones({40000}, {.dtype = DType::Float64, .requires_grad = true});
  const Tensor y = dropout(x, {.p = 0.75});
  CHECK(((y == 0) | (y == 4)).all().item<bool>());
  CHECK(std::abs(y.mean().item<double>() - 1) < 0.04);
  CHECK(values(grad({y.sum()}, {x})[0]) == values(y));
  CHECK(values(dropout(x, {.p = 0.75})) != values(y));
}

TEST_CASE("Causal attention in blocks is the plain formula", "[layers]") {
  const std::int64_t keys = GENERATE(200, 700);
  const Tensor q = random_parameter({1, 2, 530, 3}, Device::cpu());
  const Tensor k = random_parameter({1, 1, keys, 3}, Device::cpu());
  const Tensor v = random_parameter({1, 1, keys, 2}, Device::cpu());
  const Tensor bias = full({530, keys}, -INFINITY).triu(1);
  const Tensor got = scaled_dot_product_attention(q, k, v, {.is_causal = true, .enable_gqa = true});
  check_close(with_gradients(got, {q, k, v}),
              with_gradients(matmul(plain_attention_weights(q, k, bias), v), {q, k, v}));
}

TEST_CASE("Attention drops the same weights in both passes", "[layers]") {
  manual_seed(0);
  const Tensor q = random_parameter({1, 4, 20, 3});
  const Tensor k = random_parameter({1, 2, 30, 3});
  const Tensor v = eye(30, {.dtype = q.dtype(), .device = q.device(), .requires_grad = true});
  const Tensor got =
      scaled_dot_product_attention(q, k, v.view({1, 1, 30, 30}), {.dropout_p = 0.25, .enable_gqa = true});
  const Tensor kept = (got != 0).to(q.dtype());
  CHECK(std::abs(kept.mean().item<double>() - 0.75) < 0.04);
  const Tensor wanted = matmul(plain_attention_weights(q, k, zeros_like(kept)) * kept / 0.75, v);
  check_close(with_gradients(got, {q, k, v}), with_gradients(wanted, {q, k, v}));
}

TEST_CASE("Layers that slide over planes are one kernel", "[layers]") {
  const Tensor x = given({4, 32, 96, 96});
  only_kernel({conv2d(x.silu(), given({32, 1, 3, 3}), {.padding = "same", .groups = 32}).relu()});
  only_kernel({max_pool2d(x.relu(), 3, {.stride = 2, .padding = 1})});
  only_kernel({avg_pool2d(x, {2, 3})});
  only_kernel({interpolate(x, {.scale_factor = {2, 4}})});
  only_kernel({pixel_shuffle(x, 2)});
}

TEST_CASE("A window of many taps reads a padded copy of its plane", "[layers]") {
  const Tensor y = conv2d(given({4, 32, 56, 56}), given({32, 1, 7, 7}), {.padding = 3, .groups = 32});
  CHECK(only_kernel({y}).nests.size() == 2);
}

TEST_CASE("The readers of a stored upsampling are not unrolled for its sake", "[layers]") {
  const Tensor large = interpolate(given({2, 64, 96, 96}), {.scale_factor = 2, .mode = "bilinear"});
  const Tensor y = conv2d(group_norm(large, 4).silu(), given({64, 1, 3, 3}), {.padding = 1, .groups = 64});
  const engine::KernelPlan plan = plan_of({y});
  CHECK_THAT(engine::describe_plan(plan), Catch::Contains("194 x 194"));
  CHECK(plan.workspace_bytes < 1.1 * static_cast<double>(bytes_of(large)));
}

TEST_CASE("Gradients store neither windows nor scores", "[layers]") {
  const auto workspace = [](const Tensor& y, const Tensors& inputs) {
    return plan_of(grad({y.square().sum()}, inputs)).workspace_bytes;
  };
  const Tensor x = given({8, 32, 64, 64}).requires_grad_();
  const Tensor w = given({32, 1, 5, 5}).requires_grad_();
  CHECK(workspace(conv2d(x, w, {.padding = 2, .groups = 32}), {x, w}) < 3 * bytes_of(x));
  CHECK(workspace(max_pool2d(x, 2), {x}) < bytes_of(x));
  const Tensors qkv{given({1, 8, 4096, 64}), given({1, 8, 4096, 64}), given({1, 8, 4096, 64})};
  for (const Tensor& input : qkv) input.requires_grad_();
  const Tensor attended = scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {.is_causal = GENERATE(false, true)});
  CHECK(workspace(attended, qkv) < bytes_of(given({8, 4096, 4096})) / 4);
}

}  // namespace weft::testing
