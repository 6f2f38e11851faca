// Runs programs: each statement calls an op, so the result is a lazy graph.
#pragma once

#include <frontend/program.h>
#include <weft/files.h>

#include <unordered_map>
#include <unordered_set>

namespace weft::frontend {

struct Guess;
class Round;
struct Rounds;

/// Its message names the node, with the round of each loop around it, and then the cause.
class StatementError : public Error {
 public:
  StatementError(const std::string& place, const Error& cause);

  /// The cause is an engine::FaultError, so it may belong to an earlier node that was still lazy.
  bool is_fault;
  /// The cause is the limit on nodes.
  bool is_past_limit;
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
  /// Sees a rolled loop's results before any name does. If it throws a fault, fewer steps are tried.
  virtual void inspect_rolled(std::int64_t /*steps*/, const std::vector<Tensor>& /*results*/) {}
  /// Its tensors then have no values.
  [[nodiscard]] bool is_in_rolled_loop() const { return round_ != nullptr; }

 private:
  /// One for each list of statements that is running, outermost first.
  struct Frame {
    const Statement* statement = nullptr;
    std::size_t position = 0;
    std::int64_t round = 0;
    /// For a loop: the rounds that have not begun, and whether they will all be unrolled.
    const Rounds* rounds_left = nullptr;
    bool is_unrolled = false;
  };
  struct Rolled {
    std::int64_t rounds = 0;
    /// How many more must run plainly after them.
    std::int64_t tail = 0;
    /// Why there are none, and whether a later try would fare no better.
    std::string obstacle = {};
    bool is_hopeless = false;
  };

  void run_block(std::span<const Statement> statements);
  void run_loop(const Statement& loop);
  [[nodiscard]] Rounds rounds_of(const Statement& loop) const;
  std::string roll_what_can_be(const Statement& loop, const LoopNames& names, Rounds& rounds);
  void run_rounds(const Statement& loop, Rounds& rounds, std::int64_t count);
  void note_unrolled(const std::string& obstacle);
  [[nodiscard]] bool expands_past(std::int64_t budget, const Frame& frame) const;
  void count_node();
  [[nodiscard]] std::int64_t nodes_left() const;
  [[noreturn]] void refuse_expansion() const;

  // In program/rolling/roll.cpp.
  Rolled try_to_roll(const Statement& loop, const LoopNames& names, const Rounds& rounds);
  Rolled roll(const Statement& loop, const LoopNames& names, const Rounds& rounds, Guess& guess,
              bool& has_changed_tensors);
  void run_step(const Statement& loop, const LoopNames& names, const Rounds& rounds, std::int64_t block);
  Value execute_in_round(const Statement& statement);

  [[nodiscard]] Value call(const Statement& statement) const;
  [[nodiscard]] Value index(const Statement& statement) const;
  void bind(const Statement& statement, Value result);
  [[nodiscard]] const Value& lookup(std::string_view name) const;
  [[nodiscard]] Expression::Resolver resolver() const;
  [[nodiscard]] StatementError located(const Error& error) const;

  Device device_;
  std::vector<Frame> frames_;
  std::int64_t nodes_run_ = 0;

  /// That of the innermost loop that is being rolled.
  Round* round_ = nullptr;
  bool has_long_lists_ = false;
  std::int64_t nodes_before_round_ = 0;
  /// In tries to roll that came to nothing.
  std::int64_t nodes_wasted_ = 0;
  /// The loops that could not be rolled, and the reason for the last.
  std::unordered_set<const Statement*> unrolled_;
  std::string why_unrolled_;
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
