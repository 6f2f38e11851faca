#include "repl/export.h"

#include <engine/check.h>
#include <frontend/python_ops.h>

#include <algorithm>

#include "repl/emitter.h"

namespace weft::cli {
namespace {

using frontend::GraphProgram;
using frontend::Statement;

/// Takes out the statements that only the prompt knows.
void remove_prompt_ops(std::vector<Statement>& statements) {
  std::erase_if(statements, [](const Statement& one) { return one.op == "print" || one.op == "manual_seed"; });
  for (Statement& statement : statements) {
    if (statement.op == "show") statement.op = "py.value";
    remove_prompt_ops(statement.body);
  }
}

class ProgramWriter {
 public:
  explicit ProgramWriter(Dependencies needed) : needed_(std::move(needed)) {}

  GraphProgram write(const std::vector<std::string>& outputs) {
    for (std::size_t i = 0; i < needed_.entries.size(); ++i) {
      const Entry& entry = needed_.entries[i];
      if (const auto given = needed_.inputs.find(i); given != needed_.inputs.end()) {
        add_input(i, given->second);
      } else if (is_source(entry.statement) && !entry.statement.unpacks) {
        add_input(i, entry.sources.at(0));
      } else {
        program_.statements.push_back(entry.statement);
      }
      frontend::for_each_statement({&entry.statement, 1},
                                   [&](const Statement& one) { taken_.insert(one.ids.begin(), one.ids.end()); });
    }
    remove_prompt_ops(program_.statements);
    for (const std::string& name : outputs) program_.outputs.push_back({name, name});
    return std::move(program_);
  }

 private:
  /// Inputs and sizes are bound before the first node, so their names must differ from all that came before.
  std::string unique(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !taken_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
    return name;
  }

  /// A name for a source that the prompt made up a name for, as in `x = rand(3) / 10`.
  [[nodiscard]] std::string wanted_name(std::size_t position) const {
    const std::string& id = needed_.entries[position].statement.ids[0];
    return is_temporary(id) ? needed_.entries[position].statement.op : id;
  }

  /// The first statement after `position` that reads the sizes of `id`.
  [[nodiscard]] const Statement* size_reader(std::size_t position, const std::string& id) const {
    const Statement* reader = nullptr;
    std::set<std::string, std::less<>> same{id};
    for (const Entry& entry : std::span(needed_.entries).subspan(position + 1)) {
      frontend::for_each_statement({&entry.statement, 1}, [&](const Statement& one) {
        bool reads = false;
        one.for_each_name_read([&](std::string_view name) { reads = reads || same.contains(name); });
        if (reads && one.op == "py.value") same.insert(one.ids.begin(), one.ids.end());
        if (reads && reader == nullptr && (one.op == "size" || one.op == "py.len")) reader = &one;
      });
    }
    return reader;
  }

  void add_input(std::size_t position, const frontend::Value& value) {
    const std::string& id = needed_.entries[position].statement.ids[0];
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr) fail("an input must be a tensor, but '{}' is {}", id, frontend::describe(value));
    GraphProgram::Input input{unique(wanted_name(position)), tensor->dtype(), {}};
    const Statement* reader = size_reader(position, id);
    for (std::size_t axis = 0; axis < tensor->shape().size(); ++axis) {
      if (reader == nullptr) {
        input.shape.emplace_back(tensor->shape()[axis]);
      } else if (reader->unpacks && reader->ids.size() == tensor->shape().size() &&
                 !reader->ids[axis].starts_with('_')) {
        input.shape.emplace_back(unique(reader->ids[axis]));
      } else {
        input.shape.emplace_back(unique(fmt::format("{}_size{}", input.name, axis)));
      }
    }
    if (input.name != id) {
      program_.statements.push_back(
          {.op = "py.value", .ids = {id}, .arguments = {frontend::Expression("%" + input.name)}});
    }
    program_.inputs.push_back(std::move(input));
  }

  Dependencies needed_;
  GraphProgram program_;
  std::set<std::string> taken_;
};

}  // namespace

GraphProgram program_of(History history, const std::set<std::string>& inputs, const std::vector<std::string>& outputs,
                        Device device) {
  return ProgramWriter(dependencies(std::move(history), outputs, inputs, device)).write(outputs);
}

}  // namespace weft::cli
