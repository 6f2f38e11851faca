#include <fmt/format.h>

#include <set>
#include <unordered_map>

#include "print/words.h"

namespace weft::engine {
namespace {

/// No text of the user's goes into a picture, so labels need no escaping.
class Picture {
 public:
  explicit Picture(const KernelPlan& plan) : plan_(plan) {
    for (const NodePtr& node : plan.nodes) ids_.emplace(node.get(), ids_.size());
  }

  std::string draw() && {
    for (std::size_t step = 0; step < plan_.steps.size(); ++step) {
      if (const auto* kernel = std::get_if<Kernel>(&plan_.steps[step])) {
        draw_kernel(step, *kernel);
      } else if (const auto* loop = std::get_if<Repetition>(&plan_.steps[step])) {
        draw_cluster(step, fmt::format("kernel {}: {}", step + 1, counted(loop->steps, "step")), {loop->node},
                     {loop->node});
      } else {
        const std::size_t node = std::get<LibraryCall>(plan_.steps[step]).node;
        draw_cluster(step, fmt::format("kernel {}: library", step + 1), {node}, {node});
      }
    }
    return "digraph plan {\n  graph [fontname=\"Helvetica\", fontsize=12, rankdir=LR, ranksep=0.2, nodesep=0.3];\n"
           "  node [fontname=\"Helvetica\", fontsize=11, shape=box, style=\"rounded,filled\", fillcolor=white, "
           "height=0.3];\n  edge [arrowsize=0.6];\n" +
           clusters_ + fmt::format("{}", fmt::join(outside_, "")) + "}\n";
  }

 private:
  void draw_kernel(std::size_t step, const Kernel& kernel) {
    std::set<std::size_t> members;
    std::set<std::size_t> results;
    for (const Nest& nest : kernel.nests) {
      results.insert(nest.result);
      for (const std::size_t member : nest.members) {
        const Node& node = *plan_.nodes[member];
        if (member == nest.result || (does_work(node) && node.as<Result>() == nullptr)) members.insert(member);
      }
    }
    draw_cluster(step,
                 fmt::format("kernel {}\\nreads {}, writes {}", step + 1, bytes_text(kernel.bytes_read),
                             bytes_text(kernel.bytes_written)),
                 members, results);
  }

  void draw_cluster(std::size_t step, const std::string& title, const std::set<std::size_t>& members,
                    const std::set<std::size_t>& results) {
    clusters_ += fmt::format(
        "  subgraph cluster_{} {{\n    label=\"{}\"; style=\"rounded,filled\"; fillcolor=\"#e8f0fb\";\n", step, title);
    // A cheap node may be computed again in another kernel, so it is named after both.
    for (const std::size_t id : members) names_[id] = fmt::format("k{}n{}", step, id);
    for (const std::size_t id : members) {
      const Node& node = *plan_.nodes[id];
      clusters_ += results.contains(id) ? fmt::format("    {} [label=\"{}\\n{}\", fillcolor=\"#ffe9b3\"];\n",
                                                      names_[id], describe(node), type_text(node))
                                        : fmt::format("    {} [label=\"{}\"];\n", names_[id], describe(node));
      for (const NodePtr& input : node.inputs) draw_edge(input.get(), names_[id]);
    }
    clusters_ += "  }\n";
  }

  /// Looks through views, and leaves constants out.
  void draw_edge(const Node* from, const std::string& to) {
    while (!names_.contains(ids_.at(from)) && (rearranges(*from) || from->as<Result>() != nullptr))
      from = from->inputs[0].get();
    if (const auto named = names_.find(ids_.at(from)); named != names_.end()) {
      outside_.insert(fmt::format("  {} -> {};\n", named->second, to));
    } else if (const auto* input = from->as<Input>()) {
      outside_.insert(fmt::format("  in{0} [label=\"input {0}\\n{1}\", fillcolor=\"#d9f2d9\"];\n", input->slot,
                                  name_of(from->dtype)));
      outside_.insert(fmt::format("  in{} -> {};\n", input->slot, to));
    }
  }

  const KernelPlan& plan_;
  std::unordered_map<const Node*, std::size_t> ids_;
  std::unordered_map<std::size_t, std::string> names_;
  std::string clusters_;
  std::set<std::string> outside_;
};

}  // namespace

std::string draw_plan(const KernelPlan& plan) { return Picture(plan).draw(); }

}  // namespace weft::engine
