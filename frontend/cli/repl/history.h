// What a session has run, kept so that it can run again: to undo an error, to explain or time a value that is
// computed already, and to write a graph file.
#pragma once

#include <frontend/interpreter.h>

#include <set>

namespace weft::cli {

/// A top-level statement.
struct Entry {
  frontend::Statement statement;
  /// The random and loaded tensors that it got, in order. A replay gets the same.
  std::vector<Tensor> sources = {};
};
using History = std::vector<Entry>;

bool is_source(const frontend::Statement& statement);
bool writes_in_place(const frontend::Statement& statement);

/// Runs entries, and adds to their sources where those run out. It prints nothing and sets no seed.
class Player : public frontend::Interpreter {
 public:
  using Interpreter::Interpreter;
  void play(Entry& entry);
  void play(History& history);

 protected:
  frontend::Value execute(const frontend::Statement& statement) override;

 private:
  std::vector<Tensor>* sources_ = nullptr;
  std::size_t sources_used_ = 0;
};

/// The entries that some names' last values depend on, through names and through writes to aliases.
struct Dependencies {
  History entries;
  /// The positions of the entries that stand for inputs, with the value that each gave.
  std::map<std::size_t, frontend::Value> inputs;
};

/// The last assignment to each of `inputs` counts as given, so what led to it is left out.
Dependencies dependencies(History history, const std::vector<std::string>& outputs, const std::set<std::string>& inputs,
                          Device device);

}  // namespace weft::cli
