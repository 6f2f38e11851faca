// From a graph file's JSON to a GraphProgram.
#include <engine/float_mode.h>
#include <fmt/format.h>
#include <frontend/file_io.h>
#include <frontend/json.h>
#include <frontend/program.h>
#include <frontend/python_ops.h>
#include <frontend/suggest.h>

#include <algorithm>
#include <cmath>
#include <memory_resource>
#include <unordered_map>

#include "program/rolling/loop_names.h"

namespace weft::frontend {
namespace {

using Keys = std::initializer_list<std::string_view>;

template <class Kind>
const Kind& expect(const Json& json, std::string_view what, std::string_view kind) {
  if (json.as<Kind>() == nullptr) fail("{} must be {}, but is {}", what, kind, describe(json));
  return *json.as<Kind>();
}

void check_keys(const Json& json, std::string_view what, Keys keys) {
  for (const auto& [key, value] : expect<JsonObject>(json, what, "an object")) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    const std::string nearest = suggestion(key, keys);
    fail("unknown key '{}'{}", key,
         nearest.empty() ? fmt::format("; the keys are {}", fmt::join(keys, ", ")) : nearest);
  }
}

/// Null stands for a key that is left out.
const Json* optional_key(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  return value != nullptr && value->as<std::monostate>() == nullptr ? value : nullptr;
}

const Json& required_key(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  if (value == nullptr) fail("the key '{}' is missing", key);
  return *value;
}

/// Some writers of JSON have only floats, so 3.0 counts.
std::optional<std::int64_t> whole_number(const Json& json) {
  if (const auto* integer = json.as<std::int64_t>()) return *integer;
  const auto* real = json.as<double>();
  if (real != nullptr && *real == std::trunc(*real) && std::abs(*real) < 0x1p63)
    return static_cast<std::int64_t>(*real);
  return std::nullopt;
}

std::string checked_name(const std::string& name) {
  if (!is_identifier(name)) fail("'{}' is not a name: use letters, digits and _, and no digit first", name);
  return name;
}

DType read_dtype(const Json& json) {
  const auto& name = expect<std::string>(json, "'dtype'", "a dtype's name");
  if (const std::optional<DType> dtype = dtype_named(name)) return *dtype;
  fail("unknown dtype '{}'{}", name, suggestion(name, dtype_names()));
}

Argument read_string(const std::string& text) {
  if (text.find('%') != std::string::npos) return Expression(text);
  if (const std::optional<DType> dtype = dtype_named(text)) return Value(*dtype);
  if (text == "inf" || text == "-inf") return Value(text == "inf" ? HUGE_VAL : -HUGE_VAL);
  if (text == "nan") return Value(std::nan(""));
  return Value(text);
}

Argument read_argument(const Json& json);

Arguments read_arguments(const JsonArray& array) {
  Arguments arguments;
  arguments.reserve(array.size());
  for (const Json& item : array) arguments.push_back(read_argument(item));
  return arguments;
}

Argument read_argument(const Json& json) {
  if (const auto* text = json.as<std::string>()) return read_string(*text);
  if (const auto* integer = json.as<std::int64_t>()) return Value(*integer);
  if (const auto* real = json.as<double>()) return Value(*real);
  if (const auto* flag = json.as<bool>()) return Value(*flag);
  if (const auto* array = json.as<JsonArray>()) return Argument::list(read_arguments(*array));
  if (json.as<JsonObject>() != nullptr) fail("an argument cannot be an object; keywords go in 'kwargs'");
  return Value();
}

void read_indexing(const JsonArray& arguments, Statement& statement) {
  const bool writes = statement.op == "setitem";
  if (arguments.size() != (writes ? 3 : 2) || !statement.keywords.empty()) {
    fail("{} takes the args [tensor, index{}] and no kwargs", statement.op, writes ? ", value" : "");
  }
  if (writes && (statement.unpacks || !statement.ids.empty())) fail("setitem has no result, so it takes no 'id'");
  statement.arguments.push_back(read_argument(arguments[0]));
  statement.arguments.emplace_back(
      Expression(expect<std::string>(arguments[1], "the index", R"(a string, such as ":, 1:")")));
  if (writes) statement.arguments.push_back(read_argument(arguments[2]));
}

class GraphReader {
 public:
  GraphProgram read(const Json& root) {
    expect<JsonObject>(root, "a graph file", "an object");
    if (const Json* version = root.find("weft"); version != nullptr && whole_number(*version) != 1) {
      fail("the format version ('weft') is {}, and this Weft reads version 1", describe(*version));
    }
    check_keys(root, "a graph file", {"weft", "doc", "inputs", "nodes", "outputs", "$schema"});
    required_key(root, "weft");
    GraphProgram program;
    if (const Json* doc = optional_key(root, "doc")) program.doc = expect<std::string>(*doc, "'doc'", "a string");
    if (const Json* inputs = optional_key(root, "inputs")) program.inputs = read_inputs(*inputs);
    const auto& nodes = expect<JsonArray>(required_key(root, "nodes"), "'nodes'", "a list");
    last_mentions_.reserve(nodes.size());
    try {
      program.statements = read_block(nodes);
    } catch (const Error& error) {
      fail("{}: {}", place(), error.what());
    }
    for (const auto& output : expect<JsonObject>(required_key(root, "outputs"), "'outputs'", "an object")) {
      const auto read_id = [&] { return read_output(output.second); };
      program.outputs.push_back({output.first, in_context("output '" + output.first + "'", read_id)});
    }
    for (const auto& [name, position] : last_mentions_) {
      if (position < program.statements.size()) program.statements[position].expiring.push_back(name);
    }
    note_loop_names(program);
    return program;
  }

 private:
  std::vector<GraphProgram::Input> read_inputs(const Json& json) {
    std::vector<GraphProgram::Input> inputs;
    for (const auto& member : expect<JsonObject>(json, "'inputs'", "an object")) {
      inputs.push_back(
          in_context("input '" + member.first + "'", [&] { return read_input(member.first, member.second); }));
    }
    for (const GraphProgram::Input& input : inputs) {
      if (last_mentions_.contains(input.name)) fail("'{}' names both an input and a size", input.name);
      define(input.name);
    }
    return inputs;
  }

  GraphProgram::Input read_input(const std::string& name, const Json& json) {
    check_keys(json, "its declaration", {"dtype", "shape", "doc"});
    GraphProgram::Input input{checked_name(name), read_dtype(required_key(json, "dtype")), {}};
    for (const Json& size : expect<JsonArray>(required_key(json, "shape"), "'shape'", "a list")) {
      if (const auto* text = size.as<std::string>()) {
        input.shape.emplace_back(define(*text));
      } else if (const std::optional<std::int64_t> number = whole_number(size); number && *number >= 0) {
        input.shape.emplace_back(*number);
      } else {
        fail("a size is an integer from 0 up, or a name such as \"batch\", but got {}", describe(size));
      }
    }
    return input;
  }

  std::string read_output(const Json& json) {
    const auto* text = json.as<std::string>();
    if (text == nullptr || !text->starts_with('%') || !is_identifier(text->substr(1))) {
      fail("expected an id with its %, such as \"%result\", but got {}", describe(json));
    }
    use(text->substr(1));
    return text->substr(1);
  }

  std::vector<Statement> read_block(const JsonArray& nodes) {
    std::vector<Statement> statements;
    statements.reserve(nodes.size());
    path_.emplace_back();
    for (const Json& node : nodes) {
      path_.back() = {statements.size(), &node};
      if (++nodes_ > kMaxNodes) fail("the graph passes the limit of {} nodes", kMaxNodes);
      const Json* op = node.find("op");
      const bool is_loop = op != nullptr && op->as<std::string>() != nullptr && *op->as<std::string>() == "for";
      statements.push_back(is_loop ? read_loop(node) : read_call(node));
    }
    path_.pop_back();
    return statements;
  }

  Statement read_loop(const Json& node) {
    check_keys(node, "a node", {"op", "var", "range", "body", "doc"});
    Statement loop{.op = "for"};
    loop.arguments = read_arguments(expect<JsonArray>(required_key(node, "range"), "'range'", "a list"));
    if (loop.arguments.empty() || loop.arguments.size() > 3) {
      fail("'range' takes one to three values, but has {}", loop.arguments.size());
    }
    use_names(loop);
    loop.ids = {define(expect<std::string>(required_key(node, "var"), "'var'", "a name"))};
    loop.body = read_block(expect<JsonArray>(required_key(node, "body"), "'body'", "a list"));
    return loop;
  }

  Statement read_call(const Json& node) {
    check_keys(node, "a node", {"id", "op", "args", "kwargs", "doc"});
    Statement call{.op = expect<std::string>(required_key(node, "op"), "'op'", "a name")};
    if (!is_program_op(call.op)) fail("unknown op '{}'{}", call.op, suggestion(call.op, program_op_names()));
    if (const Json* id = optional_key(node, "id")) {
      call.unpacks = id->as<JsonArray>() != nullptr;
      for (const Json& name : call.unpacks ? std::span(*id->as<JsonArray>()) : std::span(id, 1)) {
        call.ids.push_back(expect<std::string>(name, "'id'", "a name or a list of names"));
      }
    }
    if (const Json* keywords = optional_key(node, "kwargs")) {
      for (const auto& [key, value] : expect<JsonObject>(*keywords, "'kwargs'", "an object")) {
        call.keywords.emplace_back(key, read_argument(value));
      }
    }
    static const JsonArray kNoArguments;
    const Json* listed = optional_key(node, "args");
    const JsonArray& arguments = listed != nullptr ? expect<JsonArray>(*listed, "'args'", "a list") : kNoArguments;
    if (call.takes_index()) {
      read_indexing(arguments, call);
    } else {
      call.arguments = read_arguments(arguments);
    }
    use_names(call);
    for (const std::string& id : call.ids) define(id);
    return call;
  }

  /// The position of the top-level node that is being read. Outputs come after every node.
  [[nodiscard]] std::size_t now() const { return path_.empty() ? SIZE_MAX : path_[0].position; }

  std::string define(const std::string& name) {
    last_mentions_[checked_name(name)] = now();
    return name;
  }

  void use(const std::string& name) {
    if (const auto known = last_mentions_.find(name); known != last_mentions_.end()) {
      known->second = now();
      return;
    }
    std::vector<std::string_view> names;
    names.reserve(last_mentions_.size());
    for (const auto& [defined, position] : last_mentions_) names.emplace_back(defined);
    fail("'%{}' is not an input, a size or the id of an earlier node{}", name, suggestion(name, names));
  }

  void use_names(const Statement& statement) {
    statement.for_each_name_read([&](std::string_view name) { use(std::string(name)); });
  }

  /// Such as "nodes[1].body[2] (id 'term', op mul)".
  [[nodiscard]] std::string place() const {
    std::string text;
    for (const PathItem& item : path_) text += fmt::format("{}[{}]", text.empty() ? "nodes" : ".body", item.position);
    std::vector<std::string> facts;
    const auto mention = [&](std::string_view key, std::string_view quote) {
      const Json* value = path_.back().node->find(key);
      if (value == nullptr || value->as<std::string>() == nullptr) return;
      facts.push_back(fmt::format("{0} {1}{2:.80}{1}", key, quote, *value->as<std::string>()));
    };
    mention("id", "'");
    mention("op", "");
    return facts.empty() ? text : fmt::format("{} ({})", text, fmt::join(facts, ", "));
  }

  struct PathItem {
    std::size_t position = 0;
    const Json* node = nullptr;
  };
  std::vector<PathItem> path_;
  /// Freeing a million names one by one, in the order of their hashes, would take as long as reading the file.
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<std::string, std::size_t> last_mentions_{&arena_};
  std::int64_t nodes_ = 0;
};

}  // namespace

GraphProgram read_graph(std::string_view json) {
  const DefaultFloatMode mode;
  return GraphReader().read(parse_json(json));
}

}  // namespace weft::frontend
