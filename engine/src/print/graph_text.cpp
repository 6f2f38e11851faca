#include <engine/loop.h>
#include <engine/passes.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "print/words.h"

namespace weft::engine {
namespace {

std::string text_of(const Affine& index) {
  std::vector<std::string> terms;
  for (std::size_t v = 0; v < index.factors.size(); ++v) {
    const std::int64_t factor = index.factors[v];
    if (factor != 0) terms.push_back(factor == 1 ? fmt::format("i{}", v) : fmt::format("{}*i{}", factor, v));
  }
  if (index.offset != 0 || terms.empty()) terms.push_back(std::to_string(index.offset));
  return fmt::format("{}", fmt::join(terms, " + "));
}

/// What follows the node's name and its inputs.
std::string details_of(const Node& node) {
  const auto each = [](const auto& items, auto text) {
    std::vector<std::string> texts(items.size());
    std::ranges::transform(items, texts.begin(), text);
    return fmt::format("{}", fmt::join(texts, ", "));
  };
  const auto text_of_place = [](const Placement& at) {
    const bool is_dense = std::ranges::count(at.steps, 1) == std::ssize(at.steps);
    return weft::to_string(at.starts) + (is_dense ? "" : " by " + weft::to_string(at.steps));
  };
  return std::visit(
      Cases{
          [](const Input& x) { return fmt::format(" {} from {} by {}", x.slot, x.offset, weft::to_string(x.strides)); },
          [&](const Constant& x) { return fmt::format(" {}", double_from_bits(x.bits, node.dtype)); },
          [](const Scalar& x) { return fmt::format(" {}", x.slot); },
          [&](const View& x) { return fmt::format(" [{}]", each(x.map, text_of)); },
          [&](const Piecewise& x) { return " at " + each(x.placements, text_of_place); },
          [](const Scan& x) { return fmt::format(" along {}", x.axis); },
          [](const Reduce& x) { return " in blocks of " + weft::to_string(x.blocks); },
          [](const Loop& x) {
            return fmt::format(" for {}{}, with {} and {}", counted(x.steps, "step"), x.is_reversed ? " backwards" : "",
                               counted(static_cast<std::int64_t>(x.body->states), "state"),
                               counted(static_cast<std::int64_t>(x.body->sequences), "sequence"));
          },
          [](const StandIn& x) { return fmt::format(" {}", x.slot); },
          [](const Result& x) { return fmt::format(" {}", x.index); }, [](const auto&) { return std::string(); }},
      node.primitive);
}

std::string text_of_graph(const IndexedGraph& graph, const std::string& indent) {
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    text += fmt::format("{}%{} = {}", indent, id, describe(graph[id]));
    for (const NodeId input : graph.inputs(id)) text += fmt::format(" %{}", input);
    text += fmt::format("{} : {}\n", details_of(graph[id]), type_text(graph[id]));
    if (const auto* repeat = graph[id].as<Loop>())
      text += text_of_graph(IndexedGraph(repeat->body->graph), indent + "    ");
  }
  text += indent + "outputs";
  for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) text += fmt::format(" %{}", graph.output(slot));
  return text + "\n";
}

}  // namespace

std::string to_string(const IndexedGraph& graph) { return text_of_graph(graph, "  "); }

std::string describe_passes(const std::function<void(const PassObserver&)>& plan) {
  using Clock = std::chrono::steady_clock;
  std::string text;
  std::string before;
  Clock::time_point start = Clock::now();
  plan([&](std::string_view pass, const IndexedGraph& graph) {
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    std::string after = to_string(graph);
    text += fmt::format("{}, {:.3f} ms:{}", pass, time.count(), after == before ? " graph unchanged\n" : "\n" + after);
    before = std::move(after);
    start = Clock::now();
  });
  return text;
}

}  // namespace weft::engine
