#include "gradient/backward.h"

#include <engine/check.h>
#include <engine/signature.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <unordered_set>

#include "gradient/adjoints.h"
#include "gradient/formulas.h"

namespace weft::engine {
namespace {

/// Guards what origins have saved, since one thread's pass may release a history that another's shares.
std::mutex saved_mutex;

template <class Kind>
const Kind* primitive_as(const Origin& origin) {
  return std::get_if<Kind>(std::get_if<Primitive>(&origin.kind));
}

/// Equal for equal views, or reshapes, of what has this position.
Signature key_of_view(const Origin& origin, std::size_t source) {
  Signature key{static_cast<std::int64_t>(source), std::ssize(origin.shape)};
  key.insert(key.end(), origin.shape.begin(), origin.shape.end());
  if (const auto* window = primitive_as<View>(origin)) {
    for (const Affine& index : window->map) {
      key.push_back(index.offset);
      key.insert(key.end(), index.factors.begin(), index.factors.end());
    }
  }
  return key;
}

[[noreturn]] void refuse_second_pass() {
  fail(
      "backward: trying to go backward through the graph a second time, but the first pass freed its saved values; "
      "give that pass retain_graph");
}

std::vector<OriginPtr> origins_of(std::span<const Seed> seeds) {
  std::vector<OriginPtr> origins(seeds.size());
  std::ranges::transform(seeds, origins.begin(), &Seed::origin);
  return origins;
}

}  // namespace

std::vector<OriginPtr> history_of(std::span<const OriginPtr> roots, std::uint64_t first_birth) {
  const DefaultFloatMode mode;  // The standard library sizes its tables in floating point.
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_set<const Origin*> seen(&arena);
  // With their births beside them, sorting need not visit them again.
  std::vector<std::pair<std::uint64_t, const OriginPtr*>> found;
  const auto reach = [&](const OriginPtr& origin) {
    if (origin && origin->birth >= first_birth && seen.insert(origin.get()).second) {
      found.emplace_back(origin->birth, &origin);
    }
  };
  std::ranges::for_each(roots, reach);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const Origin::Input& input : (*found[i].second)->inputs) reach(input.origin);
  }
  std::ranges::sort(found);
  std::vector<OriginPtr> history;
  history.reserve(found.size());
  for (const auto& [birth, origin] : found) history.push_back(*origin);
  return history;
}

Backward::Backward(std::span<const OriginPtr> history, std::span<const OriginPtr> targets, bool records)
    : records_(records) {
  const DefaultFloatMode mode;
  std::unordered_set<const Origin*> wanted;
  for (const OriginPtr& target : targets) {
    const auto by_birth = [](const OriginPtr& origin) { return origin->birth; };
    if (!wanted.insert(target.get()).second || std::ranges::binary_search(history, target->birth, {}, by_birth))
      continue;
    positions_.emplace(target.get(), entries_.size());
    entries_.push_back({&target, true});
  }
  first_in_history_ = entries_.size();
  positions_.reserve(history.size());

  // Each use of a tensor in a loop builds its views anew. With one entry for all of them, a broadcast weight is summed
  // once after the loop, and the slices of a reshaped input make one piecewise node.
  std::unordered_map<Signature, std::size_t, SignatureHash> views;
  for (const OriginPtr& origin : history) {
    const bool is_target = wanted.contains(origin.get());
    const bool leads_on =
        std::ranges::any_of(origin->inputs, [&](const Origin::Input& x) { return entry_of(x.origin); });
    if (!is_target && !leads_on) continue;
    std::size_t position = entries_.size();
    if (!is_target && origin->inputs.size() == 1) {
      const std::size_t source = positions_.at(origin->inputs[0].origin.get());
      if (std::holds_alternative<Origin::Copy>(origin->kind)) position = source;
      if (primitive_as<View>(*origin) != nullptr || primitive_as<Reshape>(*origin) != nullptr) {
        position = views.try_emplace(key_of_view(*origin, source), position).first->second;
      }
    }
    positions_.emplace(origin.get(), position);
    if (position == entries_.size()) entries_.push_back({&origin, is_target, leads_on});
  }
}

Backward::Entry* Backward::entry_of(const OriginPtr& origin) {
  const auto found = positions_.find(origin.get());
  return found != positions_.end() ? &entries_[found->second] : nullptr;
}

bool Backward::passes(const Origin& origin) const { return positions_.at(&origin) >= first_in_history_; }

void Backward::add(const OriginPtr& origin, Term term) {
  if (Entry* entry = entry_of(origin)) entry->sum.add(std::move(term));
}

void Backward::run() {
  for (std::size_t i = entries_.size(); i-- > first_in_history_;) {
    if (entries_[i].leads_on) pass_on(entries_[i]);
  }
}

void Backward::pass_on(Entry& entry) {
  const OriginPtr& origin = *entry.origin;
  if (!entry.results.empty()) return pass_through_rule(origin, std::move(entry.results));
  NodePtr gradient = entry.sum.take_total(origin->dtype, origin->shape);
  if (!gradient) return;
  if (entry.is_target) entry.sum.add(gradient);
  const OriginPtr& first = origin->inputs[0].origin;
  if (std::holds_alternative<Origin::Copy>(origin->kind)) return add(first, std::move(gradient));
  const auto* result = primitive_as<Result>(*origin);
  if (result == nullptr) return pass_through_primitive(origin, std::move(gradient));
  NodeList& results = entry_of(first)->results;
  results.resize(first->outputs.size());
  NodePtr& known = results[result->index];
  known = known ? known + gradient : std::move(gradient);
}

SmallVector<bool, 4> Backward::needed_inputs(const Origin& origin) {
  SmallVector<bool, 4> is_needed;
  for (const Origin::Input& input : origin.inputs) is_needed.push_back(entry_of(input.origin) != nullptr);
  return is_needed;
}

RuleArguments Backward::arguments_for(const OriginPtr& origin, NodeList gradients) const {
  RuleArguments arguments{std::move(gradients), {}, {}, records_};
  for (const auto& [source, shape, value] : origin->inputs) {
    arguments.inputs.push_back(records_ && value.node() ? tracked(value.node(), source) : value.node());
  }
  for (const Saved& output : origin->outputs) arguments.outputs.push_back(output.node());
  return arguments;
}

void Backward::pass_through_primitive(const OriginPtr& origin, NodePtr gradient) {
  const SmallVector<bool, 4> is_needed = needed_inputs(*origin);
  std::unique_lock lock(saved_mutex);
  RuleArguments arguments = arguments_for(origin, node_list(std::move(gradient)));
  lock.unlock();
  NodePtr& result = arguments.outputs[0];
  if (records_ && result) result = tracked(result, origin);
  unsigned reads = kNone;
  unsigned missing = result ? kNone : kY;
  for (std::size_t i = 0; i < is_needed.size(); ++i) {
    if (is_needed[i]) reads |= reads_of(std::get<Primitive>(origin->kind), i);
    if (!arguments.inputs[i]) missing |= input_at(i);
  }
  if ((reads & missing) != 0) refuse_second_pass();
  Terms terms = adjoints(*origin, arguments, is_needed);
  for (std::size_t i = 0; i < terms.size(); ++i) add(origin->inputs[i].origin, std::move(terms[i]));
}

void Backward::pass_through_rule(const OriginPtr& origin, NodeList gradients) {
  std::unique_lock lock(saved_mutex);
  const auto rule = std::get<std::shared_ptr<const Rule>>(origin->kind);
  if (!rule) refuse_second_pass();
  RuleArguments arguments = arguments_for(origin, std::move(gradients));
  lock.unlock();
  if (records_) arguments.outputs = as_results(std::move(arguments.outputs), origin);
  std::vector<Terms> terms = rule->adjoints(arguments, needed_inputs(*origin));
  for (std::size_t i = 0; i < terms.size(); ++i) {
    for (Term& term : terms[i]) add(origin->inputs[i].origin, std::move(term));
  }
}

void Backward::release(const LiveGraphs& live) {
  std::vector<std::shared_ptr<const void>> freed_after_unlocking;
  const std::lock_guard lock(saved_mutex);
  for (const Entry& entry : entries_) {
    if (!entry.leads_on) continue;
    Origin& origin = **entry.origin;
    auto* const rule = std::get_if<std::shared_ptr<const Rule>>(&origin.kind);
    bool has_released = false;
    const auto let_go = [&](Saved& value, bool may_stay) {
      if (!value.node() || (may_stay && live.is_formula(value.node()))) return;
      freed_after_unlocking.push_back(value.take());
      has_released = true;
    };
    for (Origin::Input& input : origin.inputs) let_go(input.value, !input.origin);
    for (Saved& output : origin.outputs) let_go(output, false);
    if (rule != nullptr && has_released) freed_after_unlocking.push_back(std::move(*rule));
  }
}

bool is_formula(const Node& node) {
  constexpr std::size_t kMaxNodes = 16;
  SmallVector<const Node*, kMaxNodes> nodes;
  nodes.push_back(&node);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i]->as<Data>() != nullptr || nodes.size() + nodes[i]->inputs.size() > kMaxNodes) return false;
    for (const NodePtr& input : nodes[i]->inputs) nodes.push_back(input.get());
  }
  return true;
}

std::vector<OriginPtr> leaves_under(std::span<const Seed> seeds) {
  std::vector<OriginPtr> leaves = history_of(origins_of(seeds), 0);
  std::erase_if(leaves, [](const OriginPtr& origin) { return !std::holds_alternative<Origin::Leaf>(origin->kind); });
  return leaves;
}

NodeList gradients(std::span<const Seed> seeds, std::span<const OriginPtr> targets, const BackwardOptions& options,
                   const LiveGraphs& live) {
  std::uint64_t first_birth = std::numeric_limits<std::uint64_t>::max();
  for (const OriginPtr& target : targets) first_birth = std::min(first_birth, target->birth);
  const std::vector<OriginPtr> history = history_of(origins_of(seeds), first_birth);
  Backward walk(history, targets, options.records);
  for (const auto& [origin, gradient] : seeds) walk.add(origin, options.records ? gradient : untracked(gradient));
  walk.run();

  NodeList totals;
  for (const OriginPtr& target : targets) {
    GradientSum& sum = walk.sum_of(*target);
    NodePtr& total = totals.emplace_back(sum.take_total(target->dtype, target->shape));
    if (!total && walk.passes(*target)) {
      total = constant(target->dtype, target->shape, 0);
      // So that it can be differentiated again, as the gradient of an empty tensor can in PyTorch.
      if (options.records) total = with_zero_gradient(total, node_list(tracked(total, target)));
    }
    if (!total && !options.allows_unused) {
      fail("grad: input {} appears not to have been used in the graph; give allow_unused if that is meant",
           totals.size() - 1);
    }
    sum.add(total);  // A target may be listed twice.
  }
  if (!options.retains) walk.release(live);
  return totals;
}

}  // namespace weft::engine
