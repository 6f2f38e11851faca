// The op table. A row gives an op's parameters as Python would, and a function whose C++ types check them.
#pragma once

#include <weft/functions.h>

#include <deque>
#include <unordered_map>

#include "table/arguments.h"

namespace weft::frontend {

/// A signature with the function that it calls.
struct Form {
  struct Parameter : Signature::Parameter {
    bool (*matches)(const Value&) = nullptr;
    Value fallback = {};
    /// Written `*size`: it may also come as separate arguments, as in view(2, 3).
    bool spreads = false;
  };
  /// One value for each parameter.
  using Bound = std::span<const Value* const>;

  std::vector<Parameter> parameters;
  void (*function)() = nullptr;
  Value (*call)(void (*function)(), Bound arguments, Device device) = nullptr;
};

struct Row {
  std::string name;
  std::string_view family;
  std::string summary;
  /// Tried in order.
  std::vector<Form> forms = {};
  /// For an in-place op, the row that computes what it writes.
  const Row* out_of_place = nullptr;

  /// `signature` is such as "input, dim=-1, *, dtype=None".
  template <class Function>
  Row& form(std::string_view signature, Function function) {
    return typed_form(signature, +function);
  }

 private:
  template <class Result, class... Types>
  Row& typed_form(std::string_view signature, Result (*function)(Types...)) {
    const auto call = [](void (*erased)(), Form::Bound arguments, Device device) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        const auto typed = reinterpret_cast<Result (*)(Types...)>(erased);
        return result_value(typed(Converter<std::decay_t<Types>>::from(*arguments[I], device)...));
      }(std::index_sequence_for<Types...>());
    };
    return add_form(signature, {{Converter<std::decay_t<Types>>::kName, Converter<std::decay_t<Types>>::matches}...},
                    {{}, reinterpret_cast<void (*)()>(function), call});
  }

  using TypeCheck = std::pair<std::string_view, bool (*)(const Value&)>;
  Row& add_form(std::string_view signature, std::initializer_list<TypeCheck> types, Form form);
};

class Table {
 public:
  Table();

  /// For the rows that follow.
  void family(std::string_view name) { family_ = name; }
  Row& op(std::string name, std::string summary);
  /// Also adds NAME_, which writes the result into its first argument.
  Row& op_with_in_place(const std::string& name, std::string summary);

  [[nodiscard]] const Row* find(std::string_view name) const;
  [[nodiscard]] const std::deque<Row>& rows() const { return rows_; }

 private:
  std::string_view family_;
  std::deque<Row> rows_;
  std::unordered_map<std::string_view, const Row*> by_name_;
};

// Short names for the rows' parameters.
using In = const Tensor&;
using Either = const Operand&;
using Int = std::int64_t;
using Text = std::string_view;
template <class T>
using Maybe = const std::optional<T>&;

void add_layout_rows(Table& table);
void add_elementwise_rows(Table& table);
void add_dim_rows(Table& table);

}  // namespace weft::frontend
