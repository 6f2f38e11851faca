// For composite ops whose gradient is not that of their primitives. Where nothing needs a gradient, each costs one
// test.
#pragma once

#include <engine/check.h>
#include <engine/history.h>

#include <array>

#include "tensor/expr.h"

namespace weft::frontend {

template <class... Exprs>
bool needs_gradient(const Exprs&... values) {
  return engine::may_be_tracked() && (engine::has_origin(values) || ...);
}

/// Stops the gradient.
inline Expr detached(Expr x) { return engine::untracked(std::move(x)); }

/// The value keeps its own history, and also depends on the inputs, with a gradient of zero.
template <class... Exprs>
Expr with_zero_gradient(Expr value, const Exprs&... inputs) {
  if (!needs_gradient(inputs...)) return value;
  return engine::with_zero_gradient(std::move(value), engine::node_list(inputs...));
}

/// A backward pass through the value fails with the message, which is a literal.
template <class... Exprs>
Expr without_gradient(Expr value, const char* message, const Exprs&... inputs) {
  if (!needs_gradient(inputs...)) return value;
  const auto refuse = [message](const engine::RuleArguments&) -> engine::NodeList { fail("backward: {}", message); };
  return engine::with_rule(engine::node_list(std::move(value)), engine::node_list(inputs...), engine::Saves::Nothing,
                           refuse)[0];
}

/// Casts a gradient, and broadcasts or sums it, so that it fits its input.
NodePtr fitted(const Expr& gradient, const Expr& input);

/// The value, with a rule in place of its history. The rule takes (gradient, inputs...), or (gradient, inputs...,
/// value), as `const Expr&`. It gives an Expr for one input, and else an array of them, each of which is fitted to its
/// input. It runs in the backward pass, so it captures no reference, and no node either: those go among the inputs.
///
///   with_rule(value, [](const Expr& g, const Expr& x) { return g * compute(Op::Cos, x); }, x)
template <class Rule, class... Exprs>
Expr with_rule(Expr value, Rule rule, const Exprs&... inputs) {
  if (!needs_gradient(inputs...)) return value;
  constexpr bool kTakesValue = !std::is_invocable_v<const Rule&, Expr, std::conditional_t<true, Expr, Exprs>...>;
  const auto on_nodes = [rule = std::move(rule)](const engine::RuleArguments& at) {
    const auto given = [&]<std::size_t... kAt>(std::index_sequence<kAt...>) -> std::array<Expr, sizeof...(Exprs)> {
      if constexpr (kTakesValue) {
        return {rule(Expr(at.gradients[0]), Expr(at.inputs[kAt])..., Expr(at.outputs[0]))};
      } else {
        return {rule(Expr(at.gradients[0]), Expr(at.inputs[kAt])...)};
      }
    }
    (std::index_sequence_for<Exprs...>());
    engine::NodeList gradients;
    for (std::size_t i = 0; i < given.size(); ++i) gradients.push_back(fitted(given[i], at.inputs[i]));
    return gradients;
  };
  return engine::with_rule(engine::node_list(std::move(value)), engine::node_list(inputs...),
                           kTakesValue ? engine::Saves::InputsAndOutputs : engine::Saves::Inputs, on_nodes)[0];
}

/// The same for a rule that takes (gradient, value), so that the input is not kept for it. The input and what the rule
/// gives have the value's dtype and shape.
template <class Rule>
Expr with_rule_on_value(Expr value, Rule rule, const Expr& input) {
  if (!needs_gradient(input)) return value;
  const auto on_nodes = [rule = std::move(rule)](const engine::RuleArguments& at) {
    return engine::node_list(rule(Expr(at.gradients[0]), Expr(at.outputs[0])));
  };
  return engine::with_rule(engine::node_list(std::move(value)), engine::node_list(input), engine::Saves::Outputs,
                           on_nodes)[0];
}

}  // namespace weft::frontend
