// A step of plain SGD changes only the rows of an embedding table that were looked up, so only those need be written.
//
//   table - lr * scatter_add(zeros, rows, terms)   ->   old = table[rows];  table[rows] = 0
//                                                       scatter_add(table, rows, terms)
//                                                       table[rows] = old - lr * table[rows]
//
// The table itself sums the terms of a repeated row, from zero and in their order, so the bits are the dense update's.
#include <engine/gradient.h>
#include <engine/phases.h>
#include <engine/traits.h>

#include <cmath>

#include "gradient/formulas.h"

namespace weft::engine {
namespace {

std::optional<double> constant_value(const Node& node) {
  const auto* value = source_of(node).as<Constant>();
  return value != nullptr ? std::optional(double_from_bits(value->bits, node.dtype)) : std::nullopt;
}

bool is_op(const Node& node, Op op) { return node.as<Elementwise>() != nullptr && node.as<Elementwise>()->op == op; }

/// A scatter into zeros, under any number of negations and products with constants.
struct SparseStep {
  const Node* scatter = nullptr;
  /// The outermost first, each with the position of its operand that is no constant.
  std::vector<std::pair<const Node*, std::size_t>> scalings = {};
  /// The sign of the zeros that the rows which were not looked up get.
  bool is_negative = false;
};

std::optional<SparseStep> as_sparse_step(const Node* node) {
  SparseStep step;
  while (node->as<Scatter>() == nullptr) {
    std::size_t operand = 0;
    if (is_op(*node, Op::Mul) || is_op(*node, Op::Div)) {
      operand = is_op(*node, Op::Mul) && constant_value(*node->inputs[0]) ? 1 : 0;
      const double factor = constant_value(*node->inputs[1 - operand]).value_or(NAN);
      if (!std::isfinite(factor) || (factor == 0 && is_op(*node, Op::Div))) return std::nullopt;
      step.is_negative ^= std::signbit(factor);
    } else if (is_op(*node, Op::Neg)) {
      step.is_negative = !step.is_negative;
    } else {
      return std::nullopt;
    }
    step.scalings.emplace_back(node, operand);
    node = node->inputs[operand].get();
  }
  const auto* base = source_of(*node->inputs[0]).as<Constant>();
  if (node->as<Scatter>()->op != Op::Add || base == nullptr || base->bits != 0) return std::nullopt;
  step.scatter = node;
  return step;
}

}  // namespace

NodePtr as_row_update(const NodePtr& update) {
  const DefaultFloatMode mode;
  const bool adds = is_op(*update, Op::Add);
  if (!is_floating(update->dtype) || (!adds && !is_op(*update, Op::Sub))) return update;
  const std::optional<SparseStep> step = as_sparse_step(update->inputs[1].get());
  // Only x - 0 and x + -0 are x for every x, since -0 + 0 is 0.
  if (!step || step->is_negative != adds) return update;
  const std::size_t axis = step->scatter->as<Scatter>()->axis;
  const NodePtr& rows = step->scatter->inputs[1];
  const NodePtr& terms = step->scatter->inputs[2];
  if (!Update{checked_mul(3, element_count(rows->shape)), 3}.pays(element_count(update->shape))) return update;

  const NodePtr& table = update->inputs[0];
  const NodePtr summed = scatter(scatter(table, axis, rows, like(terms, 0)), axis, rows, terms, Op::Add);
  NodePtr change = gathered_along(summed, axis, rows);
  for (std::size_t i = step->scalings.size(); i-- > 0;) {
    const auto [scaling, operand] = step->scalings[i];
    NodeList operands;
    for (const NodePtr& input : scaling->inputs) {
      operands.push_back(operands.size() == operand ? change : resized(source_of(*input), rows->shape));
    }
    change = elementwise(scaling->as<Elementwise>()->op, std::move(operands));
  }
  const NodePtr old = gathered_along(table, axis, rows);
  return scatter(summed, axis, rows, adds ? old + change : old - change);
}

}  // namespace weft::engine
