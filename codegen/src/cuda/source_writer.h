#pragma once

#include <fmt/format.h>

#include <string>

namespace weft::codegen::cuda {

/// Collects lines of C++ and indents them by their braces.
class SourceWriter {
 public:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(text_), format, std::forward<Arguments>(arguments)...);
    text_ += '\n';
  }
  /// The head of a block, without its brace.
  void open(const std::string& head) {
    line("{}{}{{", head, head.empty() || head.ends_with(' ') ? "" : " ");
    ++depth_;
  }
  void close(std::string_view after = "") {
    --depth_;
    line("}}{}", after);
  }
  void paste(std::string_view code) { (text_ += code) += '\n'; }

  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace weft::codegen::cuda
