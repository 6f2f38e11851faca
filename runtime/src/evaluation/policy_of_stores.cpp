// The part of the policy that weighs storing a value against computing it again, or holding its work.
#include <engine/products.h>
#include <engine/traits.h>

#include <algorithm>
#include <utility>

#include "evaluation/policy.h"

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;
using engine::NodePtr;
using Role = engine::Traits::Role;

// In elements that a kernel could compute meanwhile: to plan one evaluation, and more for each of its nodes.
constexpr double kCostOfEvaluation = 1 << 18;
constexpr double kCostOfNode = 1 << 12;
// In plain instructions. Work on positions up to this, as in a triangular mask, costs less than reading its result.
constexpr std::int64_t kCheapToRedo = 8;
// In bytes. Storing this much at each step of training costs nothing beside the step.
constexpr std::int64_t kSmallStatistic = 64 << 10;
double size_of(const Node& node) { return static_cast<double>(element_count(node.shape)); }

struct Demand {
  /// How many of its elements the outputs need, roughly.
  double elements = 0;
  bool is_wanted = false;
  bool is_named = false;
};

struct Choice {
  NodePtr node;
  bool is_named = false;
};

/// A view that is wanted passes that on to its source, unless it is the smaller of the two.
PerNode<Demand> find_demands(const PendingWork& work) {
  PerNode<Demand> demands(work.size());
  for (std::size_t i = work.size(); i-- > 0;) {
    const Node& node = *work[i];
    Demand& demand = demands[i];
    demand.elements = work.is_output(i) ? size_of(node) : std::min(demand.elements, size_of(node));
    demand.is_wanted = !work.is_output(i) && !has_several_results(node) && (demand.is_wanted || work.is_wanted(i));
    demand.is_named = demand.is_named || node.names > 0;
    const Role role = traits_of(node).role;
    for (const NodePtr& input : node.inputs) {
      const bool is_read_whole =
          role == Role::Folds || role == Role::Library || (node.as<engine::Gather>() && &input == node.inputs.data());
      demands[position(input)].elements += is_read_whole ? size_of(*input) : demand.elements;
    }
    if (role == Role::Rearranges && demand.is_wanted && size_of(*node.inputs[0]) <= size_of(node)) {
      demand.is_wanted = false;
      Demand& source = demands[position(node.inputs[0])];
      source = {source.elements, true, source.is_named || demand.is_named};
    }
  }
  return demands;
}

/// A routine gives all its results at once, so those that are wanted are stored while they are there.
void add_other_results(const PendingWork& work, const Node& whole, std::vector<Choice>& choices) {
  for (const std::weak_ptr<Node>& weak : whole.results) {
    const NodePtr result = weak.lock();
    if (!result || result->as<Data>() != nullptr || work.contains(*result)) continue;
    if (result->names + result->readers > 0) choices.push_back({result, result->names > 0});
  }
}

/// The wanted nodes on which enough has been spent, and for the other wanted ones what will have been.
std::vector<Choice> weigh_repeated_work(const PendingWork& work, std::vector<std::pair<Node*, double>>& spent) {
  struct Effort {
    /// In elements, on the pending work at and under a node: in earlier evaluations, and in this one.
    double before = 0;
    double now = 0;
  };
  bool has_choice = false;
  for (std::size_t i = 0; i < work.size() && !has_choice; ++i) {
    has_choice = !work[i]->inputs.empty() && !work.is_output(i) && work.is_wanted(i);
  }
  if (!has_choice) return {};

  const double overhead = kCostOfEvaluation + kCostOfNode * static_cast<double>(work.size());
  const PerNode<Demand> demands = find_demands(work);
  PerNode<Effort> efforts(work.size());
  std::vector<Choice> choices;
  for (std::size_t i = 0; i < work.size(); ++i) {
    Node& node = *work[i];
    if (has_several_results(node)) add_other_results(work, node, choices);
    if (node.inputs.empty() || work.is_output(i)) continue;
    // A library call is too costly to risk twice.
    Effort effort{std::max(node.bookkeeping.spent, is_from_library(node) ? 1.0 : 0.0),
                  does_work(node) ? demands[i].elements : 0};
    for (const NodePtr& input : node.inputs) {
      const Effort& under = efforts[position(input)];
      effort = {std::max(effort.before, under.before), std::max(effort.now, under.now)};
    }
    if (effort.now == 0) continue;
    const double total = effort.before + effort.now + overhead;
    if (demands[i].is_wanted && effort.before > 0 && total >= size_of(node)) {
      choices.push_back({work[i], demands[i].is_named});
      continue;
    }
    if (demands[i].is_wanted) spent.emplace_back(&node, total);
    efforts[i] = effort;
  }
  return choices;
}

}  // namespace

Surplus store_repeated_work(PendingWork& work, bool accepts_surplus) {
  std::vector<std::pair<Node*, double>> spent;
  const std::vector<Choice> choices = weigh_repeated_work(work, spent);
  // Eager evaluation would hold the named ones too. Of the others the latest come first, as a loop goes on from them.
  std::vector<NodePtr> stored;
  Surplus surplus;
  for (std::size_t i = choices.size(); i-- > 0;) {
    const auto& [node, is_named] = choices[i];
    const bool fits =
        is_named || surplus.nodes.empty() || surplus.bytes + static_cast<double>(node->bytes()) <= kPendingBudget;
    if (fits) stored.push_back(node);
    if (is_named) continue;
    surplus.nodes.push_back(node);
    surplus.bytes += static_cast<double>(node->bytes());
  }
  if (stored.size() < choices.size() && !accepts_surplus) return surplus;
  for (std::size_t i = stored.size(); i-- > 0;) work.add_output(stored[i]);
  for (const auto& [node, total] : spent) node->bookkeeping.spent = total;
  return {};
}

std::vector<NodePtr> find_consumers(const Surplus& surplus, std::span<const NodePtr> named, bool may_fault) {
  PendingWork all;
  for (const NodePtr& node : surplus.nodes) all.reach(node);
  for (const NodePtr& node : named) all.reach(node);
  struct Facts {
    bool reads_surplus = false;
    bool is_barred = false;
  };
  std::vector<Facts> facts(all.size());
  for (const NodePtr& node : surplus.nodes) facts[position(node)].reads_surplus = true;
  std::vector<NodePtr> consumers;
  for (std::size_t i = 0; i < all.size(); ++i) {
    Facts& own = facts[i];
    own.is_barred = is_placeholder(*all[i]) || (!may_fault && can_fault(*all[i]));
    for (const NodePtr& input : all[i]->inputs) {
      const Facts& other = facts[position(input)];
      own = {own.reads_surplus || other.reads_surplus, own.is_barred || other.is_barred};
    }
    if (own.reads_surplus && !own.is_barred && all[i]->names > 0) consumers.push_back(all[i]);
  }
  std::ranges::sort(consumers, {}, [](const NodePtr& node) { return std::pair(node->bytes(), node->birth); });
  double left = surplus.bytes;
  std::erase_if(consumers, [&](const NodePtr& node) { return (left -= static_cast<double>(node->bytes())) < 0; });
  return consumers;
}

Burden find_burden(const PendingWork& work) {
  struct Held {
    /// What would be freed with the node. Its readers share it equally.
    double bytes = 0;
    bool is_known = true;
  };
  Burden burden;
  double largest = 0;
  std::vector<Held> held(work.size());
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Node& node = *work[i];
    const auto* data = node.as<Data>();
    // The holders of a buffer share it equally too.
    const std::int64_t buffer = data != nullptr ? data->storage->bytes / data->storage.use_count() : 0;
    Held own{static_cast<double>(buffer + kBytesPerNode * Node::weight(node.inputs)), !is_placeholder(node)};
    for (const NodePtr& input : node.inputs) {
      own.bytes += held[position(input)].bytes / work.uses(position(input));
      own.is_known = own.is_known && held[position(input)].is_known;
    }
    if (!node.inputs.empty()) burden.oldest_birth = std::min(burden.oldest_birth, node.birth);
    const bool is_named = node.names > 0;
    if (data != nullptr && !is_named) largest = std::max(largest, own.bytes);
    if (is_named && own.is_known && !node.inputs.empty() && own.bytes >= 2 * static_cast<double>(node.bytes())) {
      burden.nodes.push_back(work[i]);
      burden.bytes += own.bytes;
    }
    held[i] = {is_named ? 0 : own.bytes, own.is_known};
  }
  burden.excess = burden.bytes - largest - kPendingBudget;
  return burden;
}

void never_repeat(Node& node) { node.bookkeeping.spent = std::max(node.bookkeeping.spent, 1.0); }

std::vector<NodePtr> find_step_results(std::span<const NodePtr> named, Births backward) {
  PendingWork work;
  for (const NodePtr& node : named) work.reach(node);
  struct Facts {
    bool follows = false;
    bool is_known = true;
  };
  std::vector<Facts> facts(work.size());
  std::int64_t largest = kSmallStatistic;
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Node& node = *work[i];
    Facts& own = facts[i] = {node.birth >= backward.begin && node.birth < backward.end, !is_placeholder(node)};
    for (const NodePtr& input : node.inputs) {
      const Facts& other = facts[position(input)];
      own = {own.follows || other.follows, own.is_known && other.is_known};
    }
    if (own.follows && node.names > 0 && node.birth >= backward.end) largest = std::max(largest, node.bytes());
  }
  std::vector<NodePtr> results;
  for (const NodePtr& node : named) {
    if (facts[position(node)].is_known && node->bytes() <= largest) results.push_back(node);
  }
  return results;
}

namespace {

/// What a product reads of a factor, which is less than the factor if it is widened or scaled.
void for_each_narrow_part(const NodePtr& factor, const auto& visit) {
  if (!is_converted_in_registers(source_of(*factor))) return visit(factor);
  for (const NodePtr& input : source_of(*factor).inputs) for_each_narrow_part(input, visit);
}

}  // namespace

std::vector<NodePtr> find_known_work(const PendingWork& work) {
  struct Facts {
    bool is_known = true;
    bool reads_memory = false;
    /// Stops counting once it is more than cheap.
    std::int64_t cost = 0;
    bool is_taken = false;
  };
  std::vector<Facts> facts(work.size());
  std::vector<NodePtr> found;
  const auto take = [&](const NodePtr& node) {
    if (!facts[position(node)].is_known || facts[position(node)].cost <= kCheapToRedo) return;
    // The source of a view serves other views too, unless it is larger than what is needed of it.
    const NodePtr* smallest = &node;
    for (const NodePtr* under = &node; rearranges(**under);) {
      under = (*under)->inputs.data();
      if (size_of(**under) <= size_of(**smallest)) smallest = under;
    }
    if (!std::exchange(facts[position(*smallest)].is_taken, true)) found.push_back(*smallest);
  };
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Node& node = *work[i];
    Facts& own = facts[i] = {!is_placeholder(node), node.as<Data>() != nullptr};
    for (const NodePtr& input : node.inputs) {
      const Facts& other = facts[position(input)];
      own = {own.is_known && other.is_known, own.reads_memory || other.reads_memory, own.cost + other.cost};
    }
    if (does_work(node)) own.cost += own.reads_memory ? engine::kSlow : cost_of(node);
    own.cost = std::min(own.cost, kCheapToRedo + 1);
    for (const NodePtr& input : own.is_known ? engine::NodeList{} : node.inputs) {
      node.as<engine::Matmul>() != nullptr ? for_each_narrow_part(input, take) : take(input);
    }
    if (work.is_output(i)) take(work[i]);
  }
  return found;
}

}  // namespace weft::runtime
