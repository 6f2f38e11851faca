#include <engine/history.h>

#include <utility>

#include "gradient/adjoints.h"

namespace weft::engine {
namespace {

/// The deleter of a tracked pointer, which is the one place where a shared_ptr keeps data of its own.
struct Tracker {
  NodePtr node;
  OriginPtr origin;

  void operator()(Node*) {
    node = nullptr;
    origin = nullptr;
  }
};

const Tracker* tracker_of(const NodePtr& node) { return may_be_tracked() ? std::get_deleter<Tracker>(node) : nullptr; }

Origin::Inputs origins_of(std::span<const NodePtr> nodes) {
  Origin::Inputs inputs;
  inputs.reserve(nodes.size());
  for (const NodePtr& node : nodes) inputs.push_back({origin_of(node), node->shape});
  return inputs;
}

OriginPtr derived(const Node& node, Origin::Kind kind, Origin::Inputs inputs) {
  return std::make_shared<Origin>(node.dtype, node.shape, std::move(kind), std::move(inputs));
}

}  // namespace

Saved::Saved(const NodePtr& node) : node_(untracked(node)) { ++node_->readers; }

Saved& Saved::operator=(Saved&& other) noexcept {
  take();
  node_ = std::move(other.node_);
  return *this;
}

NodePtr Saved::take() noexcept {
  if (node_) --node_->readers;
  return std::move(node_);
}

Origin::Origin(DType dtype, const Shape& shape, Kind kind, Inputs inputs)
    : dtype(dtype), shape(shape), kind(std::move(kind)), inputs(std::move(inputs)) {
  if (std::holds_alternative<Leaf>(this->kind)) ++leaves;
}

Origin::~Origin() {
  if (std::holds_alternative<Leaf>(kind)) --leaves;
  // Only the outermost destructor releases others, so that a long history needs no stack.
  using List = SmallVector<std::shared_ptr<const void>, 8>;
  thread_local List* outermost = nullptr;
  List own;
  List& to_release = outermost != nullptr ? *outermost : own;
  try {
    for (Input& input : inputs) to_release.push_back(std::move(input.origin));
    if (auto* rule = std::get_if<std::shared_ptr<const Rule>>(&kind)) to_release.push_back(std::move(*rule));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the rest goes with the members.
  }
  if (outermost != nullptr) return;
  outermost = &own;
  while (!own.empty()) {
    const std::shared_ptr<const void> last = std::move(own.back());
    own.pop_back();
  }
  outermost = nullptr;
}

OriginPtr origin_of(const NodePtr& node) {
  const Tracker* const tracker = tracker_of(node);
  return tracker != nullptr ? tracker->origin : nullptr;
}

bool has_origin(const NodePtr& node) { return tracker_of(node) != nullptr; }

NodePtr tracked(NodePtr node, OriginPtr origin) {
  if (const Tracker* tracker = tracker_of(node)) node = NodePtr(tracker->node);
  if (!origin) return node;
  Node* const address = node.get();
  return {address, Tracker{std::move(node), std::move(origin)}};
}

NodeList untracked(NodeList nodes) {
  for (NodePtr& node : nodes) node = untracked(std::move(node));
  return nodes;
}

OriginPtr claim_origin(const NodePtr& node) {
  OriginPtr origin = origin_of(node);
  while (origin && origin->is_claimed.exchange(true)) origin = derived(*node, Origin::Copy{}, origins_of({&node, 1}));
  return origin;
}

NodePtr recorded(NodePtr node, const Primitive& primitive, std::span<const NodePtr> inputs) {
  if (!is_floating(node->dtype)) return node;
  OriginPtr origin = derived(*node, primitive, origins_of(inputs));
  unsigned reads = kNone;
  for (std::size_t i = 0; i < inputs.size(); ++i) reads |= origin->inputs[i].origin ? reads_of(primitive, i) : 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if ((reads & input_at(i)) != 0) origin->inputs[i].value = Saved(inputs[i]);
  }
  origin->outputs.push_back((reads & kY) != 0 ? Saved(node) : Saved());
  return tracked(std::move(node), std::move(origin));
}

NodePtr with_zero_gradient(NodePtr node, std::span<const NodePtr> inputs) {
  if (!any_is_tracked(inputs) || !is_floating(node->dtype)) return node;
  NodeList all(inputs.begin(), inputs.end());
  all.insert(all.begin(), node);
  OriginPtr origin = derived(*node, Origin::Copy{}, origins_of(all));
  return tracked(std::move(node), std::move(origin));
}

NodeList as_results(NodeList outputs, const OriginPtr& whole) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i] || !is_floating(outputs[i]->dtype)) continue;
    Origin::Inputs inputs;
    inputs.push_back({whole});
    outputs[i] = tracked(outputs[i], derived(*outputs[i], Primitive(Result{i}), std::move(inputs)));
  }
  return outputs;
}

NodeList with_rule(NodeList outputs, std::span<const NodePtr> inputs, Saves saves, CustomRule rule) {
  outputs = untracked(std::move(outputs));
  if (!any_is_tracked(inputs)) return outputs;
  const auto one_term_each = [rule = std::move(rule)](const RuleArguments& arguments, std::span<const bool>) {
    std::vector<Terms> terms;
    for (const NodePtr& gradient : rule(arguments)) terms.push_back({gradient});
    return terms;
  };
  const auto whole =
      std::make_shared<Origin>(DType::Bool, Shape{}, std::make_shared<const Rule>(one_term_each), origins_of(inputs));
  const bool saves_inputs = saves == Saves::Inputs || saves == Saves::InputsAndOutputs;
  const bool saves_outputs = saves == Saves::Outputs || saves == Saves::InputsAndOutputs;
  for (std::size_t i = 0; saves_inputs && i < inputs.size(); ++i) whole->inputs[i].value = Saved(inputs[i]);
  for (const NodePtr& output : outputs) whole->outputs.push_back(saves_outputs ? Saved(output) : Saved());
  return as_results(std::move(outputs), whole);
}

}  // namespace weft::engine
