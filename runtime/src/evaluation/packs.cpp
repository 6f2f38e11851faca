#include "evaluation/packs.h"

#include <map>

namespace weft::runtime {
namespace {

// One item keeps its whole buffer alive, so that stays small.
constexpr std::int64_t kMaxPackBytes = 64 << 10;
constexpr std::size_t kMinItems = 32;

}  // namespace

std::vector<Pack> find_packs(std::span<const engine::Output> outputs) {
  if (outputs.size() < kMinItems) return {};
  std::vector<Pack> packs;
  std::map<std::pair<DType, Shape>, std::size_t> open;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const engine::Node& node = *outputs[i].node;
    if (!outputs[i].strides.empty() || node.bytes() == 0) {
      packs.push_back({i});
      continue;
    }
    std::size_t& latest = open.try_emplace({node.dtype, node.shape}, packs.size()).first->second;
    if (latest == packs.size() || std::ssize(packs[latest]) >= kMaxPackBytes / node.bytes()) {
      latest = packs.size();
      packs.emplace_back();
    }
    packs[latest].push_back(i);
  }
  std::vector<Pack> result;
  for (Pack& pack : packs) {
    if (pack.size() >= kMinItems) {
      result.push_back(std::move(pack));
      continue;
    }
    for (const std::size_t output : pack) result.push_back({output});
  }
  if (result.size() == outputs.size()) return {};
  return result;
}

engine::Graph packed(const engine::Graph& graph, std::span<const Pack> packs) {
  engine::Graph result;
  for (const Pack& pack : packs) {
    engine::Output& output = result.outputs.emplace_back(graph.outputs[pack[0]]);
    if (pack.size() == 1) continue;
    Shape row = output.node->shape;
    row.insert(row.begin(), 1);
    std::vector<engine::NodePtr> rows;
    rows.reserve(pack.size());
    for (const std::size_t item : pack) rows.push_back(engine::broadcast(graph.outputs[item].node, row));
    output.node = engine::concatenate(rows, 0);
  }
  return result;
}

}  // namespace weft::runtime
