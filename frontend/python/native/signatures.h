// The op table's forms as Python's annotated signatures, for help() and for the stubs. weft/_types.py has the types.
#pragma once

#include <frontend/op_table.h>

namespace weft::python {

/// Such as "def cumsum(input: Tensor, dim: Int, *, dtype: DTypeLike | None = None) -> Tensor". A list that may come as
/// separate arguments gives two.
std::vector<std::string> signatures_of(std::string_view name, const frontend::OpForm& form, bool is_method);

}  // namespace weft::python
