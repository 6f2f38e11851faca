// Runs programs: each statement calls an op, so the result is a lazy graph.
#pragma once

#include <frontend/program.h>
#include <weft/files.h>

#include <unordered_map>

namespace weft::frontend {

/// Its message names the node, with the round of each loop around it, and then the cause.
class StatementError : public Error {
 public:
  StatementError(const std::string& place, const Error& cause, std::string rounds, std::size_t origin);

  std::string cause;
  /// The cause is an engine::FaultError, so it may belong to an earlier node that was still lazy.
  bool is_fault;
  /// Such as "t = 2". Empty outside loops.
  std::string rounds;
  std::size_t origin;
};

class Interpreter {
 public:
  using Variables = std::unordered_map<std::string, Value>;

  explicit Interpreter(Device device) : device_(device) {}
  virtual ~Interpreter() = default;

  /// Throws StatementError. What ran before the error stays done.
  void run(std::span<const Statement> statements);
  [[nodiscard]] Value value_of(const Argument& argument) const;
  [[nodiscard]] Device device() const { return device_; }

  Variables variables;

 protected:
  /// Runs a statement that is no loop, and returns what its ids get. For setitem, that is the tensor written to.
  virtual Value execute(const Statement& statement);

 private:
  /// One for each list of statements that is running, outermost first.
  struct Frame {
    const Statement* statement = nullptr;
    std::size_t position = 0;
    std::int64_t round = 0;
  };

  void run_block(std::span<const Statement> statements);
  void run_loop(const Statement& loop);
  void count_node();
  [[nodiscard]] Value call(const Statement& statement) const;
  [[nodiscard]] Value index(const Statement& statement) const;
  void bind(const Statement& statement, Value result);
  [[nodiscard]] const Value& lookup(std::string_view name) const;
  [[nodiscard]] Expression::Resolver resolver() const;
  [[nodiscard]] StatementError located(const Error& error) const;

  Device device_;
  std::vector<Frame> frames_;
  std::int64_t nodes_run_ = 0;
};

/// The lazy results of a program.
struct BuiltGraph {
  NamedTensors outputs;
  /// The last values of those of the watched inputs that the program wrote to.
  NamedTensors written;
};

/// Checks the inputs against their declarations, and never changes them.
BuiltGraph build_graph(const GraphProgram& program, const NamedTensors& inputs, Device device,
                       const std::vector<std::string>& watched = {});

/// Evaluates the outputs together. If a kernel faults, finds the node that is to blame and throws its StatementError.
void evaluate_outputs(const std::vector<Tensor>& outputs, const GraphProgram& program, const NamedTensors& inputs);

/// In lists too.
std::vector<Tensor> tensors_in(const Value& value);

}  // namespace weft::frontend
