// Words that the descriptions of a plan share.
#pragma once

#include <engine/plan.h>

#include <string>

namespace weft::engine {

/// "1.5 MB"
std::string bytes_text(std::int64_t bytes);
/// "float32 [2, 3]"
std::string type_text(const Node& node);
/// "1 tile", "8 tiles"
std::string counted(std::int64_t count, std::string_view noun);
/// Whether running the node alone would pass over memory.
bool is_work(const Node& node);

}  // namespace weft::engine
