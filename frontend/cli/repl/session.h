// The state of the prompt: its variables, its functions, and how they came about.
#pragma once

#include "measure.h"
#include "repl/compiler.h"
#include "repl/history.h"

namespace weft::cli {

class Session {
 public:
  explicit Session(Device device) : device_(device) {}

  /// Runs the Python in `source` from `begin`. If it throws, the session is as it was.
  void run(std::string_view source, std::size_t begin);
  void load(const NamedTensors& tensors);

  /// Builds the tensors of an expression anew on a device, from the session's random and loaded tensors. The session
  /// stays as it is.
  [[nodiscard]] std::function<Builder(Device)> recipe(std::string_view source, std::size_t begin) const;

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] const Functions& functions() const { return functions_; }
  [[nodiscard]] const frontend::Interpreter::Variables& variables() const { return variables_; }
  /// Throws unless the name stands for a tensor.
  [[nodiscard]] const Tensor& tensor(const std::string& name) const;

 private:
  void commit(History entries);
  void undo_writes(const History& entries);
  /// Throws the StatementError of the statement that faults.
  void blame_fault(History& entries);

  Device device_;
  frontend::Interpreter::Variables variables_;
  Functions functions_;
  History history_;
};

/// As Python prints it.
std::string repr(const frontend::Value& value);

}  // namespace weft::cli
