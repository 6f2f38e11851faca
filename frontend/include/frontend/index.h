// Indices and integer expressions that are parsed once and used many times, for graph files.
#pragma once

#include <frontend/op_table.h>

#include <functional>

namespace weft::frontend {

/// An index such as ":, %t + 1:, [2, 0]", or an expression such as "%fields + 1".
class Expression {
 public:
  /// Gives the value of a name, without its %. It throws for a name that it does not know.
  using Resolver = std::function<Value(std::string_view name)>;

  /// Throws weft::Error, with the column, if the text is malformed.
  explicit Expression(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// The names that it reads, in order, as views into text().
  [[nodiscard]] std::vector<std::string_view> names() const;
  [[nodiscard]] std::span<const detail::IndexStep> steps() const { return steps_; }
  [[nodiscard]] std::string_view name_at(const detail::IndexStep& step) const {
    return std::string_view(text_).substr(step.position, static_cast<std::size_t>(step.value));
  }

  /// Its value, where it is not an index. A bare name gives whatever it stands for.
  [[nodiscard]] Value evaluate(const Resolver& resolve) const;
  [[nodiscard]] Tensor getitem(const Tensor& input, const Resolver& resolve) const;
  /// The value is a tensor or a number.
  void setitem(const Tensor& input, const Value& value, const Resolver& resolve) const;

 private:
  std::string text_;
  std::vector<detail::IndexStep> steps_;
};

}  // namespace weft::frontend
