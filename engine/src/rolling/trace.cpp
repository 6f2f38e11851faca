#include "rolling/trace.h"

#include <engine/signature.h>

#include <algorithm>

#include "rolling/windows.h"

namespace weft::engine::rolling {

Trace::Trace(IndexedGraph indexed)
    : graph(std::move(indexed)), positions_(graph.size(), kNoOp), last_readers_(graph.size(), kNoOp) {
  const Primitive anywhere = Piecewise{};
  Signature signature;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!is_op(graph[node])) {
      positions_[node] = positions_[source(node)];
      continue;
    }
    positions_[node] = size();
    signature.clear();
    append_signature(graph[node], graph[node].as<Piecewise>() != nullptr ? anywhere : graph[node].primitive, signature);
    std::uint64_t token = 0;
    for (const std::int64_t word : signature) token = mixed(token, word);
    for (const NodeId operand : graph.inputs(node)) {
      token = mixed(mixed(token, static_cast<int>(graph[operand].dtype)), graph[operand].shape);
      last_readers_[source(operand)] = size();
    }
    ids_.push_back(node);
    tokens_.push_back(token);
  }
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) last_readers_[source(graph.output(slot))] = size();
  effort = static_cast<std::int64_t>(graph.size());
}

bool are_alike(const Node& a, const Node& b) {
  const auto same_type = [](const Node& x, const Node& y) { return x.dtype == y.dtype && x.shape == y.shape; };
  return same_type(a, b) && a.primitive == b.primitive &&
         std::ranges::equal(a.inputs, b.inputs, [&](const NodePtr& x, const NodePtr& y) { return same_type(*x, *y); });
}

}  // namespace weft::engine::rolling
