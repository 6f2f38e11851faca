// The words and signs of Python.
#pragma once

#include <weft/error.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::cli {

/// A mistake in what the user typed. Positions count bytes of all that the prompt has read.
class SourceError : public Error {
 public:
  SourceError(std::size_t position, const std::string& message) : Error(message), position(position) {}
  std::size_t position;
};

struct Token {
  enum class Kind : std::uint8_t { Name, Number, String, Sign, EndOfLine, End };
  Kind kind = Kind::End;
  /// A string's text is without its quotes.
  std::string text;
  std::size_t position = 0;
  /// Of the line that the token is on.
  std::size_t indent = 0;
};

/// Reads `source` from `begin`. Lines that are empty, or go on inside brackets, give no EndOfLine.
std::vector<Token> tokenize(std::string_view source, std::size_t begin);

enum class Progress : std::uint8_t { Complete, OpensBlock, Unfinished };
/// Whether these lines make a whole logical line. Malformed text counts as complete, so that it gets its error.
Progress progress_of(std::string_view lines);

/// In columns.
std::size_t indent_of(std::string_view line);

}  // namespace weft::cli
