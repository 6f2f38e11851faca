// The adjoint of a loop is a loop in the other direction, whose step is the backward pass of the first one's step.
//
//   h = f(h, xs[t], w)   ->   hs = the h that each step began with
//                             for t, last to first:  (dh, dxs[t], dw_t) = f'(hs[t], xs[t], w) * dh;  dw += dw_t
//
// That pass reads the nodes of the forward step, on the same stand-ins, so the reversed loop computes them again.
#include <engine/gradient.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "gradient/adjoints.h"
#include "gradient/backward.h"
#include "gradient/formulas.h"

namespace weft::engine {
namespace {

// Below this, a loop of loops would stack as much as the loop does.
constexpr std::int64_t kMinStepsToSplit = 8;

using OriginSet = std::unordered_set<const Origin*>;

/// The history of one step.
struct Step {
  explicit Step(const LoopParts& parts);

  /// The next states, and then the outputs. Null where they are not tracked.
  std::vector<OriginPtr> results;
  /// The origins whose adjoints differ from step to step, oldest first.
  std::vector<OriginPtr> varying;
  /// The others that those lead to. Their gradients are summed over the steps, and passed on after the loop.
  std::vector<OriginPtr> invariants;
};

Step::Step(const LoopParts& parts) {
  OriginSet varies;
  std::uint64_t first_birth = std::numeric_limits<std::uint64_t>::max();
  const auto note = [&](const NodePtr& stand_in) {
    first_birth = std::min(first_birth, stand_in->birth);
    if (is_tracked(stand_in)) varies.insert(origin_of(stand_in).get());
  };
  for (const LoopParts::State& state : parts.states) note(state.stand_in);
  for (const LoopParts::Sequence& sequence : parts.sequences) note(sequence.stand_in);
  for (const LoopParts::State& state : parts.states) results.push_back(origin_of(state.next));
  for (const NodePtr& output : parts.outputs) results.push_back(origin_of(output));

  const auto may_vary = [&](const Saved& value) { return value.node() && value.node()->birth >= first_birth; };
  const auto input_varies = [&](const Origin::Input& x) {
    return varies.contains(x.origin.get()) || may_vary(x.value);
  };
  OriginSet listed;
  const auto list_if_invariant = [&](const OriginPtr& origin) {
    if (origin && !varies.contains(origin.get()) && listed.insert(origin.get()).second) invariants.push_back(origin);
  };
  for (const OriginPtr& origin : history_of(results, first_birth)) {
    const auto* rule = std::get_if<std::shared_ptr<const Rule>>(&origin->kind);
    if (!varies.contains(origin.get()) && (rule == nullptr || (*rule && !(*rule)->holds_nodes)) &&
        std::ranges::none_of(origin->inputs, input_varies) && std::ranges::none_of(origin->outputs, may_vary)) {
      continue;
    }
    varies.insert(origin.get());
    varying.push_back(origin);
    for (const Origin::Input& input : origin->inputs) list_if_invariant(input.origin);
  }
  std::ranges::for_each(results, list_if_invariant);
}

/// For each result, whether it depends on a leaf outside the loop.
std::vector<bool> find_tracked_results(const LoopParts& parts, const Step& step) {
  OriginSet active;
  const auto activate = [&](const OriginPtr& origin) { return origin && active.insert(origin.get()).second; };
  std::ranges::for_each(step.invariants, activate);
  for (const auto& [whole, stand_in] : parts.sequences) {
    if (is_tracked(whole)) activate(origin_of(stand_in));
  }
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    for (const OriginPtr& origin : step.varying) {
      const auto is_active = [&](const Origin::Input& input) { return active.contains(input.origin.get()); };
      if (std::ranges::any_of(origin->inputs, is_active)) activate(origin);
    }
    for (std::size_t i = 0; i < parts.states.size(); ++i) {
      const bool is_active = is_tracked(parts.states[i].first) || active.contains(step.results[i].get());
      has_spread |= is_active && activate(origin_of(parts.states[i].stand_in));
    }
  }
  std::vector<bool> are_tracked(step.results.size());
  for (std::size_t i = 0; i < are_tracked.size(); ++i) are_tracked[i] = active.contains(step.results[i].get());
  return are_tracked;
}

/// Merges the steps of a stacked value into one of its axes.
NodePtr joined(const NodePtr& stacked, std::size_t axis) {
  std::vector<std::size_t> order(stacked->rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + static_cast<std::ptrdiff_t>(axis) + 1);
  Shape shape(stacked->shape.begin() + 1, stacked->shape.end());
  shape[axis] *= stacked->shape[0];
  return reshape(permute(stacked, order), shape);
}

/// The rule's inputs are the first states, the sequences and the invariants. Its outputs are the loop's results, and
/// then the stacked states.
struct LoopRule {
  std::vector<Terms> operator()(const RuleArguments& arguments, std::span<const bool> is_needed) const;

  /// Of the states, and then of the sequences.
  NodeList stand_ins;
  std::size_t states;
  std::int64_t steps;
  bool is_reversed;
  Step step;
  LiveGraphs live;
  std::int64_t most_history_bytes;
};

class ReversedLoop {
 public:
  ReversedLoop(const LoopRule& rule, const RuleArguments& arguments, std::span<const bool> is_needed)
      : rule_(rule), arguments_(arguments), is_needed_(is_needed), parts_{rule.steps, !rule.is_reversed} {
    for (std::size_t i = 0; i < is_needed.size(); ++i) {
      const std::size_t count = rule.stand_ins.size();
      sources_.push_back(i < count ? origin_of(rule.stand_ins[i]) : rule.step.invariants[i - count]);
      if (sources_[i] && (i < rule.states || is_needed[i])) targets_.push_back(sources_[i]);
    }
    for (std::size_t i = 0; i < rule.stand_ins.size(); ++i) {
      const NodePtr& whole = i < rule.states ? arguments.outputs[rule.step.results.size() + i] : arguments.inputs[i];
      parts_.sequences.push_back({whole, arguments.is_recorded ? rule.stand_ins[i] : untracked(rule.stand_ins[i])});
    }
  }

  std::vector<Terms> run() && {
    seeds_.resize(arguments_.gradients.size());
    for (std::size_t i = 0; i < seeds_.size(); ++i) {
      const NodePtr& gradient = arguments_.gradients[i];
      if (!gradient) continue;
      seeds_[i] =
          new_stand_in(gradient->dtype, {gradient->shape.begin() + (i < rule_.states ? 0 : 1), gradient->shape.end()});
      if (i >= rule_.states) parts_.sequences.push_back({gradient, seeds_[i]});
    }
    // Only the states that a gradient reaches carry one, since a zero would turn an infinite slope into NaN.
    while (!try_to_build_step()) {
    }
    const NodeList results = recorded_loop(parts_, rule_.live, rule_.most_history_bytes);
    std::vector<Terms> terms(is_needed_.size());
    for (std::size_t i = 0; i < carried_.size(); ++i) terms[carried_[i]].push_back(results[i]);
    const NodePtr* next = results.data() + carried_.size();
    for (auto& [input, term] : stacked_) {
      std::visit(Cases{[&](Scattered& scatter) {
                         for (NodePtr* x : {&scatter.index, &scatter.values}) *x = joined(*next++, scatter.axis);
                       },
                       [&](Product& product) {
                         for (NodePtr* x : {&product.left, &product.right}) *x = joined(*next++, (*x)->rank() - 2);
                       },
                       [&](NodePtr& slice) { slice = *next++; }, [](const auto&) {}},
                 term);
      terms[input].push_back(std::move(term));
    }
    return terms;
  }

 private:
  [[nodiscard]] NodePtr new_stand_in(DType dtype, const Shape& shape) const {
    const NodePtr node = rule_.live.stand_in(dtype, shape);
    return arguments_.is_recorded ? tracked_stand_in(node) : node;
  }

  /// Fails if it finds another state that needs to carry a gradient.
  bool try_to_build_step() {
    const std::size_t results = rule_.step.results.size();
    Backward walk(rule_.step.varying, targets_, arguments_.is_recorded);
    for (std::size_t i = 0; i < seeds_.size(); ++i) {
      if (seeds_[i]) walk.add(i < results ? rule_.step.results[i] : sources_[i - results], seeds_[i]);
    }
    walk.run();

    NodeList earlier(rule_.states);
    bool is_complete = true;
    for (std::size_t i = 0; i < rule_.states; ++i) {
      if (sources_[i]) earlier[i] = walk.sum_of(*sources_[i]).take_total(sources_[i]->dtype, sources_[i]->shape);
      if (!earlier[i] || seeds_[i]) continue;
      seeds_[i] = new_stand_in(earlier[i]->dtype, earlier[i]->shape);
      is_complete = false;
    }
    if (!is_complete) return false;
    for (std::size_t i = 0; i < rule_.states; ++i) {
      if (!seeds_[i]) continue;
      const NodePtr zeros = like(seeds_[i], 0);
      carry(i, {arguments_.gradients[i] ? arguments_.gradients[i] : zeros, seeds_[i], earlier[i] ? earlier[i] : zeros});
    }
    for (std::size_t i = rule_.states; i < sources_.size(); ++i) {
      if (sources_[i] && is_needed_[i]) collect(i, walk.sum_of(*sources_[i]));
    }
    return true;
  }

  void carry(std::size_t input, LoopParts::State state) {
    carried_.push_back(input);
    parts_.states.push_back(std::move(state));
  }

  void stack(std::size_t input, std::initializer_list<NodePtr> values, Term term) {
    parts_.outputs.insert(parts_.outputs.end(), values);
    stacked_.emplace_back(input, std::move(term));
  }

  /// Stacks a term's operands, if they are smaller than its sum and there is room for them.
  bool try_to_stack(std::size_t input, const NodePtr& a, const NodePtr& b, Term term) {
    const std::int64_t bytes = checked_add(a->bytes(), b->bytes());
    const bool is_larger = element_count(b->shape) >= element_count(sources_[input]->shape);
    if (is_larger || bytes > room_ / rule_.steps) return false;
    room_ -= bytes * rule_.steps;
    stack(input, {a, b}, std::move(term));
    return true;
  }

  /// A sequence's gradient is stacked, and an invariant's summed. But a table's scatters and a weight's products are
  /// better stacked too, and done at once after the loop.
  void collect(std::size_t input, GradientSum& sum) {
    const bool is_sequence = input < rule_.stand_ins.size();
    if (!is_sequence) {
      std::erase_if(sum.scatters, [&](const Scattered& x) { return try_to_stack(input, x.index, x.values, x); });
      std::erase_if(sum.products, [&](const Product& x) { return try_to_stack(input, x.left, x.right, x); });
    }
    const NodePtr total = sum.take_total(sources_[input]->dtype, sources_[input]->shape);
    if (!total) return;
    if (is_sequence) return stack(input, {total}, total);
    const NodePtr so_far = new_stand_in(total->dtype, total->shape);
    carry(input, {like(total, 0), so_far, so_far + total});
  }

  const LoopRule& rule_;
  const RuleArguments& arguments_;
  std::span<const bool> is_needed_;
  /// For each of the rule's inputs, what stands for it in a step's history.
  std::vector<OriginPtr> sources_;
  std::vector<OriginPtr> targets_;
  /// For each of the rule's outputs, one step's gradient.
  NodeList seeds_;
  LoopParts parts_;
  std::int64_t room_ = rule_.most_history_bytes;
  /// The inputs to which the states of the reversed loop belong, and those to which its outputs do.
  std::vector<std::size_t> carried_;
  std::vector<std::pair<std::size_t, Term>> stacked_;
};

std::vector<Terms> LoopRule::operator()(const RuleArguments& arguments, std::span<const bool> is_needed) const {
  return ReversedLoop(*this, arguments, is_needed).run();
}

bool needs_checkpoints(const LoopParts& parts, std::int64_t most_history_bytes) {
  std::int64_t state = 0;
  std::int64_t traffic = 0;
  for (const LoopParts::State& each : parts.states) state = checked_add(state, each.first->bytes());
  for (const LoopParts::Sequence& each : parts.sequences) traffic = checked_add(traffic, each.stand_in->bytes());
  for (const NodePtr& output : parts.outputs) traffic = checked_add(traffic, output->bytes());
  return parts.steps >= kMinStepsToSplit && state > traffic && state > most_history_bytes / parts.steps;
}

/// About sqrt(steps) rounds of as many steps, and then the steps that are left.
NodeList loop_of_loops(const LoopParts& parts, const LiveGraphs& live, std::int64_t most_history_bytes) {
  const DefaultFloatMode mode;
  LoopParts inner = parts;
  inner.steps = static_cast<std::int64_t>(std::sqrt(static_cast<double>(parts.steps)));
  LoopParts outer{parts.steps / inner.steps, parts.is_reversed};
  LoopParts rest = parts;
  rest.steps = parts.steps % inner.steps;
  const std::int64_t in_rounds = parts.steps - rest.steps;

  for (LoopParts::State& state : inner.states) {
    const NodePtr checkpoint = tracked_stand_in(live.stand_in(state.first->dtype, state.first->shape));
    outer.states.push_back({std::exchange(state.first, checkpoint), checkpoint});
  }
  for (std::size_t i = 0; i < parts.sequences.size(); ++i) {
    const NodePtr& whole = parts.sequences[i].whole;
    Shape shape = whole->shape;
    shape[0] = inner.steps;
    const NodePtr part = live.stand_in(whole->dtype, shape);
    inner.sequences[i].whole = is_tracked(whole) ? tracked_stand_in(part) : part;
    shape.insert(shape.begin(), outer.steps);
    outer.sequences.push_back(
        {reshape(slice(whole, 0, parts.is_reversed ? rest.steps : 0, in_rounds), shape), inner.sequences[i].whole});
    rest.sequences[i].whole = slice(whole, 0, parts.is_reversed ? 0 : in_rounds, rest.steps);
  }
  const std::size_t states = parts.states.size();
  const NodeList round = recorded_loop(inner, live, most_history_bytes);
  for (std::size_t i = 0; i < states; ++i) outer.states[i].next = round[i];
  outer.outputs.assign(round.begin() + states, round.end());
  const NodeList rounds = recorded_loop(outer, live, most_history_bytes);
  for (std::size_t i = 0; i < states; ++i) rest.states[i].first = rounds[i];
  NodeList results = recorded_loop(rest, live, most_history_bytes);
  for (std::size_t i = states; i < results.size(); ++i) {
    const NodePtr most = joined(rounds[i], 0);
    results[i] = parts.is_reversed ? concatenate({results[i], most}, 0) : concatenate({most, results[i]}, 0);
  }
  return results;
}

}  // namespace

NodePtr tracked_stand_in(NodePtr stand_in) {
  if (!may_be_tracked() || !is_floating(stand_in->dtype)) return stand_in;
  auto origin = std::make_shared<Origin>(stand_in->dtype, stand_in->shape, Origin::Leaf{});
  return tracked(std::move(stand_in), std::move(origin));
}

NodeList recorded_loop(const LoopParts& parts, const LiveGraphs& live, std::int64_t most_history_bytes) {
  if (!may_be_tracked() || parts.steps == 0) return live.loop(parts);
  const DefaultFloatMode mode;
  LoopRule rule{{}, parts.states.size(), parts.steps, parts.is_reversed, Step(parts), live, most_history_bytes};
  const std::vector<bool> are_tracked = find_tracked_results(parts, rule.step);
  if (std::ranges::count(are_tracked, true) == 0) return live.loop(parts);
  if (needs_checkpoints(parts, most_history_bytes)) return loop_of_loops(parts, live, most_history_bytes);

  LoopParts with_history = parts;
  Origin::Inputs inputs;
  for (const LoopParts::State& state : parts.states) {
    with_history.outputs.push_back(state.stand_in);
    rule.stand_ins.push_back(state.stand_in);
    inputs.push_back({origin_of(state.first)});
  }
  for (const auto& [whole, stand_in] : parts.sequences) {
    rule.stand_ins.push_back(stand_in);
    inputs.push_back({origin_of(whole), {}, Saved(whole)});
  }
  for (const OriginPtr& invariant : rule.step.invariants) inputs.push_back({invariant});
  NodeList results = live.loop(with_history);
  const auto whole = std::make_shared<Origin>(DType::Bool, Shape{}, std::make_shared<const Rule>(std::move(rule), true),
                                              std::move(inputs));
  for (std::size_t i = 0; i < results.size(); ++i) {
    whole->outputs.push_back(i < are_tracked.size() ? Saved() : Saved(results[i]));
  }
  results.resize(are_tracked.size());
  results = as_results(std::move(results), whole);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!are_tracked[i]) results[i] = untracked(results[i]);
  }
  return results;
}

}  // namespace weft::engine
