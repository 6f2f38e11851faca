// A folder as Hugging Face saves it: config.json, tokenizer.json and the weights.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

using Token = std::int64_t;

struct Config {
  std::int64_t layers = 0;
  std::int64_t head_size = 0;
  std::int64_t max_positions = 0;
  double norm_epsilon = 0;
  double rope_theta = 0;
  bool ties_embeddings = false;
  std::vector<Token> end_tokens;
};

/// That of a byte-level BPE, which spells each byte as a printable character.
struct Vocabulary {
  std::map<std::string, Token> tokens;
  /// Those such as <|im_start|>, in plain text.
  std::map<std::string, Token> added_tokens;
  /// For "left right", its place in the order of merging.
  std::map<std::string, std::size_t> merges;
  bool splits_digits = false;
};

/// These throw for a model or a tokenizer that this example would get wrong.
Config read_config(const std::string& folder);
Vocabulary read_vocabulary(const std::string& folder);
