// The text of the files that ops.def stands for.
#pragma once

#include <map>

#include "declarations.h"

namespace weft::op_generator {

/// By path.
using Files = std::map<std::string, std::string>;

/// The structs, functions and methods, and the definition of each that merely calls another.
void write_cpp_api(const Declarations& declarations, Files& files);
/// all_ops().
void write_table(const Declarations& declarations, Files& files);

/// A parameter's default, in C++.
std::string cpp_default(const Parameter& parameter);
/// The type in which C++ holds a parameter or a member.
std::string cpp_type(const Parameter& parameter);

}  // namespace weft::op_generator
