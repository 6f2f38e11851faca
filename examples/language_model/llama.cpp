#include "llama.h"

#include <stdexcept>

using weft::Tensor;

namespace {

/// Rotary position embedding: turns each pair of a head's two halves by its angle.
Tensor rotate(const Tensor& x, const Tensor& angles) {
  const auto halves = x.chunk(2, -1);
  return x * angles.cos().type_as(x) + weft::cat({-halves[1], halves[0]}, -1) * angles.sin().type_as(x);
}

}  // namespace

Llama::Llama(const std::string& folder, weft::DType dtype) : config(read_config(folder)) {
  weft::NamedTensors weights = weft::load_safetensors(folder);
  const auto take = [&](const std::string& module) {
    const auto entry = weights.extract(module + ".weight");
    if (entry.empty()) throw std::runtime_error(folder + " has no weight for " + module);
    return entry.mapped().to(dtype).eval();
  };
  embed_tokens_ = take("model.embed_tokens");
  for (std::int64_t i = 0; i < config.layers; ++i) {
    const auto part = [&](const char* name) { return take("model.layers." + std::to_string(i) + '.' + name); };
    layers_.push_back({part("input_layernorm"), part("self_attn.q_proj"), part("self_attn.k_proj"),
                       part("self_attn.v_proj"), part("self_attn.o_proj"), part("post_attention_layernorm"),
                       part("mlp.gate_proj"), part("mlp.up_proj"), part("mlp.down_proj")});
  }
  norm_ = take("model.norm");
  lm_head_ = config.ties_embeddings ? embed_tokens_ : take("lm_head");
  const Tensor frequencies = 1 / weft::pow(config.rope_theta, weft::arange(0, config.head_size, 2) / config.head_size);
  frequencies_ = weft::cat({frequencies, frequencies}).eval();
}

Tensor Llama::norm(const Tensor& x, const Tensor& weight) const {
  return weight * weft::rms_norm(x, {x.size(-1)}, {.eps = config.norm_epsilon});
}

Tensor Llama::attention(const Layer& layer, const Tensor& x, const Tensor& angles, LayerCache& cache) const {
  const std::int64_t length = x.size(0);
  const auto heads = [&](const Tensor& weight) -> Tensor {
    return weft::linear(x, weight).view({length, -1, config.head_size}).transpose(0, 1);
  };
  const Tensor queries = rotate(heads(layer.q_proj), angles);
  const Tensor keys = rotate(heads(layer.k_proj), angles);
  const Tensor values = heads(layer.v_proj);
  cache.keys = cache.keys.defined() ? weft::cat({cache.keys, keys}, 1) : keys;
  cache.values = cache.values.defined() ? weft::cat({cache.values, values}, 1) : values;

  const std::int64_t total = cache.keys.size(1);
  weft::AttentionOptions options{.enable_gqa = true};
  if (length > 1) options.attn_mask = weft::ones({length, total}, weft::kBool).tril(total - length);
  const Tensor mixed = weft::scaled_dot_product_attention(queries, cache.keys, cache.values, options);
  return weft::linear(mixed.transpose(0, 1).reshape({length, -1}), layer.o_proj);
}

Tensor Llama::forward(const Tensor& tokens, Cache& cache) const {
  const std::int64_t start = cache.empty() ? 0 : cache[0].keys.size(1);
  const std::int64_t end = start + tokens.size(0);
  if (end > config.max_positions) {
    throw std::runtime_error("the model takes at most " + std::to_string(config.max_positions) + " tokens");
  }
  cache.resize(layers_.size());
  const Tensor angles = weft::arange(start, end).unsqueeze(1) * frequencies_;

  Tensor x = weft::embedding(tokens, embed_tokens_);
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    x = x + attention(layer, norm(x, layer.input_layernorm), angles, cache[i]);
    const Tensor h = norm(x, layer.post_attention_layernorm);
    x = x +
        weft::linear(weft::silu(weft::linear(h, layer.gate_proj)) * weft::linear(h, layer.up_proj), layer.down_proj);
  }
  return weft::linear(norm(x[-1], norm_), lm_head_);
}

Token Llama::next_token(const std::vector<Token>& tokens, Cache& cache) const {
  return forward(weft::tensor(tokens), cache).argmax().item<Token>();
}
