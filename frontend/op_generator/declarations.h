// What ops.def declares. That file explains its own syntax.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace weft::op_generator {

struct Type {
  std::string_view name;
  std::string_view cpp;
  std::string_view for_people;
  bool by_reference = false;
};

struct Parameter {
  std::string name;
  Type type;
  /// As Python writes it. Empty if the argument is required.
  std::string default_text = {};
  bool takes_none = false;
  bool keyword_only = false;
  bool spreads = false;
  bool ignored = false;
  bool is_member = false;
  bool also_positional = false;
};

struct Options {
  std::string name;
  std::vector<Parameter> members;

  /// Throws if there is none.
  [[nodiscard]] const Parameter& member(std::string_view wanted) const;
};

/// One signature.
struct Form {
  /// In Python's order, so members of the options come last.
  std::vector<Parameter> parameters;
  const Options* options = nullptr;
  Type result;
  /// What a call by name calls.
  std::string callee;
  bool in_cpp = true;
  bool in_table = true;
};

struct Op {
  std::string name;
  std::string family;
  std::vector<std::string> summary_lines = {};
  std::vector<Form> forms = {};
  bool in_place = false;
  bool has_subject = false;
};

struct Declarations {
  std::deque<Options> options;
  std::vector<Op> ops;
};

/// Throws std::runtime_error, with the file and the line.
Declarations read_declarations(const std::string& path);

}  // namespace weft::op_generator
