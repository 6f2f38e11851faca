// Lines of libtorch with `torch::` changed to `weft::`, each beside its meaning in Weft's own spelling.
#include <weft/weft.h>

#include <sstream>

#include "api/integer_checks.h"
#include "support/catch.h"

using weft::DType;
using weft::Shape;
using weft::Tensor;

namespace {

bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && a.device() == b.device() &&
         a.to_vector<double>() == b.to_vector<double>();
}

Tensor numbers() {
  return weft::tensor({{3, -1, 4, 1}, {-5, 9, 2, 6}, {5, 3, -5, 8}},
                      {.dtype = DType::Float64, .device = weft::Device::reference()});
}

}  // namespace

// clang-format off
TEST_CASE("libtorch's lines that make and describe tensors", "[libtorch]") {
  const Tensor x = numbers();
  const weft::CreateOptions as_x{.dtype = x.dtype(), .device = x.device()};
  CHECK(weft::randn({2, 3}).shape() == Shape{2, 3});
  CHECK(same(weft::zeros({2, 3}, x.options()), weft::zeros({2, 3}, as_x)));
  CHECK(weft::ones({2}, weft::kInt64).dtype() == DType::Int64);
  CHECK(weft::zeros(5).shape() == Shape{5});
  CHECK(weft::full({2}, 7, weft::TensorOptions().dtype(weft::kFloat16).device(weft::kCPU)).dtype() == DType::Float16);
  CHECK(same(weft::arange(0, 4, x.options().dtype(weft::kLong)), weft::tensor({0, 1, 2, 3}).to(x.device())));
  CHECK(weft::rand({2}, weft::dtype(weft::kDouble).requires_grad(true)).requires_grad());
  CHECK(weft::randn({2}, weft::requires_grad()).is_leaf());
  CHECK(same(weft::tensor({1, 2}, weft::kFloat), weft::tensor({1.0, 2.0})));
  CHECK(same(weft::tensor(std::vector<float>{1, 2}, x.options()), weft::tensor({1, 2}, as_x)));
  CHECK(same(weft::eye(2, x.options()), weft::eye(2, as_x)));
  CHECK(weft::linspace(0, 1, 3).to_vector<float>() == std::vector<float>{0, 0.5, 1});
  CHECK(same(weft::zeros_like(x, weft::kBool), x > 100));
  CHECK(same(x.new_full({3, 4}, 2), weft::full_like(x, 2)));
  CHECK(x.sizes()[1] == 4);
  CHECK(x.sizes().vec() == std::vector<std::int64_t>{3, 4});
  CHECK(x.size(-1) * x.dim() + x.numel() == 20);
  CHECK(x.t().stride(1) == 4);
  CHECK(x.scalar_type() == weft::kDouble);
  CHECK((x.defined() && !x.device().is_cuda()));
  CHECK((x.is_floating_point() && !x.is_cuda()));
  CHECK((std::ostringstream() << x.sizes()).str() == "[3, 4]");
  CHECK(x[1][1].item<float>() == 9);
  CHECK(x.to(weft::kFloat).dtype() == DType::Float32);
  CHECK(same(x.to(weft::kCPU, weft::kInt), x.to({.dtype = DType::Int32, .device = weft::Device::cpu()})));
  CHECK(same((x > 0).type_as(x), x.gt(0).to(DType::Float64)));
  CHECK(same(x.detach().cpu().contiguous(), x));
}

TEST_CASE("libtorch's lines that compute", "[libtorch]") {
  const Tensor x = numbers();
  CHECK(same(x.sum(1, true), x.sum(1).unsqueeze(1)));
  CHECK(x.sum({0, 1}).item<float>() == 30);
  CHECK(same((x > 0).sum(weft::kInt32), (x > 0).sum().to(DType::Int32)));
  CHECK(same(x.mean({0, 1}, /*keepdim=*/true), x.mean().view({1, 1})));
  CHECK(same(x.var(-1, false, true), x.var(-1, {.correction = 0, .keepdim = true})));
  CHECK(same(x.norm(1, -1, true), x.abs().sum(-1).unsqueeze(-1)));
  CHECK(std::get<0>(x.max(1)).to_vector<int>() == std::vector{4, 9, 8});
  CHECK(same(std::get<1>(weft::sort(x, 1, true)), x.sort(1, {.descending = true}).indices));
  { auto [low, at] = x.topk(1, 0, false); CHECK(same(low[0], x.amin(0))); CHECK(same(at[0], x.argmin(0))); }
  { Tensor top, at; std::tie(top, at) = weft::max(x, 1); CHECK(same(top, x.amax(1))); CHECK(same(at, x.argmax(1))); }
  CHECK(same(x.argmax(-1, true), x.argmax(-1).unsqueeze(-1)));
  CHECK(weft::softmax(x, -1).sum().item<float>() == 3);
  CHECK(same(x.cumsum(0, weft::kInt), x.cumsum(0).to(DType::Int32)));
  CHECK(same(x.clone().add_(x, -2), -x));
  CHECK(same(weft::div(x, 2, "floor"), x.floor_divide(2)));
  CHECK(same(weft::gelu(x, "tanh"), x.gelu({.approximate = "tanh"})));
  CHECK(same(x.clamp(0, 100), x.relu()));
  CHECK(same(x.clamp_min(0), x.relu()));
  CHECK(same(weft::where(x > 0, x, weft::zeros_like(x)), x.masked_fill(x < 0, 0)));
  CHECK(same(weft::linear(x, x, x[0].slice(0, 0, 3)), weft::matmul(x, x.transpose(-2, -1)) + x["0, :3"]));
  CHECK(same(weft::layer_norm(x, {4}, x[0], x[1], 0.5), x.layer_norm({4}, {.weight = x[0], .bias = x[1], .eps = 0.5})));
  CHECK(same(weft::pad(x, {1, 0}, "constant", 2), weft::cat({weft::full_like(x[":, :1"], 2), x}, 1)));
  CHECK(same(weft::diff(x, 1, 0), x["1:"] - x[":-1"]));
  CHECK(same(weft::stack(x.unbind(0), 1), x.permute({1, 0})));
  CHECK(same(x.view(-1), x.flatten()));
  CHECK(same(x.view({-1, 2}).reshape(x.shape()), x));
  CHECK(same(weft::triu(x, 1) + x.tril(), x));
  CHECK(same(weft::dropout(x, 0.5, /*training=*/false), x));
  CHECK(same(weft::conv2d(x.view({1, 1, 3, 4}), x.new_ones({1, 1, 1, 1}), {}, 2, 0)[0][0], x["::2, ::2"]));
  CHECK(same(weft::max_pool2d(x.unsqueeze(0), {1, 4}, {1, 1}).flatten(), x.amax(1)));
}

TEST_CASE("libtorch's lines that index and train", "[libtorch]") {
  const Tensor x = numbers();
  const Tensor w = numbers().requires_grad_();
  { using namespace weft::indexing; CHECK(same(x.index({Slice(), Slice(1, None, 2), None}), x[":, 1::2, None"])); }
  CHECK(same(x.index({"...", -1}), x[":, -1"]));
  CHECK(same(x.index({x > 5}), x[x > 5]));
  CHECK(same(x.clone().index_put_({x < 0}, 0), x.relu()));
  { const weft::NoGradGuard no_grad; CHECK(!(w * 2).requires_grad()); }
  CHECK(same(weft::autograd::grad({w.pow(2).sum()}, {w}, {}, true, true)[0], w * 2));
  { const Tensor loss = w.exp().sum(); loss.backward({}, true); loss.backward(); CHECK(same(w.grad(), x.exp() * 2)); }
}
// clang-format on

// A bool is no dim, and a number no bool or string.
WEFT_TAKES(kBool, x.sum(1, n));
WEFT_TAKES(kBool, x.topk(2, 1, n));
WEFT_TAKES(kIntegers, x.sum(n, true));
WEFT_TAKES(kIntegers, x.view(n));
WEFT_TAKES(kIntegers, weft::zeros(n));
WEFT_TAKES(kIntegers, weft::indexing::Slice(0, n));
WEFT_TAKES(kIntegers | kBool, x.index({n}));
WEFT_TAKES(kIntegers | kDouble, x.softplus(n));
WEFT_TAKES(0, x.pad({1, 1}, n));

// An assignment to these would be lost.
static_assert(!std::is_assignable_v<decltype(std::get<0>(Tensor().max(1))), Tensor>);
static_assert(!std::is_assignable_v<decltype(Tensor().index({0})), Tensor>);

TEST_CASE("Empty braces and an undefined tensor leave an argument out", "[libtorch]") {
  const Tensor x = numbers();
  CHECK(same(x.softplus({}), x.softplus()));
  CHECK(same(x.diff({}), x.diff()));
  CHECK(same(x.sum({}), x.sum()));
  CHECK(same(x.topk(2, 1, {}).values, x.topk(2).values));
  CHECK(same(x.argmax({}, true), x.argmax().view({1, 1})));
  CHECK(same(x.clamp({}, 0), -(-x).relu()));
  CHECK(same(x.clamp(weft::nullopt, 0), -(-x).relu()));
  CHECK(same(weft::linear(x, x, Tensor()), x.linear(x)));
  CHECK(same(weft::layer_norm(x, {4}, {}, {}), x.layer_norm({4})));
}

TEST_CASE("libtorch's other names", "[libtorch]") {
  using namespace weft::indexing;
  const Tensor x = numbers();
  CHECK(same(x.var(1, 2), x.var(1, {.correction = 2})));
  CHECK(same(weft::ones({3, 4}).to(x.options()), x.new_ones(x.sizes())));
  CHECK(same(x.new_zeros({2}, weft::kInt), x.new_empty({2}).toType(weft::kInt)));
  CHECK(same(x.mT().reshape_as(x), x.t().reshape({3, 4})));
  CHECK(same(weft::clamp_max(x, 2), x.clone().clamp_max_(2)));
  CHECK(x.nbytes() == 96);
  const std::tuple<Tensor, Tensor> both = x.min(0);
  CHECK(same(std::get<1>(both), x.argmin(0)));

  const Tensor y = x.clone();
  y.index({Slice(None, 1)}).fill_(0);
  y.index_put_({Slice(1), Ellipsis}, x[0]);
  CHECK(same(y, weft::stack({x[0] * 0, x[0], x[0]})));
  CHECK_THROWS_WITH(x.index({":"}), ContainsSubstring(R"(the only string among the items is "...")"));

  const Tensor uniform = weft::empty({4000}, weft::TensorOptions(weft::kBFloat16).device(x.device())).uniform_(2, 3);
  CHECK(uniform.min().item<float>() == 2);
  CHECK((uniform.max().item<float>() > 2.9 && uniform.max().item<float>() < 3));
  const Tensor normal = x.new_empty({4000}).normal_(10, 2);
  CHECK((normal.mean() - 10).abs().item<double>() < 0.3);
  CHECK((normal.std() - 2).abs().item<double>() < 0.3);
}
