#include <engine/loop.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "print/words.h"

namespace weft::engine {
namespace {

// An unrolled loop has thousands of like nests, and the first few tell its story.
constexpr std::size_t kMaxListed = 12;

/// What an op would read and write if it ran alone.
std::int64_t unfused_bytes(const Node& node) {
  if (!does_work(node)) return 0;
  std::int64_t bytes = node.bytes();
  for (const NodePtr& input : node.inputs) {
    if (is_uniform(*input)) continue;
    std::int64_t distinct =
        input->as<View>() != nullptr ? std::min(input->bytes(), input->inputs[0]->bytes()) : input->bytes();
    for (std::size_t axis = 0; input->as<Input>() != nullptr && axis < input->rank(); ++axis) {
      if (input->as<Input>()->strides[axis] == 0) distinct /= input->shape[axis];
    }
    bytes += distinct;
  }
  return bytes;
}

std::int64_t unfused_bytes(const KernelPlan& plan, const Kernel& kernel) {
  std::set<std::size_t> members;
  for (const Nest& nest : kernel.nests) members.insert(nest.members.begin(), nest.members.end());
  std::int64_t bytes = 0;
  for (const std::size_t member : members) {
    const Node& node = *plan.nodes[member];
    if (const auto* repeat = node.as<Loop>()) {
      const IndexedGraph body(repeat->body->graph);
      for (const NodePtr& inner : body.nodes()) bytes += repeat->steps * unfused_bytes(*inner);
    } else if (node.as<Result>() == nullptr) {
      bytes += unfused_bytes(node);
    }
  }
  return bytes;
}

/// "3 x mul, 3 x add, scan sum"
std::string ops_text(const KernelPlan& plan, const Nest& nest) {
  std::vector<std::pair<std::string, int>> counts;
  for (const std::size_t member : nest.members) {
    const Node& node = *plan.nodes[member];
    if (!does_work(node) || node.as<Result>() != nullptr) continue;
    const auto known = std::ranges::find(counts, describe(node), &std::pair<std::string, int>::first);
    ++(known != counts.end() ? known->second : counts.emplace_back(describe(node), 0).second);
  }
  std::vector<std::string> words;
  words.reserve(counts.size());
  for (const auto& [name, count] : counts) words.push_back(count > 1 ? fmt::format("{} x {}", count, name) : name);
  return words.empty() ? "copy" : fmt::format("{}", fmt::join(words, ", "));
}

std::string axes_text(const KernelPlan& plan, const Nest& nest) {
  const Code& code = plan.codes[nest.cells[0].code];
  std::vector<std::string> axes;
  for (std::size_t index = 0; index < nest.axes.size(); ++index) {
    const NestAxis& axis = nest.axes[index];
    std::vector<std::string> roles;
    if (axis.tile_axis != kNoAxis) roles.push_back(fmt::format("threads take {} at a time", axis.tile_size));
    if (code.sweep == index) roles.emplace_back(code.recurs() ? "steps of a loop" : "in order");
    if (code.axes[index] == AxisKind::Reduced) roles.emplace_back("reduced");
    if (index + 1 == nest.axes.size()) roles.emplace_back(axis.extent > 1 ? "vector lanes" : "one lane");
    axes.push_back(roles.empty() ? std::to_string(axis.extent)
                                 : fmt::format("{} ({})", axis.extent, fmt::join(roles, ", ")));
  }
  return fmt::format("{}", fmt::join(axes, " x "));
}

std::string heading(std::size_t index, const Kernel& kernel) {
  return fmt::format("kernel {}: {}, {}\n", index + 1, counted(std::ssize(kernel.nests), "loop nest"),
                     counted(element_count(kernel.tile_counts), "tile"));
}

std::string call_text(const KernelPlan& plan, std::size_t index, const LibraryCall& call) {
  const Node& node = *plan.nodes[call.node];
  std::vector<std::string> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodePtr& input : node.inputs) inputs.push_back(type_text(*input));
  return fmt::format("kernel {}: the library's {} of {}, giving {}\n", index + 1, describe(node),
                     fmt::join(inputs, " and "), type_text(node));
}

template <class Item, class Describe>
std::string listed(const std::vector<Item>& items, std::string_view indent, Describe describe_item) {
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), kMaxListed); ++i) text += describe_item(items[i]);
  if (items.size() > kMaxListed) text += fmt::format("{}... and {} more\n", indent, items.size() - kMaxListed);
  return text;
}

std::string indented(const std::string& text) {
  std::string result;
  for (const char character : text) {
    if (character != '\n' && (result.empty() || result.back() == '\n')) result += "  ";
    result += character;
  }
  return result;
}

std::string heading(const KernelPlan& plan, std::size_t index, const Repetition& repetition) {
  const std::string how = repetition.is_within_tiles() ? "each tile runs them all, with its states in cache"
                                                       : "each ends before the next begins, since " + repetition.reason;
  return fmt::format("kernel {}: a loop of {}, giving {}\n  {}\n", index + 1, counted(repetition.steps, "step"),
                     type_text(*plan.nodes[repetition.node]), how);
}

template <class Describe>
std::string steps_text(const KernelPlan& plan, Describe describe_kernel, std::string describe_body(const KernelPlan&)) {
  std::string text;
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    text += std::visit(
        Cases{[&](const Kernel& kernel) { return heading(index, kernel) + describe_kernel(kernel); },
              [&](const LibraryCall& call) { return call_text(plan, index, call); },
              [&](const Repetition& loop) { return heading(plan, index, loop) + indented(describe_body(*loop.body)); }},
        plan.steps[index]);
  }
  return text;
}

std::string pointer_text(const Pointer& pointer) {
  const Location& at = pointer.location;
  const std::string space = at.space == Location::Space::Input       ? fmt::format("input{}", at.slot)
                            : at.space == Location::Space::Output    ? fmt::format("output{}", at.slot)
                            : at.space == Location::Space::Workspace ? "workspace"
                                                                     : "scratch";
  return at.byte_offset == 0 ? space : fmt::format("{}{:+}", space, at.byte_offset);
}

std::string cell_text(const Cell& cell) {
  std::vector<std::string> sides;
  for (const CellAxis& axis : cell.axes) {
    const std::string step = axis.step == 1 ? "" : fmt::format(":{}", axis.step);
    sides.push_back(fmt::format("{}:{}{}", axis.origin + axis.step * axis.indices.begin,
                                axis.origin + axis.step * (axis.indices.end - 1) + 1, step));
  }
  std::vector<std::string> pointers(cell.pointers.size());
  std::ranges::transform(cell.pointers, pointers.begin(), pointer_text);
  std::vector<std::string> arguments(cell.arguments.size());
  std::ranges::transform(cell.arguments, arguments.begin(), [](std::int64_t number) { return std::to_string(number); });
  for (const auto& [position, slot] : cell.supplied) arguments[position] = fmt::format("scalar{}", slot);
  return fmt::format("    [{}] runs code {} with p = ({}), $ = ({})\n", fmt::join(sides, ", "), cell.code,
                     fmt::join(pointers, ", "), fmt::join(arguments, ", "));
}

}  // namespace

std::string describe_plan(const KernelPlan& plan) {
  const auto describe_nest = [&](const Nest& nest) {
    return fmt::format("  {}\n    ops:    {}\n    loops:  {}\n    stored: {}\n", type_text(*plan.nodes[nest.result]),
                       ops_text(plan, nest), axes_text(plan, nest), nest.reason);
  };
  const auto describe_kernel = [&](const Kernel& kernel) {
    std::string text = listed(kernel.nests, "  ", describe_nest);
    text += fmt::format("  reads {} and writes {}; unfused, its ops move {}\n", bytes_text(kernel.bytes_read),
                        bytes_text(kernel.bytes_written), bytes_text(unfused_bytes(plan, kernel)));
    if (kernel.scratch_bytes > 0) text += fmt::format("  a tile keeps {} in cache\n", bytes_text(kernel.scratch_bytes));
    return kernel.reason.empty() ? text : text + fmt::format("  fusion stops here: {}\n", kernel.reason);
  };
  return steps_text(plan, describe_kernel, describe_plan) + fmt::format("{}, {} of intermediate tensors\n",
                                                                        counted(std::ssize(plan.steps), "kernel"),
                                                                        bytes_text(plan.workspace_bytes));
}

std::string describe_loops(const KernelPlan& plan) {
  const auto describe_nest = [&](const Nest& nest) {
    return fmt::format("  nest over {}\n", axes_text(plan, nest)) + listed(nest.cells, "    ", cell_text);
  };
  std::string text =
      steps_text(plan, [&](const Kernel& kernel) { return listed(kernel.nests, "  ", describe_nest); }, describe_loops);
  for (std::size_t index = 0; index < plan.codes.size(); ++index) {
    text += fmt::format("\ncode {} {}", index, to_string(plan.codes[index]));
  }
  return text;
}

}  // namespace weft::engine
