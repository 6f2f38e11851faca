#include "simplify/sink_gathers.h"

#include <engine/traits.h>

#include <map>

namespace weft::engine {
namespace {

// An element that is gathered costs about as much as this many that are computed in a row.
constexpr std::int64_t kMinShrink = 8;
// Also bounds the recursion.
constexpr int kMaxVisits = 32;

class Sinker {
 public:
  explicit Sinker(const Node& gather) : gather_(gather) {}

  /// What the gather would pick from `source`, or null if that would store something large.
  NodePtr picked(const NodePtr& source) {
    if (const auto known = known_.find(source.get()); known != known_.end()) return known->second;
    if (++visits_ > kMaxVisits) return nullptr;
    return known_[source.get()] = source->as<Elementwise>() != nullptr ? recomputed(*source) : read(source);
  }

 private:
  NodePtr recomputed(const Node& node) {
    // The elements that are not picked still have to raise their faults.
    if (can_fault(node)) return nullptr;
    NodeList inputs;
    for (const NodePtr& input : node.inputs) {
      if (inputs.emplace_back(picked(input)) == nullptr) return nullptr;
    }
    return std::make_shared<Node>(node.dtype, gather_.shape, node.primitive, std::move(inputs));
  }

  [[nodiscard]] NodePtr read(const NodePtr& source) const {
    if (is_uniform(*source)) return resized(*source, gather_.shape);
    const bool is_broadcast = source->as<View>() != nullptr &&
                              element_count(source->inputs[0]->shape) <= element_count(source->shape) / kMinShrink;
    if (!is_broadcast && source->as<Input>() == nullptr && !is_from_library(*source)) return nullptr;
    return gather(source, gather_.as<Gather>()->axes, {gather_.inputs.begin() + 1, gather_.inputs.end()});
  }

  const Node& gather_;
  std::map<const Node*, NodePtr> known_;
  int visits_ = 0;
};

}  // namespace

IndexedGraph sink_gathers(IndexedGraph graph) {
  return std::move(graph).rewritten([](NodeId, NodePtr node) {
    if (node->as<Gather>() == nullptr) return node;
    const NodePtr& source = node->inputs[0];
    if (source->as<Elementwise>() == nullptr || element_count(node->shape) > element_count(source->shape) / kMinShrink)
      return node;
    NodePtr sunk = Sinker(*node).picked(source);
    return sunk ? sunk : node;
  });
}

}  // namespace weft::engine
