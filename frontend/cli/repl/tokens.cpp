#include "repl/tokens.h"

#include <fmt/core.h>

#include <array>

namespace weft::cli {
namespace {

/// More lines would mend it.
class UnfinishedError : public SourceError {
 public:
  using SourceError::SourceError;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Lexer {
 public:
  Lexer(std::string_view source, std::size_t begin) : source_(source), at_(begin) {}

  std::vector<Token> run() {
    indent_ = indent_of(source_.substr(at_));
    while (at_ < source_.size()) next();
    if (!brackets_.empty()) {
      throw UnfinishedError(brackets_.back(), fmt::format("'{}' is never closed", source_[brackets_.back()]));
    }
    end_line();
    tokens_.push_back({Token::Kind::End, "", tokens_.empty() ? at_ : tokens_.back().position, 0});
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }

  void add(Token::Kind kind, std::size_t start) {
    tokens_.push_back({kind, std::string(source_.substr(start, at_ - start)), start, indent_});
  }

  void next() {
    const std::size_t start = at_;
    const char c = peek();
    if (c == '\n' && brackets_.empty()) {
      end_line();
      indent_ = indent_of(source_.substr(++at_));
    } else if (c == ' ' || (c >= '\t' && c <= '\r')) {
      ++at_;
    } else if (c == '#') {
      at_ = std::min(source_.find('\n', at_), source_.size());
    } else if (c == '\\' && peek(1) == '\n') {
      at_ += 2;
      if (at_ == source_.size()) throw UnfinishedError(start, "no line follows the backslash");
    } else if (is_letter(c)) {
      while (is_letter(peek()) || is_digit(peek())) ++at_;
      add(Token::Kind::Name, start);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      number();
    } else if (c == '"' || c == '\'') {
      string();
    } else {
      sign();
    }
  }

  void end_line() {
    if (!tokens_.empty() && tokens_.back().kind != Token::Kind::EndOfLine) add(Token::Kind::EndOfLine, at_);
  }

  void number() {
    const std::size_t start = at_;
    const bool is_hex = peek(1) == 'x';
    while (is_digit(peek()) || is_letter(peek()) || peek() == '.') {
      const bool has_signed_exponent =
          !is_hex && (peek() == 'e' || peek() == 'E') && (peek(1) == '-' || peek(1) == '+');
      at_ += has_signed_exponent ? 2 : 1;
    }
    add(Token::Kind::Number, start);
  }

  void string() {
    const std::size_t start = at_;
    const bool is_long = peek(1) == peek() && peek(2) == peek();
    const std::string_view quotes = source_.substr(at_, is_long ? 3 : 1);
    std::string text;
    for (at_ += quotes.size(); !source_.substr(at_).starts_with(quotes); ++at_) {
      if (is_long && at_ == source_.size()) throw UnfinishedError(start, "the string is never closed");
      if (!is_long && (at_ == source_.size() || peek() == '\n')) throw SourceError(start, "the string is never closed");
      const bool is_escaped = peek() == '\\' && std::string_view("\\\"'n").find(peek(1)) != std::string_view::npos;
      if (is_escaped) ++at_;
      text += is_escaped && peek() == 'n' ? '\n' : peek();
    }
    at_ += quotes.size();
    tokens_.push_back({Token::Kind::String, std::move(text), start, indent_});
  }

  void sign() {
    static constexpr auto kLongSigns =
        std::to_array<std::string_view>({"...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=",
                                         "==",  "!=",  "->",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^="});
    const std::size_t start = at_;
    for (const std::string_view sign : kLongSigns) {
      if (!source_.substr(at_).starts_with(sign)) continue;
      at_ += sign.size();
      return add(Token::Kind::Sign, start);
    }
    const char c = source_[at_++];
    if (std::string_view("+-*/%@&|^~<>=.,:;()[]{}").find(c) == std::string_view::npos) {
      throw SourceError(start, static_cast<unsigned char>(c) > 127 ? "outside strings and comments, use only ASCII"
                                                                   : "this character has no meaning here");
    }
    if (c == '(' || c == '[' || c == '{') brackets_.push_back(start);
    if (c == ')' || c == ']' || c == '}') close_bracket(c, start);
    add(Token::Kind::Sign, start);
  }

  void close_bracket(char closer, std::size_t position) {
    const char opener = closer == ')' ? '(' : closer == ']' ? '[' : '{';
    if (brackets_.empty()) throw SourceError(position, fmt::format("'{}' closes nothing", closer));
    if (source_[brackets_.back()] != opener) {
      throw SourceError(position, fmt::format("'{}' does not close '{}'", closer, source_[brackets_.back()]));
    }
    brackets_.pop_back();
  }

  std::string_view source_;
  std::size_t at_;
  std::size_t indent_ = 0;
  std::vector<std::size_t> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, std::size_t begin) { return Lexer(source, begin).run(); }

Progress progress_of(std::string_view lines) {
  try {
    const std::vector<Token> tokens = tokenize(lines, 0);
    if (tokens.size() < 3) return Progress::Complete;
    const Token& last = tokens[tokens.size() - 3];
    return last.kind == Token::Kind::Sign && last.text == ":" ? Progress::OpensBlock : Progress::Complete;
  } catch (const UnfinishedError&) {
    return Progress::Unfinished;
  } catch (const SourceError&) {
    return Progress::Complete;
  }
}

std::size_t indent_of(std::string_view line) {
  std::size_t columns = 0;
  for (const char c : line.substr(0, line.find_first_not_of(" \t"))) columns += c == '\t' ? 8 - columns % 8 : 1;
  return columns;
}

}  // namespace weft::cli
