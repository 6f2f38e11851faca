#include <codegen/cuda.h>
#include <fmt/core.h>

namespace weft::codegen::cuda {
namespace {

struct Describer {
  std::string& text;
  std::string indent = "// ";

  void describe(const std::vector<Command>& commands) const {
    for (const Command& command : commands) std::visit(*this, command);
  }

  void operator()(const Launch& launch) const {
    text += fmt::format("{}launch source {}: {} blocks of {} threads", indent, launch.source, launch.blocks,
                        launch.threads);
    text += launch.bytes_moved > 0 ? fmt::format(", {} bytes\n", launch.bytes_moved) : "\n";
  }
  void operator()(const MatrixProduct& product) const {
    text += fmt::format("{}cuBLAS: {} x [{}, {}] @ [{}, {}] in {}\n", indent, product.batch, product.rows,
                        product.depth, product.depth, product.columns, name_of(product.dtype));
  }
  void operator()(const FourierCall& /*call*/) const { text += indent + "cuFFT\n"; }
  void operator()(const Repeat& repeat) const {
    text += fmt::format("{}{} times:\n", indent, repeat.loop.steps);
    Describer{text, indent + "  "}.describe(repeat.commands);
  }
};

}  // namespace

std::string describe_commands(const Program& program) {
  std::string text;
  Describer{text}.describe(program.commands);
  return text;
}

}  // namespace weft::codegen::cuda
