// examples/language_model, on a small checkpoint with random weights.
#include <fmt/format.h>
#include <runtime/counters.h>

#include <cstdlib>
#include <sstream>

#include "llama.h"
#include "support/catch.h"
#include "support/process.h"
#include "tokenizer.h"

namespace {

using weft::Tensor;
using Tokens = std::vector<Token>;

constexpr const char* kConfig = R"({"model_type": "llama", "vocab_size": 16, "hidden_size": 32,
  "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
  "max_position_embeddings": 200, "rms_norm_eps": 1e-05, "rope_theta": 100, "eos_token_id": 0)";

constexpr const char* kTokenizer = R"({"normalizer": null,
  "added_tokens": [{"id": 0, "content": "<end>"}],
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
  "model": {"type": "BPE",
    "vocab": {"<end>": 0, "a": 1, "b": 2, "Ġ": 3, "1": 4, "Ã": 5, "©": 6, "Ċ": 7, "ab": 8, "Ġa": 9, "Ġab": 10,
              "Ã©": 11, "11": 12, "aÃ©": 13, ".": 14, "b.": 15},
    "merges": ["b .", "a b", ["Ġ", "a"], "Ġ ab", "Ã ©", "1 1", "a Ã©"]}})";

struct Checkpoint : weft::testing::Folder {
  Checkpoint() {
    std::ofstream(path / "config.json") << kConfig << '}';
    std::ofstream(path / "tokenizer.json") << kTokenizer;
    weft::manual_seed(1);
    weft::NamedTensors weights;
    const auto add = [&](const std::string& module, const weft::Shape& shape) {
      weights[module + ".weight"] = weft::rand(shape) - (shape.size() == 1 ? -0.5 : 0.5);
    };
    add("model.embed_tokens", {16, 32});
    for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
      for (const char* name : {"input_layernorm", "post_attention_layernorm"}) add(layer + name, {32});
      for (const char* name : {"self_attn.q_proj", "self_attn.o_proj"}) add(layer + name, {32, 32});
      for (const char* name : {"self_attn.k_proj", "self_attn.v_proj"}) add(layer + name, {16, 32});
      for (const char* name : {"mlp.gate_proj", "mlp.up_proj"}) add(layer + name, {48, 32});
      add(layer + "mlp.down_proj", {32, 48});
    }
    add("model.norm", {32});
    add("lm_head", {16, 32});
    weft::save_safetensors(path / "model.safetensors", weights);
  }
};

/// "ab a1é".
const Tokens kPrompt{8, 9, 4, 11};
/// What transformers continues it with, on this checkpoint.
const Tokens kAnswer{8, 6, 6, 4, 1, 14, 1, 1, 1, 11, 7, 5, 4, 1, 0, 0, 0, 11, 7, 11};

}  // namespace

TEST_CASE("The tokenizer splits words, digits and added tokens before it merges") {
  const Tokenizer tokenizer(read_vocabulary(Checkpoint().path));
  const std::string text = "ab ab  a11 aé<end>b.\naé";
  const Tokens tokens = tokenizer.encode(text);
  CHECK(tokens == Tokens{8, 10, 3, 9, 4, 4, 9, 11, 0, 2, 14, 7, 13});
  std::string decoded;
  for (const Token token : tokens) decoded += tokenizer.decode(token);
  CHECK(decoded == text);
}

TEST_CASE("Decoding gives the tokens of transformers, and the logits of a pass without a cache") {
  const Llama model(Checkpoint().path, weft::kFloat);
  Cache cache;
  Tokens answer{model.next_token(kPrompt, cache)};
  while (answer.size() < kAnswer.size()) answer.push_back(model.next_token({answer.back()}, cache));
  CHECK(answer == kAnswer);

  const Tensor tail = weft::tensor({answer.back(), 3, 5});
  Cache empty;
  const Tensor whole = model.forward(weft::cat({weft::tensor(kPrompt), weft::tensor(answer), tail["1:"]}), empty);
  CHECK((model.forward(tail, cache) - whole).abs().max().item<float>() < 1e-4);
}

TEST_CASE("Steady decoding compiles nothing, and holds no more than its cache") {
  const Llama model(Checkpoint().path, weft::kFloat);
  Cache cache;
  Token token = model.next_token(kPrompt, cache);
  const auto decode_until = [&](std::int64_t length) {
    while (cache[0].keys.size(1) < length) token = model.next_token({token}, cache);
  };
  const auto nodes_of_step = [&] {
    const std::int64_t before = weft::runtime::visited_nodes();
    token = model.next_token({token}, cache);
    return weft::runtime::visited_nodes() - before;
  };
  decode_until(100);
  const std::int64_t compiled = weft::stats().compiled;
  const std::int64_t memory = weft::runtime::memory_in_use();
  const std::int64_t nodes = nodes_of_step();
  decode_until(199);
  CHECK(nodes_of_step() < 2 * nodes);
  CHECK(weft::stats().compiled == compiled);
  // An append may find room for as many positions again.
  CHECK(weft::runtime::memory_in_use() - memory <= 2 * std::ssize(cache) * 2 * cache[0].keys.numel() * 4);
  CHECK_THROWS_WITH(model.next_token({token}, cache), "the model takes at most 200 tokens");
}

TEST_CASE("The program continues a prompt, and refuses a model that it would get wrong") {
  const Checkpoint folder;
  const auto output = [&] {
    std::ignore = std::system(  // NOLINT(bugprone-command-processor)
        fmt::format("'{0}' '{1}' 'ab a1é' 4 > '{1}/output' 2>&1", WEFT_GENERATE, folder.path.string()).c_str());
    return (std::ostringstream() << std::ifstream(folder / "output").rdbuf()).str();
  };
  const Tokenizer tokenizer(read_vocabulary(folder.path));
  std::string text = "ab a1é";
  for (int i = 0; i < 4; ++i) text += tokenizer.decode(kAnswer.at(i));
  CHECK_THAT(output(), ContainsSubstring(text + "\n4 tokens of prompt") && ContainsSubstring("tokens a second"));

  std::ofstream(folder / "config.json") << kConfig << R"(, "attention_bias": true})";
  CHECK_THAT(output(), ContainsSubstring("config.json: attention_bias is true, but this example needs false"));
}
