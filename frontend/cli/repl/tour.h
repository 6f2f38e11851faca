// The guided tour: lines that the prompt offers one by one, for the user to run or to change.
#pragma once

#include <deque>
#include <optional>
#include <string>

namespace weft::cli {

class Tour {
 public:
  /// Chapters count from 1.
  void start(std::size_t chapter);
  void start_next() { start(chapter_ + 1); }
  void leave() { lines_.clear(); }
  [[nodiscard]] bool is_running() const { return !lines_.empty(); }

  /// Prints the remarks up to the next line of code, and returns that line.
  std::optional<std::string> next_line();
  /// Offers lines again, so that a mistake in them can be mended.
  void offer_again(std::string_view lines);

 private:
  std::size_t chapter_ = 0;
  std::deque<std::string> lines_;
};

}  // namespace weft::cli
