#include <engine/loop_ir.h>
#include <fmt/format.h>

namespace weft::engine {
namespace {

using CodeInstruction = BasicInstruction<Parameter>;

std::string text_of(Parameter number) { return fmt::format("{}{}", number.is_argument ? "$" : "", number.value); }

void add_term(std::string& sum, Parameter factor, const std::string& variable) {
  if (factor.is(0)) return;
  if (!sum.empty()) sum += " + ";
  if (variable.empty() || !factor.is(1)) sum += text_of(factor) + (variable.empty() ? "" : "*");
  sum += variable;
}

std::string sum_over_axes(const std::vector<Parameter>& factors, Parameter offset) {
  std::string sum;
  for (std::size_t axis = 0; axis < factors.size(); ++axis) add_term(sum, factors[axis], fmt::format("i{}", axis));
  add_term(sum, offset, "");
  return sum.empty() ? "0" : sum;
}

std::string address_of(const Code& code, const CodeInstruction& access) {
  std::string sum = sum_over_axes(code.streams[access.stream].strides, access.offset);
  for (std::size_t k = 0; k < access.factors.size(); ++k) {
    sum += fmt::format(" + {}*v{}", text_of(access.factors[k]), access.operands[k]);
  }
  return fmt::format("p{}[{}]", access.stream, sum);
}

std::string text_of(const Code& code, const CodeInstruction& instruction) {
  const std::string operands = fmt::format("v{}", fmt::join(instruction.operands, ", v"));
  switch (instruction.opcode) {
    case Opcode::Scalar:
      return text_of(instruction.offset);
    case Opcode::Index:
      return "index " + sum_over_axes(instruction.factors, instruction.offset);
    case Opcode::Within:
      return fmt::format("{} <= i{} < {}", text_of(instruction.begin), instruction.axis, text_of(instruction.end));
    case Opcode::Load:
      return "load " + address_of(code, instruction);
    case Opcode::Compute:
      return fmt::format("{} {}", name_of(instruction.op), operands);
    case Opcode::OneNan:
      return "one_nan " + operands;
    case Opcode::Scan:
      return fmt::format("scan {} {}", name_of(instruction.combiner), operands);
    case Opcode::Delay:
      return fmt::format("delay {} by {}", operands, instruction.lag);
    case Opcode::Recall:
      return fmt::format("recall s{}", instruction.slot);
    case Opcode::Keep:
      return fmt::format("keep s{} = {}", instruction.slot, operands);
    case Opcode::Store:
      return fmt::format("store {} = {}", address_of(code, instruction), operands);
    default:
      return fmt::format("reduce {} = {} {}", address_of(code, instruction), name_of(instruction.combiner), operands);
  }
}

}  // namespace

std::string to_string(const Code& code) {
  std::string text = "for";
  for (std::size_t axis = 0; axis < code.axes.size(); ++axis) {
    text += fmt::format("{} i{}{}{}", axis > 0 ? "," : "", axis, code.axes[axis] == AxisKind::Reduced ? " reduced" : "",
                        axis == code.sweep ? " swept" : "");
  }
  text += ":\n";
  for (ValueId id = 0; id < code.instructions.size(); ++id) {
    const CodeInstruction& instruction = code.instructions[id];
    text += !instruction.has_value() ? "  " : fmt::format("  v{}: {} = ", id, name_of(instruction.dtype));
    text += text_of(code, instruction);
    if (instruction.width > 0) text += fmt::format(", {} wide", instruction.width);
    text += instruction.guard == kNoGuard ? "\n" : fmt::format(" if v{}\n", instruction.guard);
  }
  return text;
}

}  // namespace weft::engine
