#include "program/rolling/symbols.h"

#include <engine/shape.h>

namespace weft::frontend {

Linear operator+(Linear a, const Linear& b) {
  a.first = checked_add(a.first, b.first);
  for (std::size_t depth = 0; depth < kMaxDepth; ++depth) a.rates[depth] = checked_add(a.rates[depth], b.rates[depth]);
  return a;
}

Linear operator*(Linear a, std::int64_t factor) {
  a.first = checked_mul(a.first, factor);
  for (std::int64_t& rate : a.rates) rate = checked_mul(rate, factor);
  return a;
}

std::string LongList::text() const {
  return miss ? "a list that grows with the round" : "a list of " + std::to_string(size().first);
}

Linear LongList::size() const {
  std::int64_t shown = 0;
  for (const Run& run : runs) shown = checked_add(shown, run.size());
  return hidden + shown;
}

bool is_list(const Value& value) {
  return std::holds_alternative<List>(value) || symbol_in<LongList>(value) != nullptr;
}

Value value_of_linear(const Linear& linear) {
  return linear.is_constant() ? Value(linear.first) : symbol(Varying(linear));
}

std::optional<Linear> linear_in(const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  const auto* varying = symbol_in<Varying>(value);
  return varying != nullptr ? varying->linear : std::nullopt;
}

void for_each_tensor(const Value& value, const std::function<void(const Tensor&)>& visit) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    visit(*tensor);
  } else if (const auto* list = std::get_if<List>(&value)) {
    for (const Value& item : *list) for_each_tensor(item, visit);
  } else if (const auto* sliding = symbol_in<Sliding>(value)) {
    visit(sliding->tensor);
  } else if (const auto* long_list = symbol_in<LongList>(value)) {
    for (const LongList::Run& run : long_list->runs) for_each_tensor(run.items, visit);
  }
}

}  // namespace weft::frontend
