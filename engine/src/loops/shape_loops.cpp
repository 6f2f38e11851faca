#include "loops/shape_loops.h"

#include "loops/pointwise.h"
#include "loops/replace_loops.h"

namespace weft::engine {

IndexedGraph shape_loops(IndexedGraph graph, const std::function<Graph(const Graph&)>& simplified) {
  return replace_loops(std::move(graph), [&](NodeId, const Node& node) {
    NodeList results = loop(parts_of(node, simplified(node.as<Loop>()->body->graph)));
    NodeList pointwise = made_pointwise(*results[0]->inputs[0]);
    return std::move(pointwise.empty() ? results : pointwise);
  });
}

}  // namespace weft::engine
