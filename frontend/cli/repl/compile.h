// From Python to the statements of a program.
#pragma once

#include <frontend/interpreter.h>

#include <map>

#include "repl/syntax.h"

namespace weft::cli {

/// Each is a Stmt::Kind::Def. A call copies its body.
using Functions = std::map<std::string, Stmt>;

/// Beside a program's ops, the result has "print" and "manual_seed", and "show" for an expression that stands alone.
/// The variables tell what names mean at the start, and definitions are added to `functions`. Throws SourceError.
std::vector<frontend::Statement> compile(const std::vector<Stmt>& source,
                                         const frontend::Interpreter::Variables& variables, Functions& functions);

}  // namespace weft::cli
