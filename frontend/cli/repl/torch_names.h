// From the many spellings that PyTorch has to the op table's one.
#pragma once

#include "repl/emitter.h"

namespace weft::cli {

struct Call {
  std::string name;
  /// A method's subject comes first.
  Terms arguments;
  KeywordTerms keywords;
  std::size_t position = 0;
};

/// Whether a name, such as `torch` or `math`, stands for a module.
bool is_module(std::string_view name);
/// Such as torch.float or math.pi. The empty module stands for torch without its prefix.
std::optional<frontend::Value> module_constant(std::string_view module, std::string_view name);

/// The table's name for an op that has several.
std::string_view op_called(std::string_view name);

/// Where the sizes start, if the function or method takes them either as one list or one by one.
std::optional<std::size_t> first_size_argument(std::string_view name);

Term emit_attribute(Emitter& emitter, Term subject, const std::string& name, std::size_t position);
Term emit_method(Emitter& emitter, Call call);
Term emit_function(Emitter& emitter, std::string_view module, Call call);

/// Every name that the three functions above know, for completion.
std::vector<std::string_view> known_names(std::string_view module);

}  // namespace weft::cli
