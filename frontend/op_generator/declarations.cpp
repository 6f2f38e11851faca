#include "declarations.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace weft::op_generator {
namespace {

/// A parameter's type also needs a Converter in src/table/arguments.h, and a result's type a result_value.
constexpr auto kTypes = std::to_array<Type>({
    {"Tensor", "Tensor", "tensor", true},
    {"Tensors", "std::vector<Tensor>", "list of tensor", true},
    {"Operand", "Operand", "tensor or number", true},
    {"Number", "Number", "number"},
    {"int", "Int", "int"},
    {"float", "double", "float"},
    {"bool", "bool", "bool"},
    {"str", "std::string_view", "string"},
    {"DType", "DType", "dtype"},
    {"Device", "Device", "device"},
    {"Shape", "Shape", "list of int", true},
    {"Dims", "Dims", "int or list of int", true},
    {"FloatOrFloats", "FloatOrFloats", "float or list of float", true},
    {"ConvPadding", "ConvPadding", "int, list of int or string", true},
    {"Value", "Value", "value", true},
    {"ValuesIndices", "ValuesIndices", "values and indices"},
    {"Unique", "Unique", "values, inverse and counts"},
    {"Ref", "Ref", "tensor"},
    {"Refs", "Refs", "list of tensor"},
});

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Declarations parse() {
    while (!rest_.empty()) {
      if (rest_.starts_with('#') || rest_.starts_with('\n')) {
        line();
      } else if (take("-- ")) {
        if (found_.ops.empty()) throw std::runtime_error("a summary must follow a signature");
        found_.ops.back().summary_lines.emplace_back(line());
      } else {
        declaration();
        skip(" ");
        if (!rest_.starts_with("-- ") && !line().empty()) throw std::runtime_error("expected the end of the line");
      }
    }
    require_summary();
    return std::move(found_);
  }

  [[nodiscard]] const char* position() const { return rest_.data(); }

 private:
  std::string_view cut(std::size_t length) {
    const std::string_view head = rest_.substr(0, length);
    rest_.remove_prefix(head.size());
    return head;
  }

  void skip(std::string_view blanks) { cut(rest_.find_first_not_of(blanks)); }

  std::string_view line() {
    skip(" ");
    const std::string_view text = cut(rest_.find('\n'));
    cut(1);
    return text;
  }

  bool take(std::string_view token) {
    skip(" ");
    return rest_.starts_with(token) && !cut(token.size()).empty();
  }

  void expect(std::string_view token) {
    if (!take(token)) throw std::runtime_error(fmt::format("expected '{}'", token));
  }

  std::string word() {
    skip(" ");
    const auto* end = std::ranges::find_if(rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    if (end == rest_.begin()) throw std::runtime_error("expected a name");
    return std::string(cut(static_cast<std::size_t>(end - rest_.begin())));
  }

  /// A line may break after a comma.
  bool comma() {
    if (!take(",")) return false;
    skip(" \n");
    return true;
  }

  [[nodiscard]] bool at_options() const { return !rest_.empty() && rest_[0] >= 'A' && rest_[0] <= 'Z'; }

  Type type() {
    const std::string name = word();
    const auto* found = std::ranges::find(kTypes, name, &Type::name);
    if (found == kTypes.end()) throw std::runtime_error(fmt::format("there is no type '{}'", name));
    return *found;
  }

  void declaration() {
    if (take("family ")) {
      family_ = word();
    } else if (Form unused; at_options()) {
      options(unused);
    } else {
      signature();
    }
  }

  void signature() {
    const std::string name = word();
    if (found_.ops.empty() || found_.ops.back().name != name) start_op(name);
    Op& op = found_.ops.back();
    Form& form = op.forms.emplace_back();
    expect("(");
    parameters(form, nullptr);
    expect(")");
    form.result = take("->") ? type() : kTypes[0];
    form.callee = name;
    if (op.forms.size() == 1) {
      op.has_subject = form.parameters[0].type.name == "Tensor" || form.parameters[0].type.name == "Operand";
    }
    while (take("[")) mark(op, form);
  }

  void require_summary() const {
    if (found_.ops.empty() || !found_.ops.back().summary_lines.empty()) return;
    throw std::runtime_error(fmt::format("'{}' has no summary", found_.ops.back().name));
  }

  void start_op(const std::string& name) {
    require_summary();
    if (std::ranges::count(found_.ops, name, &Op::name) > 0) {
      throw std::runtime_error(fmt::format("the signatures of '{}' must stand together", name));
    }
    found_.ops.push_back({name, family_});
  }

  void mark(Op& op, Form& form) {
    if (take("in_place")) {
      op.in_place = true;
    } else if (take("no_method")) {
      op.has_subject = false;
    } else if (take("cpp_only")) {
      form.in_table = false;
    } else if (take("calls ")) {
      form.in_cpp = false;
      form.callee = word();
    } else {
      throw std::runtime_error("expected in_place, no_method, cpp_only or calls");
    }
    expect("]");
  }

  /// `known` is the struct whose members these are, unless they define it.
  void parameters(Form& form, const Options* known) {
    bool keyword_only = false;
    do {
      keyword_only |= take("*, ");
      const std::size_t first = form.parameters.size();
      at_options() ? options(form) : form.parameters.push_back(parameter(known));
      for (std::size_t i = first; i < form.parameters.size(); ++i) form.parameters[i].keyword_only |= keyword_only;
      keyword_only |= form.parameters.back().spreads;
    } while (form.options == nullptr && comma());
  }

  Parameter parameter(const Options* known) {
    Parameter result{.name = {}, .type = kTypes[0]};
    result.also_positional = take("+");
    result.spreads = take("*");
    result.ignored = take("_");
    result.name = word();
    const bool has_type = take(":");
    if (has_type) result.type = type();
    result.takes_none = take("| None");
    if (take("= "))
      result.default_text = cut(rest_.starts_with('[') ? rest_.find(']') + 1 : rest_.find_first_of(",)}"));
    result.takes_none |= result.default_text == "None";
    if (known == nullptr) return result;
    Parameter member = known->member(result.name);
    member.keyword_only = false;
    return has_type ? result : member;
  }

  void options(Form& form) {
    const std::string name = word();
    const auto found = std::ranges::find(found_.options, name, &Options::name);
    const Options* known = found == found_.options.end() ? nullptr : &*found;
    Form listed;
    if (known == nullptr || rest_.starts_with('{')) {
      expect("{");
      parameters(listed, known);
      expect("}");
    } else {
      listed.parameters = known->members;
    }
    for (Parameter& member : listed.parameters) member.is_member = true;
    form.options = known != nullptr ? known : &found_.options.emplace_back(Options{name, listed.parameters});
    form.parameters.insert(form.parameters.end(), listed.parameters.begin(), listed.parameters.end());
  }

  std::string_view rest_;
  std::string family_;
  Declarations found_;
};

}  // namespace

const Parameter& Options::member(std::string_view wanted) const {
  const auto found = std::ranges::find(members, wanted, &Parameter::name);
  if (found == members.end()) throw std::runtime_error(fmt::format("{} has no member '{}'", name, wanted));
  return *found;
}

Declarations read_declarations(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(fmt::format("{}: error: it cannot be read", path));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  Parser parser(text);
  try {
    return parser.parse();
  } catch (const std::runtime_error& error) {
    // The fault may be found just after its line has ended.
    const auto line = 1 + std::count(text.data(), std::max(text.data(), parser.position() - 1), '\n');
    throw std::runtime_error(fmt::format("{}:{}: error: {}", path, line, error.what()));
  }
}

}  // namespace weft::op_generator
