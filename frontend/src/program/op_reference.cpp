#include <fmt/format.h>
#include <frontend/json.h>
#include <frontend/op_reference.h>
#include <frontend/python_ops.h>

#include <algorithm>
#include <set>

namespace weft::frontend {
namespace {

constexpr std::string_view kIntroduction = R"(# Ops

<!-- Generated from frontend/ops.def. `WEFT_UPDATE_DOCS=1 ./dev test -R files` writes it again. -->

Names, argument order and keywords are PyTorch's, in [graph files](graph-files.md) and in [Python](python.md).
Arguments after `*` are keywords only. A rank-0 tensor may stand for a number, and `3.0` for an int.
The result is a tensor unless `->` says otherwise.
)";

constexpr std::string_view kPythonIntroduction = R"(
## numbers and lists

These stand for what Python does around the tensor ops. They let a graph compute with sizes, and the prompt's `%export`
writes them. As in Python, an operator such as `add` gives a number, or joins lists, if neither operand is a tensor.
`getitem` also takes a list.

| Op | In Python |
|---|---|
)";

/// DTYPES and OPS are filled in.
constexpr std::string_view kSchema = R"({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "Weft graph file",
  "type": "object",
  "required": ["weft", "nodes", "outputs"],
  "additionalProperties": false,
  "properties": {
    "$schema": {"type": "string"},
    "weft": {"const": 1},
    "doc": {"type": "string"},
    "inputs": {
      "type": "object",
      "propertyNames": {"$ref": "#/definitions/name"},
      "additionalProperties": {"$ref": "#/definitions/input"}
    },
    "nodes": {"$ref": "#/definitions/nodes"},
    "outputs": {"type": "object", "additionalProperties": {"type": "string", "pattern": "^%[A-Za-z_][A-Za-z0-9_]*$"}}
  },
  "definitions": {
    "name": {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"},
    "value": {"type": ["number", "boolean", "null", "string", "array"], "items": {"$ref": "#/definitions/value"}},
    "input": {
      "type": "object",
      "required": ["dtype", "shape"],
      "additionalProperties": false,
      "properties": {
        "doc": {"type": "string"},
        "dtype": {"enum": DTYPES},
        "shape": {"type": "array", "items": {"anyOf": [{"type": "integer", "minimum": 0}, {"$ref": "#/definitions/name"}]}}
      }
    },
    "nodes": {
      "type": "array",
      "items": {
        "if": {"properties": {"op": {"const": "for"}}},
        "then": {"$ref": "#/definitions/loop"},
        "else": {"$ref": "#/definitions/call"}
      }
    },
    "loop": {
      "type": "object",
      "required": ["op", "var", "range", "body"],
      "additionalProperties": false,
      "properties": {
        "op": {"const": "for"},
        "doc": {"type": "string"},
        "var": {"$ref": "#/definitions/name"},
        "range": {"type": "array", "minItems": 1, "maxItems": 3, "items": {"type": ["integer", "string"]}},
        "body": {"$ref": "#/definitions/nodes"}
      }
    },
    "call": {
      "type": "object",
      "required": ["op"],
      "additionalProperties": false,
      "properties": {
        "op": {"type": "string"},
        "doc": {"type": "string"},
        "id": {"anyOf": [{"$ref": "#/definitions/name"}, {"type": "array", "items": {"$ref": "#/definitions/name"}}]},
        "args": {"type": "array", "items": {"$ref": "#/definitions/value"}},
        "kwargs": {"type": "object", "additionalProperties": {"$ref": "#/definitions/value"}}
      },
      "anyOf": [
        OPS
      ]
    }
  }
}
)";

bool is_op(std::string_view name) { return std::ranges::count(all_ops(), name, &OpInfo::name) > 0; }

std::string rule_for(const JsonArray& names, std::string_view summary, const std::set<std::string>& keywords) {
  const JsonObject op{{"enum", names}, {"description", std::string(summary)}};
  const Json keys = keywords.empty() ? Json(false) : JsonObject{{"enum", JsonArray(keywords.begin(), keywords.end())}};
  return to_text(JsonObject{{"properties", JsonObject{{"op", op}, {"kwargs", JsonObject{{"propertyNames", keys}}}}}});
}

std::string rule_for(const OpInfo& op) {
  JsonArray names{std::string(op.name)};
  if (const std::string in_place = std::string(op.name) + "_"; is_op(in_place)) names.emplace_back(in_place);
  std::set<std::string> keywords;
  for (const OpForm& form : op.forms) {
    for (const OpForm::Parameter& parameter : form.parameters) keywords.emplace(parameter.name);
  }
  return rule_for(names, op.summary, keywords);
}

/// Such as "(input: tensor, dim: int, *, dtype: dtype = None)".
std::string signature_text(const OpForm& form) {
  std::vector<std::string> parts;
  bool keywords_only = false;
  for (const OpForm::Parameter& parameter : form.parameters) {
    if (parameter.keyword_only && !keywords_only) parts.emplace_back("*");
    keywords_only = parameter.keyword_only;
    parts.push_back(fmt::format("{}: {}{}{}", parameter.name, parameter.type,
                                parameter.default_text.empty() ? "" : " = ", parameter.default_text));
  }
  return fmt::format("({}){}", fmt::join(parts, ", "),
                     form.result == "tensor" ? "" : fmt::format(" -> {}", form.result));
}

}  // namespace

std::string op_reference() {
  std::string text(kIntroduction);
  std::string_view family;
  for (const OpInfo& op : all_ops()) {
    if (op.is_in_place_form) continue;
    if (op.family != family) text += fmt::format("\n## {}\n\n| Op | Arguments | Result |\n|---|---|---|\n", op.family);
    family = op.family;
    std::vector<std::string> forms;
    forms.reserve(op.forms.size());
    for (const OpForm& form : op.forms) forms.push_back("`" + signature_text(form) + "`");
    const std::string in_place = std::string(op.name) + "_";
    text += fmt::format("| `{}`{} | {} | ", op.name, is_op(in_place) ? ", `" + in_place + "`" : "",
                        fmt::join(forms, "<br>"));
    for (const char c : op.summary) text += c == '|' || c == '*' ? std::string{'\\', c} : std::string{c};
    text += " |\n";
  }
  text += kPythonIntroduction;
  for (const PythonOp& op : python_ops()) text += fmt::format("| `{}` | `{}` |\n", op.name, op.usage);
  return text;
}

std::string graph_schema() {
  JsonArray dtypes;
  for (const std::string_view name : dtype_names()) dtypes.emplace_back(std::string(name));
  std::vector<std::string> rules;
  for (const OpInfo& op : all_ops()) {
    if (!op.is_in_place_form) rules.push_back(rule_for(op));
  }
  JsonArray names;
  for (const PythonOp& op : python_ops()) names.emplace_back(std::string(op.name));
  rules.push_back(rule_for(names, "As in Python.", {}));

  std::string schema(kSchema);
  const auto fill = [&](std::string_view blank, const std::string& text) {
    schema.replace(schema.find(blank), blank.size(), text);
  };
  fill("DTYPES", to_text(dtypes));
  fill("OPS", fmt::to_string(fmt::join(rules, ",\n        ")));
  return schema;
}

}  // namespace weft::frontend
