// The byte-level BPE of GPT-2 and SmolLM2.
#pragma once

#include <array>

#include "checkpoint.h"

class Tokenizer {
 public:
  explicit Tokenizer(Vocabulary vocabulary);

  [[nodiscard]] std::vector<Token> encode(const std::string& text) const;
  /// A character's UTF-8 may span several tokens.
  [[nodiscard]] std::string decode(Token token) const;

 private:
  void encode_word(const std::string& word, std::vector<Token>& tokens) const;

  Vocabulary vocabulary_;
  /// The character that stands for each byte.
  std::array<std::string, 256> letters_;
  std::map<Token, std::string> texts_;
};
