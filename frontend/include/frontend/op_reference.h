// What the op table says, for people and for editors.
#pragma once

#include <frontend/op_table.h>

namespace weft::frontend {

/// The page docs/ops.md.
std::string op_reference();
/// The JSON Schema of graph files, docs/graph.schema.json.
std::string graph_schema();

}  // namespace weft::frontend
