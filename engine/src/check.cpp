#include <engine/check.h>

namespace weft {

void throw_error(fmt::string_view format, fmt::format_args arguments) { throw Error(fmt::vformat(format, arguments)); }

void throw_internal_error(const char* what, std::source_location where) {
  throw std::logic_error(fmt::format("internal error in Weft: {} ({}:{})", what, where.file_name(), where.line()));
}

}  // namespace weft
