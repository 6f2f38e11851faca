// What is recorded and what is refused: parameters, NoGrad, detach, views, writes and custom rules.
#include <runtime/variable.h>

#include <atomic>
#include <thread>

#include "helpers.h"

namespace weft::testing {

TEST_CASE("backward adds to the gradients of parameters", "[gradients]") {
  const Device device = GENERATE(Device::reference(), Device::cpu());
  const Tensor w = parameter({1, 2, 3}, device);
  const Tensor b = zeros({}, {.dtype = DType::Float64, .device = device}).requires_grad_();
  const Tensor y = w * w + b;
  CHECK((w.requires_grad() && w.is_leaf() && y.requires_grad() && !y.is_leaf() && !(y > 0).requires_grad()));
  CHECK(!w.grad().defined());

  y.sum().backward({.retain_graph = true});
  CHECK(values(w.grad()) == Doubles{2, 4, 6});
  CHECK(values(b.grad()) == Doubles{3});
  CHECK((!w.grad().requires_grad() && !y.grad().defined()));

  const Tensor kept = w.grad();
  y.backward(tensor({1, 0, 10}, {.device = device}));
  CHECK(values(kept) == Doubles{4, 4, 66});
  w.zero_grad();
  CHECK(!w.grad().defined());
  CHECK(values(b.grad()) == Doubles{14});
}

TEST_CASE("Every op that creates a tensor can make it a parameter", "[gradients]") {
  const CreateOptions on{.requires_grad = true};
  for (const Tensor& x : {zeros({2}, on), ones({2}, on), empty({2}, on), full({2}, 1.0, on), rand({2}, on),
                          randn({2}, on), eye(2, on), arange(2.0, on), linspace(0, 1, 2, on), ones_like(ones({2}), on),
                          tensor({1.0, 2.0}, on), tensor(std::vector{1.0F, 2.0F}, {2}, on)}) {
    CHECK((x.requires_grad() && x.is_leaf()));
  }
  CHECK(!zeros_like(ones({2}, on)).requires_grad());
}

TEST_CASE("Gradients get PyTorch's refusals", "[gradients]") {
  const Tensor w = parameter({1, 2, 3});
  const Tensor unused = parameter({4});
  CHECK_THROWS_WITH((w * 2).backward(), ContainsSubstring("only for real scalar outputs"));
  CHECK_THROWS_WITH(w.detach().sum().backward(), ContainsSubstring("does not require grad"));
  CHECK_THROWS_WITH((w * 2).backward(unused), ContainsSubstring("shape [3], but the gradient given for it"));
  CHECK_THROWS_WITH(w += 1, ContainsSubstring("add_: a leaf tensor that requires grad"));
  CHECK_THROWS_WITH(w[0] = 1, ContainsSubstring("a view of a leaf tensor"));
  CHECK_THROWS_WITH(arange(3).requires_grad_(), ContainsSubstring("int64"));
  CHECK_THROWS_WITH((w * 2).requires_grad_(false), ContainsSubstring("only a leaf"));
  CHECK_THROWS_WITH(grad({w.sum()}, {w.detach()}), ContainsSubstring("input 0 does not require grad"));
  CHECK_THROWS_WITH(grad({w.sum()}, {w}, {.grad_outputs = {w, w}}), ContainsSubstring("2 grad_outputs"));
  CHECK_THROWS_WITH(view_as_complex(w[":2"].view({1, 2})).repeat({3}).cumprod(0).real().sum().backward(),
                    ContainsSubstring("cumprod"));
  CHECK(values(w) == Doubles{1, 2, 3});
  CHECK(!w.grad().defined());

  const Tensor loss = (w * w).sum();
  CHECK_THROWS_WITH(grad({loss}, {w, unused}), ContainsSubstring("input 1 appears not to have been used"));
  CHECK(!grad({loss}, {w, unused}, {.retain_graph = true, .allow_unused = true})[1].defined());
  CHECK(values(grad({loss}, {unused, w}, {.materialize_grads = true})[0]) == Doubles{0});
  CHECK_THROWS_WITH(loss.backward(), ContainsSubstring("a second time"));
}

TEST_CASE("Work for which PyTorch saves nothing takes a second pass", "[gradients]") {
  const Tensor w = parameter({{1, 2}, {3, 4}});
  const Tensor loss = (w.tril() + 1).cumsum(1).mean();
  loss.backward();
  loss.backward();
  CHECK(values(w.grad()) == Doubles{1, 0, 1, 0.5});
}

TEST_CASE("What has no effect gets zeros, and does not count as unused", "[gradients]") {
  const Tensor w = parameter({1, 2});
  const Tensor whole = w.clone().fill_(3);
  const Tensor covered = w.clone();
  covered[":"] = 3;
  for (const Tensor& y : {whole, covered, w.floor(), w[":0"].exp(), cat({w.detach()["None"], w["None, :0"]}, 1)}) {
    CHECK(values(grad({y.sum()}, {w})[0]) == Doubles{0, 0});
  }
}

TEST_CASE("NoGrad holds for its thread and its scope", "[gradients]") {
  const Tensor w = parameter({1, 2});
  const Tensor y = w * 3;
  {
    const NoGrad guard;
    CHECK((!(w * 2).requires_grad() && !w.clone().requires_grad() && !w[0].requires_grad() && w.requires_grad()));
    bool records = false;
    std::thread([&] { records = (w * 2).requires_grad(); }).join();
    CHECK(records);
    w -= 1;
    w[0] = 5;
    y *= 100;
  }
  CHECK((is_grad_enabled() && w.is_leaf()));
  CHECK(values(w) == Doubles{5, 1});
  CHECK(values(grad({y.sum()}, {w})[0]) == Doubles{3, 3});
}

TEST_CASE("A write that a history would miss is refused", "[gradients]") {
  const Tensor w = parameter({1, 2});
  const Tensor y = w * 2;
  Tensors views;
  {
    const NoGrad guard;
    views = {w[":1"], y[":1"]};
  }
  for (const Tensor& view : views) CHECK_THROWS_WITH(view[0].mul_(3), ContainsSubstring("created under NoGrad"));
  CHECK_THROWS_WITH(cat({y, y}, {.out = w}), ContainsSubstring("cannot be resized"));
  CHECK(values(y) == Doubles{2, 4});
}

TEST_CASE("A fault in a training step waits until its results are read", "[gradients]") {
  const Tensor w = parameter({1, 2}, Device::cpu());
  w[tensor({0, 5})].sum().backward();
  w.detach().sub_(w.grad());
  CHECK(values(ones({2}) + 1) == Doubles{2, 2});
  CHECK_THROWS_WITH(w.eval(), ContainsSubstring("index 5"));
}

TEST_CASE("A detached alias shares the elements and not the history", "[gradients]") {
  const Tensor w = parameter({1, 2});
  w.detach().mul_(2);
  w.detach()[1] = 3;
  CHECK(values(w) == Doubles{2, 3});
  CHECK(values(grad({(w * w.detach()).sum()}, {w})[0]) == Doubles{2, 3});

  const Tensor v = parameter({10, 20});
  const Tensor y = w * 2;
  const Tensor apart = y.detach();
  apart[0] *= v[1];
  CHECK(values(y) == Doubles{80, 6});
  CHECK(values(grad({apart.sum()}, {v})[0]) == Doubles{0, 4});
  CHECK(!grad({y.sum()}, {v}, {.allow_unused = true})[0].defined());

  const Tensor row = arange(6.0).view({2, 3})[1].detach().requires_grad_();
  (row["1:"] * row[":2"]).sum().backward();
  CHECK(values(row.grad()) == Doubles{4, 8, 4});
}

TEST_CASE("A parameter can be frozen, and thawed", "[gradients]") {
  const Tensor w = parameter({1, 2});
  const Tensor v = parameter({3, 4});
  const Tensor before = (w * v).sum();
  w.requires_grad_(false);
  w += 1;
  before.backward();
  CHECK(!w.grad().defined());
  CHECK(values(v.grad()) == Doubles{1, 2});
  (w.requires_grad_() * v).sum().backward();
  CHECK(values(w.grad()) == Doubles{3, 4});
}

TEST_CASE("Each tensor on the way has a gradient of its own", "[gradients]") {
  const Tensor w = parameter({1, 2, 3});
  const Tensor copy = w.clone();
  const Tensor part = w["1:"];
  const Tensor loss = (copy * 10 + w).sum() + part[1] * 100 + w["1:"].sum() * 1000;
  const Tensors gradients = grad({loss}, {copy, part, w, copy, loss});
  CHECK(values(gradients[0]) == Doubles{10, 10, 10});
  CHECK(values(gradients[1]) == Doubles{0, 100});
  CHECK(values(gradients[2]) == Doubles{11, 1011, 1111});
  CHECK(values(gradients[3]) == values(gradients[0]));
  CHECK(values(gradients[4]) == Doubles{1});
}

TEST_CASE("A write gives its history to the aliases, and spoils no earlier gradient", "[gradients]") {
  const Tensor w = parameter({2, 3});
  const Tensor out = ones({2, 2}, {.dtype = DType::Float64, .device = w.device()});
  const Tensor column = out[":, 1"];
  out[0] = w;
  const Tensor squares = out * out;
  out.view({4})[tensor({3}, {.device = w.device()})] = w[":1"] * 5;
  out[out > 9] *= 2;
  CHECK(values(grad({column.sum()}, {w}, {.retain_graph = true})[0]) == Doubles{10, 1});
  w.detach().fill_(0);
  CHECK(values(grad({squares.sum()}, {w})[0]) == Doubles{4, 6});
}

TEST_CASE("Gradients survive evaluation and printing, with the same bits", "[gradients]") {
  const Tensor w = random_parameter({5, 9}, Device::cpu());
  const auto gradient = [&](bool looks) {
    const Tensor hidden = matmul(w, w.t()).tanh();
    if (looks) CHECK(!to_string(hidden).empty());
    const Tensor loss = hidden[hidden > 0].cumsum(0).exp().mean();
    if (looks) loss.eval();
    return values(grad({loss}, {w})[0]);
  };
  CHECK(gradient(true) == gradient(false));
}

TEST_CASE("A selection by a mask keeps the mode of the line that made it", "[gradients]") {
  const Tensor w = parameter({1, -2, 3});
  const Ref picked = w[w > 0];
  {
    const NoGrad guard;
    CHECK(picked.numel() == 2);
  }
  CHECK(values(grad({picked.sum()}, {w})[0]) == Doubles{1, 0, 1});
}

TEST_CASE("Gradients go back through copies between devices", "[gradients]") {
  const Tensor w = parameter({1, 2}, Device::cpu());
  const Tensor scale = parameter(3, Device::cpu());
  const Tensor there = w.to(Device::reference());
  const Tensors gradients = grad({(there * there * scale).sum()}, {w, scale}, {.create_graph = true});
  CHECK(gradients[0].device() == Device::cpu());
  CHECK(values(gradients[0]) == Doubles{6, 12});
  CHECK(values(gradients[1]) == Doubles{5});
  CHECK(values(grad({gradients[0].sum()}, {scale})[0]) == Doubles{6});
}

TEST_CASE("Gradients have gradients", "[gradients]") {
  const Tensor w = parameter({2, 3});
  (w * w * w).sum().backward({.create_graph = true});
  const Tensor second = grad({w.grad().sum()}, {w}, {.create_graph = true})[0];
  CHECK(values(second) == Doubles{12, 18});
  CHECK(values(grad({second.sum()}, {w})[0]) == Doubles{6, 6});
}

TEST_CASE("A function can have its own rule", "[gradients]") {
  const Tensor w = parameter({0.25, 1.75});
  const Tensor scale = parameter(2);
  const auto forward = [](const Tensor& x, const Tensor& k) {
    CHECK(!x.requires_grad());
    return Tensors{x.round_() * k, x.argmax(), x + 1};
  };
  const auto rule = [](const RuleArguments& at) {
    CHECK(values(at.grad_outputs[2]) == Doubles{0, 0});
    return Tensors{at.grad_outputs[0] * at.inputs[0] * at.outputs[0], at.grad_outputs[0]};
  };
  const Tensors outputs = custom_gradient(forward, rule, {w, scale});
  CHECK(values(w) == Doubles{0.25, 1.75});
  CHECK((outputs[0].requires_grad() && !outputs[1].requires_grad()));
  const Tensors first = grad({outputs[0].sum()}, {w, scale}, {.create_graph = true});
  CHECK(values(first[0]) == Doubles{0, 7});
  CHECK(values(first[1]) == Doubles{2});
  CHECK(values(grad({first[0].sum()}, {w})[0]) == Doubles{0, 4 + 1.75 * 7});

  const auto flat = [](const Tensor& x) { return x.t().view({4}); };
  CHECK(custom_gradient(flat, rule, {ones({2, 2}).t()})[0].numel() == 4);

  const auto with = [&](const Tensors& given) {
    return custom_gradient([](const Tensor& x) { return x * 2; }, [=](const RuleArguments&) { return given; }, {w})[0];
  };
  CHECK(values(grad({with({Tensor()}).sum()}, {w})[0]) == Doubles{0, 0});
  CHECK_THROWS_WITH(with({}).sum().backward(), ContainsSubstring("gave 0 gradients"));
  CHECK_THROWS_WITH(with({ones({3})}).sum().backward(), ContainsSubstring("shape [3] for input 0"));
}

TEST_CASE("Threads may share parameters", "[gradients]") {
  const Tensor w = parameter({1, 2}, Device::cpu());
  const Tensor shared = w[":"] + 1;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int step = 0; step < 50; ++step) (shared * w).sum().eval().backward();
    });
  }
  threads.clear();
  CHECK(values(w.grad()) == Doubles{600, 1000});
}

TEST_CASE("Of two threads that free one history, each gets its gradient or a refusal", "[gradients]") {
  for (int round = 0; round < 100; ++round) {
    const Tensor w = parameter({1, 2});
    Tensor trunk = w;
    for (int layer = 0; layer < 100; ++layer) trunk = (trunk * w).relu();
    std::atomic<int> passed = 0;
    std::atomic<int> refused = 0;
    const auto head = [&] {
      try {
        trunk.sum().backward();
        ++passed;
      } catch (const Error&) {
        ++refused;
      }
    };
    {
      const std::jthread other(head);
      head();
    }
    REQUIRE((passed >= 1 && passed + refused == 2));
  }
}

TEST_CASE("A long history needs no stack", "[gradients]") {
  const Tensor w = parameter({1, 2}, Device::cpu());
  const runtime::KeepPending whole;
  Tensor x = w;
  for (int step = 0; step < 100'000; ++step) x = -x;
  CHECK(grad({x.sum()}, {w})[0].defined());
}

}  // namespace weft::testing
