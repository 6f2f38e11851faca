#include "simplify/piece_finder.h"

#include "index_maps.h"

namespace weft::engine {

void PieceFinder::add(const NodePtr& node) {
  if (ends_.contains(node.get())) return;
  const std::vector<Placement>& placements = node->as<Piecewise>()->placements;
  const Node& first = *node->inputs[0];
  const auto under = ends_.find(&first);
  const bool continues = under != ends_.end() && under->second.count == under->second.run->pieces.size() &&
                         placements[0] == at_origin(first.rank());
  Run& run = continues ? *under->second.run : runs_.emplace_back();
  for (std::size_t i = continues ? 1 : 0; i < placements.size(); ++i) {
    run.pieces.push_back({node, i});
    run.spans.push_back(span_of(placements[i], node->inputs[i]->shape));
  }
  ends_[node.get()] = {&run, run.pieces.size()};
}

bool PieceFinder::look_through(NodePtr& source, IndexMap& map, const Box& box) {
  const auto end = ends_.find(source.get());
  if (end == ends_.end()) return false;
  Run& run = *end->second.run;
  const Box shown = ranges(map, box);
  for (auto found = run.spans.last_meeting(shown, end->second.count); found;
       found = run.spans.last_meeting(shown, *found)) {
    const auto& [owner, position] = run.pieces[*found];
    const NodePtr& piece = owner->inputs[position];
    PieceHit hit = hit_piece(box, map, owner->as<Piecewise>()->placements[position], piece->shape);
    if (hit.kind == PieceHit::Kind::Misses) continue;
    const bool is_inside = hit.kind == PieceHit::Kind::Inside;
    if (is_inside) map = std::move(hit.map);
    source = is_inside ? piece : owner;
    return is_inside;
  }
  return false;
}

}  // namespace weft::engine
