#pragma once

#include "repl/session.h"
#include "repl/terminal.h"

namespace weft::cli {

/// The topic is an op, "ops" for a list of them, or empty for the prompt itself.
std::string help_text(std::string_view topic);

Completion complete(std::string_view line, const Session& session);

}  // namespace weft::cli
