#include "fusion/narrow_pieces.h"

#include <algorithm>

#include "schedule/cells.h"

namespace weft::engine {
namespace {

// In instructions: to choose a piece's lanes, and to move one element between a row and a lane.
constexpr double kCostOfChoice = 3;
constexpr double kCostOfLane = 1.5;
constexpr double kGainWorthStoring = 1.5;

}  // namespace

bool has_narrow_pieces(const IndexedGraph& graph, NodeId id, const std::vector<std::int64_t>& costs,
                       const Target& target) {
  const Node& node = graph[id];
  const auto* pieces = node.as<Piecewise>();
  if (pieces == nullptr || element_count(node.shape) <= std::max<std::int64_t>(target.small_points, 1)) return false;
  std::size_t last = node.rank() - 1;
  while (node.shape[last] == 1) --last;
  const std::int64_t width = node.shape[last];
  const std::int64_t rows = element_count(node.shape) / width;
  if (width <= kShortAxis || rows < target.lanes) return false;

  // All of these count for one row.
  const auto vectors = [&](std::int64_t length) { return static_cast<double>(ceil_div(length, target.lanes)); };
  double all_choices = 0;
  double apart = 2 * vectors(width);
  double wide_stretches = 0;
  std::int64_t narrow_columns = 0;
  bool has_wide_piece = false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (pieces->placements[i].steps[last] > 1) return false;
    const std::int64_t length = node.inputs[i]->shape[last];
    const std::int64_t piece_rows = element_count(node.inputs[i]->shape) / length;
    const double share = static_cast<double>(piece_rows) / static_cast<double>(rows);
    const auto cost = static_cast<double>(costs[graph.input(id, i)]);
    const double along = vectors(length) * (cost + kCostOfChoice);
    const double across = static_cast<double>(length) * (cost / static_cast<double>(target.lanes) + kCostOfLane);
    all_choices += share * (cost + kCostOfChoice);
    apart += share * std::min(along, across);
    if (length >= kMinVectorsInRow * target.lanes) {
      has_wide_piece = true;
      wide_stretches += share * along;
    } else {
      narrow_columns += length;
    }
  }
  const double together = wide_stretches + all_choices * vectors(has_wide_piece ? narrow_columns : width);
  return together > kGainWorthStoring * apart;
}

}  // namespace weft::engine
