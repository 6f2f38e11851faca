#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::frontend {

/// "; did you mean 'NAME'?" with the nearest of the names, or nothing if none is near.
std::string suggestion(std::string_view misspelt, const std::vector<std::string_view>& names);

}  // namespace weft::frontend
