// Words that the descriptions of a plan share.
#pragma once

#include <engine/plan.h>
#include <engine/traits.h>

#include <string>

namespace weft::engine {

/// "1.5 MB"
std::string bytes_text(std::int64_t bytes);
/// "float32 [2, 3]"
std::string type_text(const Node& node);
/// "1 tile", "8 tiles"
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace weft::engine
