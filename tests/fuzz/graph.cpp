// The graph loader, its writer, and the interpreter on small graphs.
#include <engine/check.h>
#include <frontend/interpreter.h>
#include <weft/functions.h>

#include "fuzz.h"

namespace weft::frontend {
namespace {

/// Stops where a graph is merely large, which would cost the fuzzer its speed.
class SmallInterpreter final : public Interpreter {
 public:
  SmallInterpreter() : Interpreter(Device::reference()) {}

 private:
  Value execute(const Statement& statement) override {
    if (++calls_ > 100) fail("too many calls");
    Value result = Interpreter::execute(statement);
    for (const Tensor& tensor : tensors_in(result)) {
      for (const std::int64_t size : tensor.shape()) {
        if (size > 1000 || tensor.numel() > 1000) fail("too large");
      }
      if (!is_in_rolled_loop()) tensor.eval();
    }
    return result;
  }

  void inspect_rolled(std::int64_t steps, const std::vector<Tensor>& results) override {
    // The loops may be inside one another.
    if (steps > 100 || steps_ * steps > 10'000) fail("too many steps");
    steps_ *= steps;
    if (!is_in_rolled_loop()) eval(results);
  }

  int calls_ = 0;
  std::int64_t steps_ = 1;
};

bool runs(const GraphProgram& program) {
  SmallInterpreter interpreter;
  for (const GraphProgram::Input& input : program.inputs) {
    interpreter.variables[input.name] = arange(6, {.device = Device::reference()}).view({2, 3}).to(input.dtype);
    for (const GraphProgram::Input::Size& size : input.shape) {
      if (const auto* name = std::get_if<std::string>(&size)) interpreter.variables[*name] = std::int64_t{3};
    }
  }
  try {
    interpreter.run(program.statements);
  } catch (const StatementError&) {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace weft::frontend

int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace weft::frontend;
  GraphProgram program;
  try {
    program = read_graph({bytes, size});
  } catch (const weft::Error&) {
    return 0;
  }
  const std::string text = write_graph(program);
  weft::ensure(write_graph(read_graph(text)) == text, "a graph changed when it was written and read");
  runs(program);
  return 0;
}
