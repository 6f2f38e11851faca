#include "fusion/one_nan.h"

#include <set>
#include <utility>

#include "body_builder.h"

namespace weft::engine {
namespace {

bool only_moves(const Instruction& x) {
  return x.opcode == Opcode::Store || x.opcode == Opcode::Delay || x.opcode == Opcode::Keep ||
         (x.opcode == Opcode::Compute && x.op == Op::Where);
}

bool can_make_nan(const Instruction& x, const Body& body) {
  const bool computes = (x.opcode == Opcode::Compute || x.opcode == Opcode::Scan) && !only_moves(x);
  return computes && is_floating(x.dtype) && is_floating(body.instructions[x.operands[0]].dtype);
}

/// Those whose bits can be moved into memory, at this step or a later one.
std::vector<bool> find_stored_values(const Body& body) {
  std::vector<bool> is_stored(body.instructions.size());
  std::set<std::size_t> stored_slots;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (ValueId id = body.instructions.size(); id-- > 0;) {
      const Instruction& x = body.instructions[id];
      if (x.opcode == Opcode::Recall && is_stored[id] && stored_slots.insert(x.slot).second) has_grown = true;
      if (x.writes() || (x.opcode == Opcode::Keep && stored_slots.contains(x.slot))) is_stored[id] = true;
      if (!only_moves(x) || !is_stored[id]) continue;
      for (const ValueId operand : x.operands) is_stored[operand] = true;
    }
  }
  return is_stored;
}

bool is_arithmetic(const Node& node) {
  const auto* map = node.as<Elementwise>();
  if (map == nullptr) return node.as<Scan>() != nullptr;
  return map->op == Op::Cast ? node.dtype != node.inputs[0]->dtype : map->op != Op::Where;
}

}  // namespace

std::vector<bool> find_shown_nodes(const IndexedGraph& graph) {
  std::vector<bool> is_shown(graph.size());
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) is_shown[graph.output(slot)] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    if (!is_shown[id] || is_arithmetic(node) || (!is_floating(node.dtype) && result_types(node).empty())) continue;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) is_shown[graph.input(id, i)] = true;
  }
  return is_shown;
}

void settle_nans(Body& body) {
  const std::vector<bool> reaches_memory = find_stored_values(body);
  // Arithmetic goes on from the plain values, which it has sooner.
  std::vector<ValueId> plain;
  std::vector<ValueId> settled;
  for (Instruction& x : std::exchange(body.instructions, {})) {
    renumber(x, only_moves(x) && reaches_memory[plain.size()] ? settled : plain);
    const bool needs_settling = reaches_memory[plain.size()] && can_make_nan(x, body);
    const DType dtype = x.dtype;
    plain.push_back(body.instructions.size());
    body.instructions.push_back(std::move(x));
    if (needs_settling) body.instructions.push_back({Opcode::OneNan, dtype, {plain.back()}});
    settled.push_back(body.instructions.size() - 1);
  }
}

}  // namespace weft::engine
