#include "loop_scripts.h"

#include <engine/node.h>
#include <fmt/format.h>
#include <frontend/interpreter.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

namespace weft::testing {
namespace {

std::string with_names_quoted(const std::string& text) {
  std::string json;
  bool is_in_string = false;
  bool is_in_name = false;
  for (const char c : text + " ") {
    const bool toggles = is_in_name ? std::isalnum(c) == 0 && c != '_' : c == '%' && !is_in_string;
    if (toggles) json += '"';
    is_in_name = is_in_name != toggles;
    is_in_string = is_in_string != (c == '"');
    json += c;
  }
  return json;
}

std::string between(const std::string& text, char open, char close) {
  const std::size_t start = text.find(open) + 1;
  return text.substr(start, text.rfind(close) - start);
}

std::string call_node(const std::string& line) {
  const std::size_t equals = line.find(" = ");
  const std::string left = equals == std::string::npos ? "" : line.substr(0, equals);
  const std::string right = line.substr(left.empty() ? 0 : equals + 3);
  if (left.ends_with(']')) {
    return fmt::format(R"({{"op": "setitem", "args": ["%{}", "{}", {}]}})", left.substr(0, left.find('[')),
                       between(left, '[', ']'), with_names_quoted(right));
  }
  const std::string id = left.empty() ? "" : R"("id": ")" + left + R"(", )";
  if (right.ends_with(']')) {
    return fmt::format(R"({{{}"op": "getitem", "args": ["%{}", "{}"]}})", id, right.substr(0, right.find('[')),
                       between(right, '[', ']'));
  }
  const std::string all = with_names_quoted(between(right, '(', ')'));
  const std::size_t bar = std::min(all.find('|'), all.size() - 1);
  return fmt::format(R"({{{}"op": "{}", "args": [{}], "kwargs": {{{}}}}})", id, right.substr(0, right.find('(')),
                     all.substr(0, bar), all.substr(bar + 1));
}

void forget_names(std::vector<frontend::Statement>& statements) {
  for (frontend::Statement& statement : statements) {
    statement.names = nullptr;
    forget_names(statement.body);
  }
}

}  // namespace

std::string graph_of_script(const std::string& script) {
  std::string text = script;
  std::ranges::replace(text, ';', '\n');
  std::istringstream lines(text);
  std::string nodes;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line != "end" && nodes.ends_with('}')) nodes += ",\n";
    if (line.starts_with("for ")) {
      const std::size_t in = line.find(" in ");
      nodes += fmt::format(R"({{"op": "for", "var": "{}", "range": [{}], "body": [)", line.substr(4, in - 4),
                           with_names_quoted(line.substr(in + 4)));
    } else {
      nodes += line == "end" ? "]}" : call_node(line);
    }
  }
  return R"({"weft": 1, "outputs": {"y": "%y"}, "inputs": {"x": {"dtype": "float32", "shape": ["n", 3]},
             "w": {"dtype": "int64", "shape": [3, "n"]}}, "nodes": [)" +
         nodes + "]}";
}

NamedTensors inputs_of_length(std::int64_t n, Device device) {
  const Tensor numbers = arange(3 * n, {.device = device}) * 7919 % 101 - 40;
  return {{"x", (numbers / 37).view({n, 3})}, {"w", numbers.view({3, n})}};
}

frontend::GraphProgram unrolled(frontend::GraphProgram program) {
  forget_names(program.statements);
  return program;
}

std::string outcome_of(const frontend::GraphProgram& program, const NamedTensors& inputs, Device device) {
  manual_seed(1);
  try {
    Tensor y = build_graph(program, inputs, device).outputs.at("y");
    const double next = rand({}, {.dtype = DType::Float64, .device = Device::reference()}).item<double>();
    evaluate_outputs({y}, program, inputs);
    std::vector<unsigned char> bytes(static_cast<std::size_t>(y.numel() * size_of(y.dtype())));
    // No op promises the sign of a NaN.
    (is_floating(y.dtype()) ? where(y.isnan(), NAN, y) : y).copy_to_host(bytes.data());
    return fmt::format("{} {} {} {:02x} {}", name_of(y.dtype()), to_string(y.shape()), y.is_contiguous(),
                       fmt::join(bytes, ""), next);
  } catch (const Error& error) {
    return std::string("error: ") + error.what();
  }
}

std::uint64_t nodes_to_build(const frontend::GraphProgram& program, std::int64_t n) {
  const NamedTensors inputs = inputs_of_length(n, Device::reference());
  const std::uint64_t before = engine::Node::births;
  build_graph(program, inputs, Device::reference());
  return engine::Node::births - before;
}

}  // namespace weft::testing
