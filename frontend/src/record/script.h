// Writes a program one call at a time.
#pragma once

#include <frontend/program.h>

namespace weft::frontend {

/// An id as other statements read it, such as "%v3".
struct Id {
  std::string text;
  operator Argument() const { return Expression(text); }
};

class Script {
 public:
  using KeywordArguments = std::vector<std::pair<std::string, Argument>>;

  /// No id begins as one of these names does.
  explicit Script(const std::vector<std::string>& taken_names);

  Id call(std::string_view op, Arguments arguments, KeywordArguments keywords = {});
  /// As call(), for a name that has a value already.
  void rebind(const Id& id, std::string_view op, Arguments arguments);
  /// A `for`, whose body is what `add_body` adds. That gets the loop's variable.
  void repeat(Arguments range, const std::function<void(const Id&)>& add_body);
  /// For an op with two results, such as sort.
  std::pair<Id, Id> call_for_pair(std::string_view op, Arguments arguments, KeywordArguments keywords = {});
  Id getitem(const Id& x, const std::vector<std::string>& items);
  void setitem(const Id& x, const std::vector<std::string>& items, const Id& value);
  Id reshape(const Id& x, const Shape& shape);
  /// From a last axis of two reals, whatever its strides.
  Id as_complex(const Id& x, const Shape& shape);

  std::vector<Statement> statements;

 private:
  std::string new_name();

  std::string prefix_ = "v";
  std::size_t names_ = 0;
};

Value integer(std::integral auto number) { return static_cast<std::int64_t>(number); }

template <class Numbers>
Value integers(const Numbers& numbers) {
  List list;
  for (const auto number : numbers) list.push_back(integer(number));
  return list;
}

/// As Python writes it.
std::string slice_text(std::int64_t start, std::int64_t count, std::int64_t step);

}  // namespace weft::frontend
