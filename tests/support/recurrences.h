// Recurrences, as plain loops over slices.
#pragma once

#include <weft/weft.h>

#include <functional>
#include <string>

namespace weft::testing {

using Tensors = std::vector<Tensor>;

inline Tensor running_product(const Tensor& x) {
  Tensor out = zeros_like(x);
  out[":, 0"] = x[":, 0"];
  for (std::int64_t t = 1; t < x.size(1); ++t) out(":, {}", t) = out(":, {}", t - 1).clone() * x(":, {}", t);
  return out;
}

inline Tensor biquad(const Tensor& signal, const Tensor& c) {
  const Tensor x = pad(signal, {2, 0});
  Tensors y(2, zeros_like(x[":, 0"]));
  for (std::int64_t t = 2; t < x.size(1); ++t) {
    y.push_back(c[0] * x(":, {}", t) + c[1] * x(":, {}", t - 1) + c[2] * x(":, {}", t - 2) - c[3] * y.end()[-1] -
                c[4] * y.end()[-2]);
  }
  return stack(Tensors(y.begin() + 2, y.end()), 1);
}

inline Tensor spiking_neurons(const Tensor& current) {
  Tensor voltage = zeros_like(current[0]);
  Tensors spikes;
  for (const Tensor& drive : current.unbind(0)) {
    voltage = 0.875 * voltage + drive;
    const Tensor fired = voltage > 1;
    voltage = voltage.masked_fill(fired, 0.0);
    spikes.push_back(fired.to(DType::Float32));
  }
  return stack(spikes);
}

inline Tensor rwkv_wkv(const Tensor& key, const Tensor& value, const Tensor& decay, const Tensor& bonus) {
  Tensor top = zeros_like(key[":, 0"]);
  Tensor bottom = top;
  Tensor peak = top - 1e30;
  Tensor out = zeros_like(value);
  for (std::int64_t t = 0; t < key.size(1); ++t) {
    const Tensor k = key(":, {}", t);
    const Tensor v = value(":, {}", t);
    Tensor high = maximum(peak, bonus + k);
    Tensor before = exp(peak - high);
    Tensor now = exp(bonus + k - high);
    out(":, {}", t) = (before * top + now * v) / (before * bottom + now);
    high = maximum(peak + decay, k);
    before = exp(peak + decay - high);
    now = exp(k - high);
    top = before * top + now * v;
    bottom = before * bottom + now;
    peak = high;
  }
  return out;
}

inline Tensor crf_partition(const Tensor& emission, const Tensor& transition) {
  Tensor alpha = emission[0];
  for (std::int64_t t = 1; t < emission.size(0); ++t) {
    alpha = (alpha[":, :, None"] + transition).logsumexp(1) + emission[t];
  }
  return alpha.logsumexp(1);
}

inline Tensor heston_call(const Tensor& noise) {
  Tensor log_price = zeros_like(noise["0, 0"]);
  Tensor variance = full_like(log_price, 0.04);
  for (std::int64_t t = 0; t < noise.size(0); ++t) {
    const Tensor z = noise[t];
    const Tensor shock = sqrt(abs(variance) / 252);
    log_price = log_price - variance / 504 + shock * z[0];
    variance = variance + (0.04 - variance) / 126 + 0.1 * shock * (0.6 * z[1] - 0.8 * z[0]);
  }
  return (log_price.exp() - 1).relu().mean();
}

inline Tensor heated_rods(const Tensor& start, const Tensor& source) {
  Tensor u = start.clone();
  for (std::int64_t t = 0; t < source.size(0); ++t) {
    u[":, 1:-1"] += 0.25 * u.diff({.n = 2, .dim = 1});
    u[":, 0"] = source[t];
  }
  return u;
}

inline Tensor gru(const Tensor& gates, const Tensor& weight) {
  const std::int64_t n = weight.size(0);
  Tensor h = zeros({gates.size(1), n}, {.device = gates.device()});
  Tensor out = h["None"];
  for (std::int64_t t = 0; t < gates.size(0); ++t) {
    const Tensor x = gates[t];
    const Tensor g = h.matmul(weight);
    const Tensor reset = sigmoid(x(":, :{}", n) + g(":, :{}", n));
    const Tensor keep = sigmoid(x(":, {}:{}", n, 2 * n) + g(":, {}:{}", n, 2 * n));
    h = keep * h + (1 - keep) * tanh(x(":, {}:", 2 * n) + reset * g(":, {}:", 2 * n));
    out = cat({out, h["None"]});
  }
  return out["1:"];
}

struct Recurrence {
  std::string name;
  std::function<Tensor(const Tensors&)> function;
  /// Evaluated, at the size of real work.
  std::function<Tensors()> inputs;
};

inline std::vector<Recurrence> recurrences() {
  const auto evaluated = [](Tensors inputs) {
    eval(inputs);
    return inputs;
  };
  return {
      {"running_product", [](const Tensors& x) { return running_product(x[0]); },
       [=] { return evaluated({1 + 0.01 * randn({4096, 512})}); }},
      {"biquad", [](const Tensors& x) { return biquad(x[0], x[1]); },
       [=] { return evaluated({randn({32, 4000}), tensor({0.2, 0.4, 0.2, -0.6, 0.3})}); }},
      {"spiking_neurons", [](const Tensors& x) { return spiking_neurons(x[0]); },
       [=] { return evaluated({0.3 * rand({400, 64, 256})}); }},
      {"rwkv_wkv", [](const Tensors& x) { return rwkv_wkv(x[0], x[1], x[2], x[3]); },
       [=] { return evaluated({randn({4, 512, 768}), randn({4, 512, 768}), -rand({768}), randn({768})}); }},
      {"crf_partition", [](const Tensors& x) { return crf_partition(x[0], x[1]); },
       [=] { return evaluated({randn({256, 64, 17}), randn({17, 17})}); }},
      {"heston_call", [](const Tensors& x) { return heston_call(x[0]); },
       [=] { return evaluated({randn({252, 2, 20'000})}); }},
      {"heated_rods", [](const Tensors& x) { return heated_rods(x[0], x[1]); },
       [=] { return evaluated({randn({32, 1024}), randn({1000, 32})}); }},
      {"gru", [](const Tensors& x) { return gru(x[0], x[1]); },
       [=] { return evaluated({randn({400, 8, 192}), randn({64, 192}) / 8}); }},
  };
}

}  // namespace weft::testing
