// Python's arithmetic on values that are not tensors.
#pragma once

#include <frontend/op_table.h>

namespace weft::frontend {

/// A tensor of one element becomes its number, which evaluates it. Anything but a number is refused.
Value to_number(const Value& value);
double to_double(const Value& value);

void check_item_count(std::int64_t count);
/// Counts the items of inner lists too. Refuses more than kMaxNodes, and lists that nest deeper than a file's may.
std::int64_t checked_item_count(const List& list, std::size_t depth = 1);

/// Whether an op of the table is what Python writes as an operator: "add" for +, and so on.
bool is_operator(std::string_view op);
Value apply_operator(std::string_view op, const Value& a, const Value& b);

}  // namespace weft::frontend
