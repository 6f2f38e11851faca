// Where the prompt's lines come from: a terminal with editing, history and completion, or a pipe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft::cli {

/// Ctrl-C.
struct Interrupted {};
void throw_if_interrupted();

class LineReader {
 public:
  virtual ~LineReader() = default;
  /// Without its line end, or nothing at the end of the input. Throws Interrupted.
  virtual std::optional<std::string> read(const std::string& prompt) = 0;
  /// Shows a line, which a person may edit before it is read.
  virtual std::optional<std::string> offer(const std::string& prompt, const std::string& line) = 0;
  /// False while more text is on its way, as in a script or a paste.
  [[nodiscard]] virtual bool waits_for_person() const = 0;
  [[nodiscard]] virtual bool is_terminal() const = 0;
};

/// The word that ends a line's text so far, and what it may become.
struct Completion {
  std::size_t typed = 0;
  std::vector<std::string> words;
};
using Completer = std::function<Completion(std::string_view line)>;

/// The words in lines that fit a terminal. The first line starts at column `indent`, and the others are indented so.
std::string wrapped(const std::vector<std::string>& words, std::size_t indent);

/// Reads standard input.
std::unique_ptr<LineReader> open_line_reader(Completer completer);

}  // namespace weft::cli
