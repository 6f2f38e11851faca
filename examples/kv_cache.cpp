// Generates tokens one at a time, with a cache of keys and values that grows by cat. Sizes are arguments of the
// kernels, so the longer cache of each step needs no new compilation.
#include <cmath>

#include "example.h"

using weft::Tensor;

namespace {

constexpr std::int64_t kWords = 100;
constexpr std::int64_t kWidth = 64;
constexpr std::int64_t kSteps = 200;

/// One layer of attention, with random weights.
struct Model {
  Tensor embedding = weft::randn({kWords, kWidth}).eval();
  Tensor to_qkv = (weft::randn({3 * kWidth, kWidth}) / std::sqrt(kWidth)).eval();
  Tensor to_logits = (weft::randn({kWords, kWidth}) / std::sqrt(kWidth)).eval();
};

struct Cache {
  Tensor keys = weft::zeros({0, kWidth});
  Tensor values = weft::zeros({0, kWidth});
};

Tensor next_logits(const Model& model, const Tensor& token, Cache& cache) {
  const Tensor x = model.embedding[token];
  const auto qkv = x.linear(model.to_qkv).chunk(3, -1);
  cache.keys = weft::cat({cache.keys, qkv[1]});
  cache.values = weft::cat({cache.values, qkv[2]});
  const Tensor weights = (qkv[0].matmul(cache.keys.t()) / std::sqrt(kWidth)).softmax(-1);
  return (x + weights.matmul(cache.values)).linear(model.to_logits);
}

}  // namespace

int main() {
  const Model model;
  Cache cache;
  Tensor tokens = weft::tensor({0});
  Tensor all_logits = weft::zeros({0, kWords});
  std::int64_t compiled_halfway = 0;
  for (std::int64_t step = 0; step < kSteps; ++step) {
    const Tensor logits = next_logits(model, tokens["-1:"], cache);
    const Tensor drawn = (logits.softmax(-1).cumsum(-1)[":, :-1"] < weft::rand({1})).sum(-1);
    tokens = weft::cat({tokens, drawn});
    all_logits = weft::cat({all_logits, logits});
    // Evaluating the state together shares the step's work, and keeps the pending graph one step long.
    weft::eval({tokens, all_logits, cache.keys, cache.values});
    if (step == kSteps / 2) compiled_halfway = weft::stats().compiled;
  }
  example::check(weft::stats().compiled == compiled_halfway, "the second half of the loop compiles nothing");
  std::cout << tokens[":16"] << '\n';

  const weft::NamedTensors inputs = {{"tokens", tokens[":-1"]},
                                     {"embedding", model.embedding},
                                     {"to_qkv", model.to_qkv},
                                     {"to_logits", model.to_logits}};
  example::check(example::close(all_logits, example::run_graph("causal_attention.json", inputs).at("logits"), 1e-4),
                 "causal_attention.json, which sees all tokens at once and has no cache, gives the same logits");
}
