// Data in and out, call forms, printing and messages.
#include <frontend/index.h>
#include <frontend/tensor_access.h>
#include <runtime/evaluate.h>

#include <cmath>
#include <complex>

#include "helpers.h"

using weft::to_string;
using weft::frontend::Expression;
using weft::frontend::List;
using weft::frontend::Value;

TEST_CASE("scatter_add in half precision rounds once") {
  const weft::CreateOptions half{.dtype = GENERATE(DType::Float16, DType::BFloat16)};
  const Tensor index = weft::zeros({4096}, {.dtype = DType::Int64});
  CHECK(weft::zeros({1}, half).scatter_add(0, index, weft::ones({4096}, half)).item<float>() == 4096);
}

TEST_CASE("A sum of one term starts from zero too") {
  const Tensor negative_zero = -weft::zeros({1, 1}, {.dtype = GENERATE(DType::Float16, DType::Float32)});
  CHECK_FALSE(std::signbit(negative_zero.sum(1).item<double>()));
  CHECK_FALSE(std::signbit(negative_zero.mean(1).item<double>()));
}

TEST_CASE("Literals take Python's dtypes, and vectors their own") {
  CHECK(weft::tensor({1, 2}).dtype() == DType::Int64);
  CHECK(weft::tensor({1, 2.5}).dtype() == DType::Float32);
  CHECK(weft::tensor({{true}, {false}}).shape() == Shape{2, 1});
  CHECK(weft::tensor(3).shape().empty());
  CHECK(weft::tensor(std::vector<double>{1}).dtype() == DType::Float64);
  CHECK(weft::tensor(std::vector<bool>{true, false}).to_vector<bool>() == std::vector<bool>{true, false});
  CHECK(weft::tensor(std::vector<std::int16_t>{-3}, {}).item<double>() == -3);
}

TEST_CASE("A tensor owns its data, and takes over a vector that is moved in") {
  std::vector<float> kept{1, 2};
  const Tensor copy = weft::tensor(kept);
  kept[0] = 9;
  CHECK(copy.to_vector<float>() == std::vector<float>{1, 2});

  const void* address = kept.data();
  const Tensor moved = weft::tensor(std::move(kept), {2, 1});
  CHECK(weft::runtime::data_of(weft::frontend::node_of(moved))->storage->address() == address);
}

TEST_CASE("A dim may come by position or by name") {
  const Tensor x = ramp({2, 3});
  CHECK(ints(x.sum(1)) == Ints{3, 12});
  CHECK(x.sum({0, 1}).item<int>() == 15);
  CHECK(x.sum(0, {.keepdim = true}).shape() == Shape{1, 3});
  CHECK(weft::amax(x, {.dim = {0, 1}, .keepdim = true}).shape() == Shape{1, 1});
  CHECK(ints(weft::cumsum(x, {.dim = 0})) == Ints{0, 1, 2, 3, 5, 7});
  const auto [values, indices] = (-x).max(1);
  CHECK(ints(values) == Ints{0, -3});
  CHECK(ints(indices) == Ints{0, 0});
  CHECK(ints(weft::cat(x.unbind(1))) == Ints{0, 3, 1, 4, 2, 5});
}

TEST_CASE("Operators take a number on either side") {
  const Tensor x = literal({1, 2, 4});
  CHECK(ints(10 - x * 2) == Ints{8, 6, 2});
  CHECK((1 / x).to_vector<double>() == std::vector<double>{1, 0.5, 0.25});
  CHECK(ints(-x % 3) == Ints{2, 1, 2});
  CHECK(ints((1 << x) | (x >> 1)) == Ints{2, 5, 18});
  CHECK(ints((2 <= x) & ~(x == 4)) == Ints{0, 1, 0});
  CHECK((x * std::complex(0.0, 1.0))[2].item<std::complex<float>>() == std::complex<float>(0, 4));
}

TEST_CASE("Devices mix only through to() and CPU tensors of rank 0") {
  const Tensor x = ramp({2});
  CHECK_THROWS_WITH(x + weft::ones({2}), ContainsSubstring("are on reference and cpu"));
  CHECK(ints(x + weft::tensor(5)) == Ints{5, 6});
  CHECK((x.to(weft::Device::cpu()) + weft::ones({2})).device() == weft::Device::cpu());
}

TEST_CASE("Random numbers follow their seed and their distribution") {
  const weft::CreateOptions options{.device = weft::Device::reference()};
  weft::manual_seed(7);
  const Tensor uniform = weft::rand({20000}, options);
  const Tensor normal = weft::randn({20000}, options);
  weft::manual_seed(7);
  CHECK((weft::rand({20000}) == uniform.to(weft::Device::cpu())).all().item<bool>());
  CHECK((weft::rand({20000}, options) == uniform).sum().item<int>() < 3);
  CHECK(((uniform >= 0) & (uniform < 1)).all().item<bool>());
  // Each bound is five standard errors.
  CHECK(std::abs(uniform.mean().item<double>() - 0.5) < 0.0102);
  CHECK(std::abs(normal.mean().item<double>()) < 0.0354);
  CHECK(std::abs(normal.std().item<double>() - 1) < 0.025);
  CHECK(std::abs((normal["1:"] * normal[":-1"]).mean().item<double>()) < 0.0354);
}

TEST_CASE("Tensors print as PyTorch's do") {
  CHECK(to_string(literal(50.0)) == "tensor(50.)");
  CHECK(to_string(literal({1, 1, -10})) == "tensor([  1,   1, -10])");
  CHECK(to_string(literal({true, false})) == "tensor([ True, False])");
  CHECK(to_string(literal({{0.5, -1}, {NAN, 2}})) == "tensor([[ 0.5000, -1.0000],\n        [    nan,  2.0000]])");
  CHECK(to_string(literal({1e-5, 1.0}).to(DType::Float64)) == "tensor([1.0000e-05, 1.0000e+00], dtype=torch.float64)");
  CHECK(to_string(literal({std::complex(1.0, -0.5)})) == "tensor([1.-0.5000j])");
  CHECK(to_string(ramp({0, 2})) == "tensor([], size=(0, 2), dtype=torch.int64)");
  CHECK(to_string(ramp({2, 1, 1})) == "tensor([[[0]],\n\n        [[1]]])");
  CHECK(to_string(ramp({2000})) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
  CHECK(to_string(ramp({2000, 1})) ==
        "tensor([[   0],\n        [   1],\n        [   2],\n        ...,\n        [1997],\n        [1998],\n        "
        "[1999]])");
  CHECK(to_string(ramp({20})) ==
        "tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,\n        18, 19])");
}

TEST_CASE("A message names the op, the rule and the values") {
  const Tensor x = ramp({2, 3});
  CHECK_THROWS_WITH(weft::cat({x, x[":1"]}, 1), "cat: tensor 1 has shape [1, 3], but dim 0 must be 2, as in tensor 0");
  CHECK_THROWS_WITH(x + x.t(), ContainsSubstring("add: shapes [2, 3] and [3, 2] do not broadcast"));
  CHECK_THROWS_WITH(x.sum(2), "sum: dim 2 is out of range, which is -2 to 1");
  CHECK_THROWS_WITH(x["0, 3"], "index: index 3 is out of range for dim 1 of size 3");
  CHECK_THROWS_WITH(x /= 2, "div_: the result is float32, which a target of int64 cannot hold");
  CHECK_THROWS_WITH(x.softmax(0), "softmax: the dtype must be floating-point, but is int64");
  CHECK_THROWS_WITH(x.t().view({6}), ContainsSubstring("strides [1, 3] has no view of shape [6]"));
  CHECK_THROWS_WITH(x.item<int>(), "item: the tensor must have one element, but has shape [2, 3]");
  CHECK_THROWS_WITH(literal(300).item<std::int8_t>(), "item: the value 300 does not fit int8");
  CHECK_THROWS_WITH(weft::tensor(std::vector<int>{1, 2}, {3}), "tensor: shape [3] needs 3 elements, but there are 2");
  CHECK_THROWS_WITH(Tensor() + 1, ContainsSubstring("undefined"));
  CHECK_THROWS_WITH(x[weft::runtime_index("0, 1:2:3:4")], ContainsSubstring("column 9"));
  CHECK_THROWS_WITH(x[weft::runtime_index("{}")], ContainsSubstring("each {} needs exactly one argument"));
}

TEST_CASE("A call by name explains what does not fit") {
  const auto call = [](std::string_view op, const List& arguments, const weft::frontend::Keywords& keywords = {}) {
    return weft::frontend::call_op(op, arguments, keywords, weft::Device::reference());
  };
  const Value x = ramp({2, 3});
  const Value one = std::int64_t{1};
  CHECK(std::get<Tensor>(call("sum", {}, {{"input", x}, {"axis", 1.0}})).shape() == Shape{2});
  CHECK(std::get<Tensor>(call("view", {x, one, std::int64_t{6}})).shape() == Shape{1, 6});
  CHECK_THROWS_WITH(call("cumsun", {x}), ContainsSubstring("did you mean 'cumsum'"));
  CHECK_THROWS_WITH(call("sum", {x}, {{"keepdin", true}}), ContainsSubstring("did you mean 'keepdim'"));
  CHECK_THROWS_WITH(call("exp", {x}, {{"out", x}}), ContainsSubstring("'out' is not supported"));
  CHECK_THROWS_WITH(call("cumsum", {x}), "cumsum: the argument 'dim' is missing");
  CHECK_THROWS_WITH(call("cumsum", {x, one}, {{"dim", one}}), "cumsum: 'dim' is given twice");
  CHECK_THROWS_WITH(call("cumsum", {x, 0.5}), "cumsum: 'dim' must be of type int, but is the float 0.5");
}

TEST_CASE("Integer expressions follow Python, and refuse what does not fit") {
  const auto value = [](const std::string& text) {
    return std::get<std::int64_t>(Expression(text).evaluate([](std::string_view) { return Value(std::int64_t{7}); }));
  };
  CHECK(value("%n + 2 * (1 - %n)") == -5);
  CHECK(value("-%n // 2") == -4);
  CHECK(value("%n // -1 - --1") == -8);
  CHECK_THROWS_WITH(value("%n // 0"), ContainsSubstring("division by zero"));
  CHECK_THROWS_WITH(value("-9223372036854775808 // -1"), ContainsSubstring("does not fit 64 bits"));
  CHECK_THROWS_WITH(value("1:2"), ContainsSubstring("expected a value"));
  CHECK_THROWS_WITH(value("%n / 2"), ContainsSubstring("column 4"));
  CHECK_THROWS_WITH(value(std::string(100000, '(')), ContainsSubstring("nest more than 64"));
}
