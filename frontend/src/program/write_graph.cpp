// From a GraphProgram to a graph file's JSON, with one node on each line.
#include <engine/check.h>
#include <fmt/format.h>
#include <frontend/json.h>
#include <frontend/program.h>

#include <cmath>

namespace weft::frontend {
namespace {

Json to_json(const Value& value);
Json to_json(const Argument& argument);

template <class Item>
JsonArray to_array(const std::vector<Item>& items) {
  JsonArray array;
  array.reserve(items.size());
  for (const Item& item : items) array.push_back(to_json(item));
  return array;
}

Json to_json(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) {
    if (std::isfinite(*real)) return *real;
    return std::string(std::isnan(*real) ? "nan" : *real > 0 ? "inf" : "-inf");
  }
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* dtype = std::get_if<DType>(&value)) return std::string(name_of(*dtype));
  if (const auto* list = std::get_if<List>(&value)) return to_array(*list);
  ensure(!std::holds_alternative<Tensor>(value), "a program's literal is a tensor");
  return {};
}

Json to_json(const Argument& argument) {
  if (const auto* expression = std::get_if<Expression>(&argument)) return expression->text();
  if (const auto* items = std::get_if<Arguments>(&argument)) return to_array(*items);
  return to_json(std::get<Value>(argument));
}

std::string call_text(const Statement& call) {
  JsonObject node;
  if (call.unpacks) {
    node.emplace_back("id", JsonArray(call.ids.begin(), call.ids.end()));
  } else if (!call.ids.empty()) {
    node.emplace_back("id", call.ids[0]);
  }
  node.emplace_back("op", call.op);
  if (!call.arguments.empty()) node.emplace_back("args", to_array(call.arguments));
  JsonObject keywords;
  for (const auto& [key, argument] : call.keywords) keywords.emplace_back(key, to_json(argument));
  if (!keywords.empty()) node.emplace_back("kwargs", std::move(keywords));
  return to_text(std::move(node));
}

/// One line for each item, between two brackets.
std::string block_text(const std::vector<std::string>& lines, std::string_view brackets, const std::string& indent) {
  if (lines.empty()) return std::string(brackets);
  const std::string separator = ",\n  " + indent;
  return fmt::format("{0}\n  {1}{2}\n{1}{3}", brackets[0], indent, fmt::join(lines, separator), brackets[1]);
}

std::string nodes_text(const std::vector<Statement>& statements, const std::string& indent) {
  std::vector<std::string> lines;
  for (const Statement& statement : statements) {
    if (statement.is_loop()) {
      lines.push_back(fmt::format(R"({{"op": "for", "var": {}, "range": {}, "body": {}}})", to_text(statement.ids[0]),
                                  to_text(to_array(statement.arguments)), nodes_text(statement.body, indent + "  ")));
    } else {
      lines.push_back(call_text(statement));
    }
  }
  return block_text(lines, "[]", indent);
}

std::string input_text(const GraphProgram::Input& input) {
  JsonArray shape;
  for (const auto& size : input.shape) std::visit([&](const auto& value) { shape.emplace_back(value); }, size);
  const JsonObject declaration{{"dtype", std::string(name_of(input.dtype))}, {"shape", std::move(shape)}};
  return to_text(input.name) + ": " + to_text(declaration);
}

}  // namespace

std::string write_graph(const GraphProgram& program) {
  std::vector<std::string> inputs;
  inputs.reserve(program.inputs.size());
  for (const GraphProgram::Input& input : program.inputs) inputs.push_back(input_text(input));
  JsonObject outputs;
  for (const GraphProgram::Output& output : program.outputs) outputs.emplace_back(output.name, "%" + output.id);

  std::vector<std::string> lines{R"("weft": 1)"};
  if (!program.doc.empty()) lines.push_back(R"("doc": )" + to_text(program.doc));
  lines.push_back(R"("inputs": )" + block_text(inputs, "{}", "  "));
  lines.push_back(R"("nodes": )" + nodes_text(program.statements, "  "));
  lines.push_back(R"("outputs": )" + to_text(std::move(outputs)));
  return block_text(lines, "{}", "") + "\n";
}

}  // namespace weft::frontend
