// Collects the statements that some Python stands for.
#pragma once

#include <frontend/program.h>

namespace weft::cli {

/// What is known of a value before the program runs. It lets integer arithmetic stay inside an index, as a person
/// would write a graph file.
enum class Type : std::uint8_t { Unknown, Integer, Tensor, List, Sizes, Text };
Type type_of(const frontend::Value& value);

struct Term {
  frontend::Argument argument;
  Type type = Type::Unknown;
  /// It is an integer expression that needs brackets inside another.
  bool is_compound = false;

  static Term of(frontend::Value value);
  static Term named(const std::string& name, Type type);
  static Term list(std::vector<Term> items);
  [[nodiscard]] const frontend::Value* literal() const { return std::get_if<frontend::Value>(&argument); }
};
using Terms = std::vector<Term>;
using KeywordTerms = std::vector<std::pair<std::string, Term>>;

/// The names that the emitter makes up start with _ and a digit.
bool is_temporary(std::string_view name);

class Emitter {
 public:
  std::vector<frontend::Statement> take() { return std::move(statements_); }
  std::string fresh_name();

  /// Calls an op, and gives its result a fresh name.
  Term call(std::string op, Terms arguments, Type result, std::size_t position, KeywordTerms keywords = {});
  /// Calls an op for its effect.
  void perform(std::string op, Terms arguments, std::size_t position);
  void bind(const std::string& name, Term value, std::size_t position);
  void unpack(std::vector<std::string> names, Term value, std::size_t position);
  /// The statements that `emit_body` emits become the loop's body.
  void loop(std::string counter, Terms range, std::size_t position, const std::function<void()>& emit_body);

  /// The term under a name of its own, so that it may be used twice and outlives the names that it reads.
  Term kept(Term value, std::size_t position);
  /// As an index or an integer expression writes it.
  std::string text_of(const Term& term, std::size_t position);

  /// Python's operators, by their signs.
  Term unary(std::string_view sign, Term operand, std::size_t position);
  Term binary(std::string_view sign, Term left, Term right, std::size_t position);
  /// The value that `target sign= value` leaves in the target.
  Term update(std::string_view sign, Term target, Term value, std::size_t position);

 private:
  frontend::Statement& add(std::string op, Terms arguments, std::size_t position);
  /// The last statement, if the term is its result and so can have no other user.
  frontend::Statement* producer_of(const Term& term);

  std::vector<frontend::Statement> statements_;
  std::size_t names_made_ = 0;
  /// The fresh name of the last call's result.
  std::string unused_result_;
};

}  // namespace weft::cli
