// The architecture of Llama and SmolLM2, for one sequence at a time.
#pragma once

#include <weft/weft.h>

#include "checkpoint.h"

/// One layer's keys and values so far, each [heads, positions, head size].
struct LayerCache {
  weft::Tensor keys;
  weft::Tensor values;
};
using Cache = std::vector<LayerCache>;

class Llama {
 public:
  Llama(const std::string& folder, weft::DType dtype);

  /// The logits of the token that follows the cache and then `tokens`. The cache starts empty, and grows by them.
  weft::Tensor forward(const weft::Tensor& tokens, Cache& cache) const;
  /// The most likely of those tokens. This is where the work runs.
  Token next_token(const std::vector<Token>& tokens, Cache& cache) const;

  const Config config;

 private:
  struct Layer {
    weft::Tensor input_layernorm, q_proj, k_proj, v_proj, o_proj;
    weft::Tensor post_attention_layernorm, gate_proj, up_proj, down_proj;
  };

  [[nodiscard]] weft::Tensor norm(const weft::Tensor& x, const weft::Tensor& weight) const;
  weft::Tensor attention(const Layer& layer, const weft::Tensor& x, const weft::Tensor& angles,
                         LayerCache& cache) const;

  weft::Tensor embed_tokens_;
  std::vector<Layer> layers_;
  weft::Tensor norm_;
  weft::Tensor lm_head_;
  weft::Tensor frequencies_;
};
