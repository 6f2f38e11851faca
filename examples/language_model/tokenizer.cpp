#include "tokenizer.h"

#include <unicode/regex.h>

#include <limits>
#include <stdexcept>

namespace {

constexpr const char* kWords = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* kDigitOrOthers = R"(\p{N}|\P{N}+)";

std::string utf8(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

std::vector<std::string> matches(const char* pattern, const std::string& text) {
  UErrorCode status = U_ZERO_ERROR;
  const auto characters = icu::UnicodeString::fromUTF8(text);
  icu::RegexMatcher matcher(pattern, characters, 0, status);
  std::vector<std::string> found;
  while (matcher.find(status)) found.push_back(utf8(matcher.group(status)));
  if (U_FAILURE(status)) throw std::runtime_error(u_errorName(status));
  return found;
}

}  // namespace

Tokenizer::Tokenizer(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {
  std::map<UChar32, char> bytes;
  for (UChar32 byte = 0, stand_in = 256; byte < 256; ++byte) {
    const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    const UChar32 letter = is_printable ? byte : stand_in++;
    letters_[byte] = utf8(icu::UnicodeString(letter));
    bytes[letter] = static_cast<char>(byte);
  }
  for (const auto& [text, token] : vocabulary_.added_tokens) texts_[token] = text;
  for (const auto& [spelling, token] : vocabulary_.tokens) {
    if (texts_.contains(token)) continue;
    const auto letters = icu::UnicodeString::fromUTF8(spelling);
    for (int i = 0; i < letters.length(); ++i) texts_[token] += bytes.at(letters[i]);
  }
}

std::vector<Token> Tokenizer::encode(const std::string& text) const {
  std::vector<Token> tokens;
  for (std::size_t start = 0; start < text.size();) {
    // Of two added tokens at one place, the longer comes later in the map.
    std::size_t end = text.size();
    std::string added;
    for (const auto& [spelling, token] : vocabulary_.added_tokens) {
      if (const std::size_t place = text.find(spelling, start); place <= end) {
        end = place;
        added = spelling;
      }
    }
    const std::string plain = text.substr(start, end - start);
    for (const std::string& part : vocabulary_.splits_digits ? matches(kDigitOrOthers, plain) : std::vector{plain}) {
      for (const std::string& word : matches(kWords, part)) encode_word(word, tokens);
    }
    if (!added.empty()) tokens.push_back(vocabulary_.added_tokens.at(added));
    start = end + added.size();
  }
  return tokens;
}

void Tokenizer::encode_word(const std::string& word, std::vector<Token>& tokens) const {
  std::vector<std::string> parts;
  for (const unsigned char byte : word) {
    // SmolLM2 has no token for some rare bytes, and its own tokenizer drops them too.
    if (vocabulary_.tokens.contains(letters_[byte])) parts.push_back(letters_[byte]);
  }
  while (true) {
    std::size_t best = 0;
    std::size_t best_rank = std::numeric_limits<std::size_t>::max();
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const auto merge = vocabulary_.merges.find(parts[i - 1] + ' ' + parts[i]);
      if (merge == vocabulary_.merges.end() || merge->second >= best_rank) continue;
      best = i;
      best_rank = merge->second;
    }
    if (best == 0) break;
    parts[best - 1] += parts[best];
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(best));
  }
  for (const std::string& part : parts) tokens.push_back(vocabulary_.tokens.at(part));
}

std::string Tokenizer::decode(Token token) const { return texts_.contains(token) ? texts_.at(token) : ""; }
