#include "schedule/step_in_tiles.h"

#include <algorithm>
#include <map>
#include <utility>

#include "schedule/disjoint_sets.h"
#include "schedule/product_tiles.h"
#include "schedule/slabs.h"
#include "thread_blocks.h"

namespace weft::engine {
namespace {

// A nest this many times smaller than the largest may waste lanes.
constexpr std::int64_t kMinorShare = 8;
// A product adds this many terms in the time that another nest takes for a point.
constexpr std::int64_t kTermsInPoint = 16;
// A block of threads gets through this many small nests in the time that a launch for each step would take.
constexpr std::int64_t kSmallNestsInLaunch = 4;

/// Axes that keep step with each other: for each stage its own, or kNoAxis.
struct Family {
  std::vector<std::size_t> axes;
  std::int64_t extent = 1;
  bool can_be_cut = true;
};

std::map<BufferId, std::size_t> find_writers(const IndexedGraph& body, const std::vector<Stage>& stages,
                                             std::size_t states) {
  std::map<BufferId, std::size_t> writers;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (const StageResult& result : stages[stage].results) writers[{false, result.node}] = stage;
  }
  for (std::size_t slot = 0; slot < states; ++slot) writers[{true, slot}] = writers.at({false, body.output(slot)});
  return writers;
}

std::vector<Family> find_families(const std::vector<Stage>& stages, const std::map<BufferId, std::size_t>& writers) {
  const std::vector<std::size_t> first_labels = label_offsets(stages);
  DisjointSets labels(first_labels.back());
  std::vector<bool> is_crossed(first_labels.back());
  const auto match = [&](std::size_t writer, std::size_t reader, const Part& part, const Instruction& load) {
    for (std::size_t axis = 0; axis < stages[writer].axes.size(); ++axis) {
      const std::size_t along = axis_in_step(stages[writer].axes[axis], stages[reader], part, load);
      if (along == kNoAxis) is_crossed[first_labels[writer] + axis] = true;
      if (along != kNoAxis) labels.absorb(first_labels[writer] + axis, first_labels[reader] + along);
    }
  };
  for (std::size_t reader = 0; reader < stages.size(); ++reader) {
    for (const Part& part : stages[reader].parts) {
      for (const Instruction& load : part.body.instructions) {
        const auto writer =
            load.opcode == Opcode::Load ? writers.find(part.accesses[load.stream].buffer) : writers.end();
        if (writer != writers.end()) match(writer->second, reader, part, load);
      }
    }
  }

  std::vector<Family> families;
  std::map<std::size_t, std::size_t> positions;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (std::size_t axis = 0; axis < stages[stage].axes.size(); ++axis) {
      const std::size_t label = first_labels[stage] + axis;
      const StageAxis& own = stages[stage].axes[axis];
      const auto [position, is_new] = positions.try_emplace(labels.find(label), families.size());
      if (is_new) families.push_back({std::vector(stages.size(), kNoAxis), own.extent});
      Family& family = families[position->second];
      const bool is_only_one = std::exchange(family.axes[stage], axis) == kNoAxis;
      family.can_be_cut = family.can_be_cut && own.can_be_cut && !is_crossed[label] && is_only_one;
    }
  }
  std::erase_if(families, [](const Family& family) { return !family.can_be_cut; });
  return families;
}

/// Stages that never read each other may be cut alike along any axes of one extent.
void join_unrelated(std::vector<Family>& families, const std::vector<Stage>& stages,
                    const std::map<BufferId, std::size_t>& writers) {
  DisjointSets related(stages.size());
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Part& part : stages[stage].parts) {
      for (const Access& access : part.accesses) {
        if (writers.contains(access.buffer)) related.absorb(stage, writers.at(access.buffer));
      }
    }
  }
  // A family must hold all the stages that are related to one of its own.
  std::erase_if(families, [&](const Family& family) {
    return std::ranges::any_of(writers, [&](const auto& writer) {
      return (family.axes[writer.second] == kNoAxis) != (family.axes[related.find(writer.second)] == kNoAxis);
    });
  });
  for (auto ours = families.begin(); ours != families.end(); ++ours) {
    for (Family& theirs : std::span(ours + 1, families.end())) {
      const auto are_apart = [](std::size_t a, std::size_t b) { return a == kNoAxis || b == kNoAxis; };
      if (ours->extent != theirs.extent || !std::ranges::equal(ours->axes, theirs.axes, are_apart)) continue;
      for (std::size_t stage = 0; stage < stages.size(); ++stage) {
        if (theirs.axes[stage] != kNoAxis) std::swap(ours->axes[stage], theirs.axes[stage]);
      }
    }
  }
  std::erase_if(families, [](const Family& family) { return std::ranges::count(family.axes, kNoAxis) > 0; });
}

}  // namespace

std::variant<Group, std::string> group_for_all_steps(const IndexedGraph& body, const std::vector<Stage>& stages,
                                                     std::size_t states, const Target& target) {
  std::int64_t most_points = 0;
  for (const Stage& stage : stages) {
    if (stage.is_call()) return "its body calls a library routine, or has such a loop of its own";
    if (std::ranges::any_of(stage.axes, &StageAxis::block)) return "its body has a long reduction";
    most_points = std::max(most_points, stage.points() / (has_product_tiles(stage, target) ? kTermsInPoint : 1));
  }
  const std::map<BufferId, std::size_t> writers = find_writers(body, stages, states);
  std::vector<Family> families = find_families(stages, writers);
  join_unrelated(families, stages, writers);

  Group group;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) group.members.push_back({stage, {}});
  for (const Family& family : families) {
    SharedAxis& shared = group.axes.emplace_back(SharedAxis{family.extent});
    for (Group::Member& member : group.members) {
      const Stage& stage = stages[member.stage];
      const bool is_last = member.axes.emplace_back(family.axes[member.stage]) + 1 == stage.axes.size();
      shared.is_last |= is_last && stage.points() > most_points / kMinorShare && !has_product_tiles(stage, target);
      shared.least = std::max(shared.least, least_tile_sizes(stage, target)[member.axes.back()]);
    }
  }
  const std::int64_t tiles_wanted =
      std::min(target.min_tiles,
               ceil_div(most_points, target.small_points * (target.has_thread_blocks ? kSmallNestsInLaunch : 1)));
  if (most_tiles(group.axes, target_for_all_steps(target)) >= tiles_wanted) return group;
  return families.empty() ? "each part of a step needs other parts of the step before"
                          : "too few of its parts are independent to keep all threads busy";
}

Target target_for_all_steps(Target target) {
  target.tile_points /= 4;
  target.small_points = std::max<std::int64_t>(target.small_points / 16, 1);
  target.min_row = std::min(target.min_row, 2 * target.lanes);
  if (target.has_thread_blocks) {
    // A block is started once for all the steps, and each step waits for its slowest thread.
    target.least_tile_points /= 8;
    target.min_row = std::min(target.min_row, 2 * kLeastColumns);
  }
  return target;
}

}  // namespace weft::engine
