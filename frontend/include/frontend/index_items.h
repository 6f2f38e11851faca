// An index that is already taken apart, as a host language gives it.
#pragma once

#include <frontend/op_table.h>

#include <optional>

namespace weft::frontend {

struct NewAxis {};
struct Ellipsis {};
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> end;
  std::int64_t step = 1;
};

/// Lists and bools have become tensors.
using IndexItem = std::variant<NewAxis, Ellipsis, std::int64_t, Slice, Tensor>;
/// Lists become tensors on `device`.
IndexItem item_of(const Value& value, Device device);

/// x[items]
Tensor read_items(const Tensor& x, std::span<const IndexItem> items);
/// x[items] = value, which is a tensor or a number.
void write_items(const Tensor& x, std::span<const IndexItem> items, const Value& value);

}  // namespace weft::frontend
