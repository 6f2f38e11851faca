// The form that graph files are read into.
#pragma once

#include <frontend/index.h>

namespace weft::frontend {

constexpr std::int64_t kMaxGraphBytes = std::int64_t{1} << 30;
/// Of the nodes that one run executes, where the body of a rolled loop runs once. Each round counts as a node too.
constexpr std::int64_t kMaxNodes = 10'000'000;

struct Argument;
struct LoopNames;
using Arguments = std::vector<Argument>;

/// A literal, an expression over names (or an index), or a list that has such an expression in it.
struct Argument : std::variant<Value, Expression, Arguments> {
  using variant::variant;

  /// A literal if every item is one.
  static Argument list(Arguments items);
  void for_each_name(const std::function<void(std::string_view)>& visit) const;
};

/// An op call, or a loop if `op` is "for". A loop's only id is its variable, and its arguments are those of range().
struct Statement {
  std::string op;
  std::vector<std::string> ids = {};
  /// The ids take the parts of the result, as in Python's `a, b = f()`.
  bool unpacks = false;
  Arguments arguments = {};
  std::vector<std::pair<std::string, Argument>> keywords = {};
  std::vector<Statement> body = {};
  /// The names that nothing after it reads, so that their tensors can be let go.
  std::vector<std::string> expiring = {};
  /// A loop without them is unrolled.
  std::shared_ptr<const LoopNames> names = {};

  [[nodiscard]] bool is_loop() const { return op == "for"; }
  /// Its second argument is an Expression that is an index.
  [[nodiscard]] bool takes_index() const { return op == "getitem" || op == "setitem"; }
  /// Leaves out the body.
  void for_each_name_read(const std::function<void(std::string_view)>& visit) const;
};

/// Visits the statements and those in their bodies, in the order of the text.
void for_each_statement(std::span<const Statement> statements, const std::function<void(const Statement&)>& visit);

struct GraphProgram {
  struct Input {
    /// A number, or a name that the tensor's size binds.
    using Size = std::variant<std::int64_t, std::string>;
    std::string name;
    DType dtype = DType::Float32;
    std::vector<Size> shape;

    /// Such as "float32 [batch, 3]".
    [[nodiscard]] std::string type_text() const;
  };
  struct Output {
    std::string name;
    std::string id;
  };

  std::string doc;
  std::vector<Input> inputs;
  std::vector<Statement> statements;
  std::vector<Output> outputs;

  [[nodiscard]] std::vector<std::string> input_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;
  /// It must be there.
  [[nodiscard]] const Input& input(std::string_view name) const;
};

/// As in C.
bool is_identifier(std::string_view text);
/// As the exporter spells a module's path: layer_0_weight for "layer.0.weight", and _0_bias for "0.bias".
std::string as_identifier(std::string_view text);

/// Throws weft::Error for all that is wrong whatever the inputs are: syntax, keys, ops and names.
GraphProgram read_graph(std::string_view json);
std::string write_graph(const GraphProgram& program);

}  // namespace weft::frontend
