// Work that depends on no placeholder, such as the cast of a weight, need not be part of a plan.
#include <runtime/evaluate.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "launch.h"

namespace weft::runtime {
namespace {

using engine::Node;
using engine::NodePtr;

/// Up to this many plain ops on constants and positions, as in a triangular mask, cost less than reading their result.
constexpr int kCheapOps = 8;

struct Facts {
  bool is_known = true;
  bool reads_memory = false;
  /// Stops counting once it is more than cheap.
  int cost = 0;
};

bool only_rearranges(const Node& node) {
  return node.as<engine::View>() != nullptr || node.as<engine::Reshape>() != nullptr;
}

int own_cost(const Node& node, bool reads_memory) {
  if (node.inputs.empty() || only_rearranges(node)) return 0;
  const auto* map = node.as<engine::Elementwise>();
  const bool is_plain =
      map != nullptr ? map->op < engine::Op::Exp || map->op > engine::Op::Erf : node.as<engine::Piecewise>() != nullptr;
  return is_plain && !reads_memory ? 1 : kCheapOps + 1;
}

/// The source of a view serves other views too, unless it is larger than what is needed of it.
NodePtr node_to_keep(const NodePtr& node) {
  const NodePtr* smallest = &node;
  for (const NodePtr* under = &node; only_rearranges(**under);) {
    under = (*under)->inputs.data();
    if (element_count((*under)->shape) <= element_count((*smallest)->shape)) smallest = under;
  }
  return *smallest;
}

std::vector<NodePtr> costly_known_work(std::span<const NodePtr> roots) {
  std::unordered_map<const Node*, Facts> facts;
  std::unordered_set<const Node*> taken;
  std::vector<NodePtr> work;
  const auto consider = [&](const NodePtr& node) {
    if (!facts[node.get()].is_known || facts[node.get()].cost <= kCheapOps) return;
    if (NodePtr kept = node_to_keep(node); taken.insert(kept.get()).second) work.push_back(std::move(kept));
  };
  for (const NodePtr& node : engine::topological_order(roots)) {
    const auto* data = node->as<engine::Data>();
    Facts own{data == nullptr || !is_placeholder(data->memory), data != nullptr};
    for (const NodePtr& input : node->inputs) {
      const Facts& other = facts[input.get()];
      own = {own.is_known && other.is_known, own.reads_memory || other.reads_memory, own.cost + other.cost};
    }
    own.cost = std::min(own.cost + own_cost(*node, own.reads_memory), kCheapOps + 1);
    facts[node.get()] = own;
    if (!own.is_known) std::ranges::for_each(node->inputs, consider);
  }
  std::ranges::for_each(roots, consider);
  return work;
}

}  // namespace

void evaluate_known_work(std::span<const NodePtr> roots, Device device) {
  std::unique_lock lock = lock_graphs();
  const std::vector<NodePtr> work = costly_known_work(roots);
  lock.unlock();
  evaluate(work, device);
}

}  // namespace weft::runtime
