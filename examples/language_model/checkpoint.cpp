#include "checkpoint.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace {

using nlohmann::json;

template <class Reader>
auto read_json(const std::string& path, Reader read) {
  try {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot be read");
    return read(json::parse(file));
  } catch (const std::exception& error) {
    throw std::runtime_error(path + ": " + error.what());
  }
}

/// A key that is left out has its default, which is the supported value.
void require(const json& settings, const std::string& key, const json& supported) {
  if (settings.value(key, supported) == supported) return;
  throw std::runtime_error(key + " is " + settings.at(key).dump() + ", but this example needs " + supported.dump());
}

}  // namespace

Config read_config(const std::string& folder) {
  return read_json(folder + "/config.json", [](const json& config) {
    require(config, "model_type", "llama");
    require(config, "hidden_act", "silu");
    require(config, "attention_bias", false);
    require(config, "mlp_bias", false);
    require(config, "rope_scaling", nullptr);
    const json rope = config.value("rope_parameters", config);
    require(rope, "rope_type", "default");
    const json head_size = config.value("head_dim", json());
    const json& end = config.at("eos_token_id");
    return Config{.layers = config.at("num_hidden_layers"),
                  .head_size = head_size.is_number() ? head_size.get<int>()
                                                     : config.at("hidden_size").get<int>() /
                                                           std::max(1, config.at("num_attention_heads").get<int>()),
                  .max_positions = config.at("max_position_embeddings"),
                  .norm_epsilon = config.at("rms_norm_eps"),
                  .rope_theta = rope.value("rope_theta", 1e4),
                  .ties_embeddings = config.value("tie_word_embeddings", false),
                  .end_tokens = end.is_array() ? end : json::array({end})};
  });
}

Vocabulary read_vocabulary(const std::string& folder) {
  return read_json(folder + "/tokenizer.json", [](const json& tokenizer) {
    const json& model = tokenizer.at("model");
    require(tokenizer, "normalizer", nullptr);
    require(model, "type", "BPE");
    require(model, "ignore_merges", false);
    const json& splitter = tokenizer.at("pre_tokenizer");
    const json steps = splitter.value("pretokenizers", json::array({splitter}));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      require(steps[i], "type", i + 1 < steps.size() ? "Digits" : "ByteLevel");
      require(steps[i], "individual_digits", true);
      require(steps[i], "add_prefix_space", false);
      require(steps[i], "use_regex", true);
    }

    Vocabulary vocabulary{model.at("vocab"), {}, {}, steps.size() > 1};
    for (const json& token : tokenizer.at("added_tokens"))
      vocabulary.added_tokens[token.at("content")] = token.at("id");
    for (const json& merge : model.at("merges")) {
      const std::string pair = merge.is_string()
                                   ? merge.get<std::string>()
                                   : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>();
      vocabulary.merges.emplace(pair, vocabulary.merges.size());
    }
    return vocabulary;
  });
}
