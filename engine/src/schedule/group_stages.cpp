#include "schedule/group_stages.h"

#include <engine/check.h>
#include <engine/traits.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "planned_nodes.h"
#include "schedule/disjoint_sets.h"
#include "schedule/product_tiles.h"
#include "schedule/slabs.h"
#include "thread_blocks.h"
#include "waiting_results.h"

namespace weft::engine {
namespace {

// Past these, groups stay apart rather than let planning take quadratic time.
constexpr std::size_t kMaxSearchSteps = 512;
constexpr std::size_t kMaxSiblings = 32;
// A nest this many times smaller than its neighbour may waste lanes.
constexpr std::int64_t kMinorShare = 8;
// To store more than this between two nests costs more than a few idle threads.
constexpr std::int64_t kHugeBytes = 8 << 20;
// Shorter stretches of memory are slow to fetch, and their lanes often idle.
constexpr std::int64_t kRunBytes = 1024;
// A kernel that moves more than this loses more by idle parts of a GPU than a second launch costs.
constexpr std::int64_t kBytesOfFullLaunch = 4'000'000;

/// Names an axis of a stage, and after a merge all the axes that it was matched with.
using Label = std::size_t;

struct Read {
  std::size_t stage;
  /// Null for a library call.
  const Part* part;
  const Instruction* load;
};

/// A buffer that passes from one stage of a kernel to another and goes no further.
struct Passed {
  std::int64_t bytes = 0;
  /// On the axes along which tiles divide it.
  std::int64_t positions = 1;
  auto operator<=>(const Passed&) const = default;
};

/// A group while it grows. It has the number of one of its stages.
struct Cluster {
  std::map<Label, SharedAxis> axes;
  std::set<std::size_t> readers;
  std::int64_t most_points = 0;
  /// Those of its largest matrix product, if that has tiles of its own kind.
  std::int64_t most_terms = 0;
  /// Roughly what it reads and writes outside scratch.
  std::int64_t traffic = 0;
  /// The largest.
  Passed passed;
  /// Only those of library calls and products, since any other result may yet join the cluster.
  WaitingResults waiting;
  std::string_view reason;
};

/// A buffer that is read at several places counts once, and one that is broadcast not at all.
std::int64_t traffic_of(const Stage& stage) {
  std::map<BufferId, std::int64_t> read;
  for (const Part& part : stage.parts) {
    for (const Instruction& load : part.body.instructions) {
      if (load.opcode != Opcode::Load || std::ranges::count(part.body.streams[load.stream].strides, 0) > 0) continue;
      read[part.accesses[load.stream].buffer] = size_of(load.dtype);
    }
  }
  std::int64_t bytes_of_point = 0;
  for (const auto& [buffer, bytes] : read) bytes_of_point += bytes;
  return std::min(stage.result_bytes, kHugeBytes) + std::min(stage.points(), kHugeBytes) * bytes_of_point;
}

/// A tile that is narrower along this axis would use only a part of each stretch of memory that the prefetchers bring.
std::int64_t positions_in_run(const Stage& stage, std::size_t axis, const Target& target) {
  if (target.has_thread_blocks || stage.multiplies_matrices() || stage.recurs()) return 1;
  std::int64_t positions = 1;
  for (const Part& part : stage.parts) {
    for (const Instruction& access : part.body.instructions) {
      if (!access.accesses_memory()) continue;
      const auto& [dtype, strides] = part.body.streams[access.stream];
      const bool is_large =
          std::ranges::count(strides, 0) == 0 &&
          (access.writes() || volume(part.accesses[access.stream].box) > stage.points() / kMinorShare);
      if (is_large) positions = std::max(positions, kRunBytes / (std::abs(strides[axis]) * size_of(dtype)));
    }
  }
  return positions;
}

class Grouping {
 public:
  Grouping(const IndexedGraph& graph, const std::vector<Stage>& stages, const Target& target)
      : graph_(graph),
        stages_(stages),
        target_(target),
        first_label_(label_offsets(stages)),
        labels_(first_label_.back()),
        owners_(stages.size()),
        clusters_(stages.size()) {
    for (std::size_t stage = 0; stage < stages.size(); ++stage) note_reads(stage);
    for (std::size_t slot = 0; slot < graph.outputs().size(); ++slot) outputs_.insert(graph.output(slot));
  }

  std::vector<Group> run() {
    for (std::size_t stage = stages_.size(); stage-- > 0;) join_readers(stage);
    for (const auto& [buffer, reads] : reads_) {
      if (buffer.is_input) join_siblings(reads);
    }
    return groups_in_order();
  }

 private:
  /// Labels of one cluster, and the labels of another that they match.
  using Matches = std::map<Label, Label>;

  Label label(std::size_t stage, std::size_t axis) { return labels_.find(first_label_[stage] + axis); }

  void note_reads(std::size_t stage) {
    for (const BufferView& operand : stages_[stage].operands)
      reads_[operand.buffer].push_back({stage, nullptr, nullptr});
    for (const Part& part : stages_[stage].parts) {
      for (const Instruction& load : part.body.instructions) {
        if (load.opcode != Opcode::Load) continue;
        const BufferId buffer = part.accesses[load.stream].buffer;
        reads_[buffer].push_back({stage, &part, &load});
        if (!buffer.is_input && has_product_tiles(stages_[stage], target_)) factors_.insert(buffer.index);
      }
    }
  }

  std::map<std::size_t, std::vector<Read>> by_cluster(const std::vector<Read>& reads) {
    std::map<std::size_t, std::vector<Read>> result;
    for (const Read& read : reads) result[owners_.find(read.stage)].push_back(read);
    return result;
  }

  /// Those that need no result of another. Joining them makes no cycle.
  std::vector<std::size_t> independent(const std::map<std::size_t, std::vector<Read>>& candidates) {
    std::set<std::size_t> downstream;
    std::vector<std::size_t> to_visit;
    to_visit.reserve(candidates.size());
    for (const auto& [cluster, reads] : candidates) to_visit.push_back(cluster);
    if (candidates.size() == 1) return to_visit;
    for (std::size_t steps = 0; !to_visit.empty();) {
      const std::size_t cluster = to_visit.back();
      to_visit.pop_back();
      for (const std::size_t reader : readers_of(cluster)) {
        if (++steps > kMaxSearchSteps) return {};
        if (downstream.insert(reader).second) to_visit.push_back(reader);
      }
    }
    std::vector<std::size_t> result;
    for (const auto& [cluster, reads] : candidates) {
      if (!downstream.contains(cluster)) result.push_back(cluster);
    }
    return result;
  }

  const std::set<std::size_t>& readers_of(std::size_t cluster) {
    std::set<std::size_t> current;
    for (const std::size_t reader : clusters_[cluster].readers) current.insert(owners_.find(reader));
    current.erase(cluster);
    return clusters_[cluster].readers = std::move(current);
  }

  void open_cluster(std::size_t index) {
    const Stage& stage = stages_[index];
    Cluster& cluster = clusters_[index];
    cluster.most_points = stage.nominal_points();
    cluster.traffic = target_.has_thread_blocks ? traffic_of(stage) : 0;
    cluster.waiting = WaitingResults(stage.result_bytes);
    const bool is_product = has_product_tiles(stage, target_);
    if (is_product) cluster.most_terms = stage.points();
    const std::vector<std::int64_t> least = least_tile_sizes(stage, target_);
    for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
      const StageAxis& own = stage.axes[axis];
      const bool is_last = axis + 1 == stage.axes.size() && !is_product;
      if (own.can_be_cut)
        cluster.axes[label(index, axis)] = {own.extent, own.block, is_last, least[axis],
                                            is_last ? 1 : positions_in_run(stage, axis, target_)};
    }
    for (const Part& part : stage.parts) {
      for (std::size_t stream = 0; stream < part.accesses.size(); ++stream) {
        const auto [is_input, node] = part.accesses[stream].buffer;
        if (is_input) continue;
        if (is_from_library(graph_[node]) || is_dot(graph_[node])) cluster.waiting.add(graph_, node);
        // A large factor, as the weights of attention are, should never be stored whole. Its writer has yet to join.
        if (!factors_.contains(node) || graph_[node].bytes() < kMinorShare * stage.result_bytes) continue;
        Passed factor{graph_[node].bytes()};
        for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
          const bool cuts = stage.axes[axis].can_be_cut && part.body.streams[stream].strides[axis] != 0;
          factor.positions *= cuts ? stage.axes[axis].extent : 1;
        }
        cluster.passed = std::max(cluster.passed, factor);
      }
    }
  }

  void join_readers(std::size_t index) {
    open_cluster(index);
    const Stage& stage = stages_[index];
    std::vector<Read> all_reads;
    bool is_output = false;
    for (const StageResult& result : stage.results) {
      std::ranges::copy(reads_[{false, result.node}], std::back_inserter(all_reads));
      is_output = is_output || outputs_.contains(result.node);
    }
    const auto readers = by_cluster(all_reads);
    for (const auto& [cluster, reads] : readers) clusters_[index].readers.insert(cluster);
    if (stage.is_call() || readers.empty()) return;

    const std::int64_t passed_bytes = readers.size() == 1 && !is_output ? stage.result_bytes : 0;
    std::string_view reason = "its result is also read after another kernel";
    std::size_t joined = 0;
    for (const std::size_t reader : independent(readers)) {
      const std::string_view obstacle =
          stages_[reader].is_call()
              ? "a library routine or a loop reads its result whole"
              : merge(reader, owners_.find(index), match(index, readers.at(reader)), passed_bytes);
      joined += obstacle.empty() ? 1 : 0;
      if (!obstacle.empty()) reason = obstacle;
    }
    if (joined < readers.size()) clusters_[owners_.find(index)].reason = reason;
  }

  /// The axes of the writer along which every one of the reads stays in step with it.
  Matches match(std::size_t writer, const std::vector<Read>& reads) {
    Matches matches;
    for (std::size_t axis = 0; axis < stages_[writer].axes.size(); ++axis) {
      const StageAxis& written = stages_[writer].axes[axis];
      if (written.digit == 0) continue;
      std::optional<Label> common;
      const bool in_step = std::ranges::all_of(reads, [&](const Read& read) {
        const std::size_t along = axis_in_step(written, stages_[read.stage], *read.part, *read.load);
        if (along == kNoAxis) return false;
        if (!common) common = label(read.stage, along);
        return *common == label(read.stage, along);
      });
      if (in_step) matches[label(writer, axis)] = *common;
    }
    return matches;
  }

  /// Clusters that only share an input still gain from walking it together.
  void join_siblings(const std::vector<Read>& reads) {
    const auto readers = by_cluster(reads);
    if (readers.size() < 2 || readers.size() > kMaxSiblings) return;
    std::vector<std::size_t> siblings = independent(readers);
    std::erase_if(siblings, [&](std::size_t cluster) { return stages_[cluster].is_call(); });
    for (std::size_t i = 1; i < siblings.size(); ++i) {
      const Read& ours = readers.at(siblings[0])[0];
      const Read& theirs = readers.at(siblings[i])[0];
      const Strides& our_strides = ours.part->body.streams[ours.load->stream].strides;
      const Strides& their_strides = theirs.part->body.streams[theirs.load->stream].strides;
      Matches matches;
      for (std::size_t axis = 0; axis < their_strides.size(); ++axis) {
        const auto same = std::ranges::find(our_strides, their_strides[axis]);
        if (same == our_strides.end() || *same == 0) continue;
        matches[label(theirs.stage, axis)] = label(ours.stage, static_cast<std::size_t>(same - our_strides.begin()));
      }
      merge(siblings[0], siblings[i], matches, 0);
    }
  }

  [[nodiscard]] std::int64_t tiles_of(const std::map<Label, SharedAxis>& axes) const {
    std::int64_t tiles = 1;
    for (const auto& [name, axis] : axes) tiles *= most_tiles({&axis, 1}, target_);
    return tiles;
  }

  [[nodiscard]] std::int64_t tiles_wanted(const Cluster& cluster, std::int64_t passed_bytes,
                                          std::int64_t traffic) const {
    const std::int64_t wanted = std::min(target_.min_tiles, ceil_div(cluster.most_points, target_.small_points));
    const std::int64_t for_product = passed_bytes > kHugeBytes ? 0 : product_tiles_wanted(cluster.most_terms, target_);
    const std::int64_t for_traffic = traffic > kBytesOfFullLaunch ? tiles_to_fill(target_) : 0;
    return std::min(tiles_of(cluster.axes), std::max({wanted, for_product, for_traffic}));
  }

  /// A product's tiles cannot shrink to fit the cache. Their scratch still beats storing the whole, as long as they
  /// keep all the axes that divide it.
  [[nodiscard]] bool fits_cache(Passed buffer, std::int64_t tiles, std::int64_t positions, bool has_product) const {
    return buffer.bytes / tiles <= target_.scratch_bytes / 2 || (has_product && positions >= buffer.positions);
  }

  [[nodiscard]] std::optional<SharedAxis> joined(const SharedAxis& a, const SharedAxis& b) const {
    const SharedAxis axis{a.extent, std::max(a.block, b.block), a.is_last || b.is_last, std::max(a.least, b.least),
                          std::max(a.run, b.run)};
    const bool blocks_agree = a.block == 0 || b.block == 0 || a.block == b.block;
    if (a.extent != b.extent || !blocks_agree || (axis.is_last && axis.block % target_.lanes != 0)) return std::nullopt;
    // A reduction's short blocks would make a product read its other factor again and again.
    if (axis.block != 0 && axis.block < axis.least) return std::nullopt;
    return axis;
  }

  /// An axis of a cluster, as it counts in a kernel that also holds the other one.
  [[nodiscard]] SharedAxis beside(const Cluster& cluster, Label name, const Cluster& other) const {
    SharedAxis axis = cluster.axes.at(name);
    if (cluster.most_points <= other.most_points / kMinorShare) {
      axis.is_last = false;
      axis.run = 1;
    }
    return axis;
  }

  /// Moves `other` into `survivor`, or returns why not.
  std::string_view merge(std::size_t survivor, std::size_t other, const Matches& matches, std::int64_t passed_bytes) {
    Cluster& ours = clusters_[survivor];
    Cluster& theirs = clusters_[other];
    std::map<Label, SharedAxis> axes;
    Matches kept;
    for (const auto& [their_label, our_label] : matches) {
      if (!theirs.axes.contains(their_label) || !ours.axes.contains(our_label)) continue;
      const std::optional<SharedAxis> axis = joined(beside(ours, our_label, theirs), beside(theirs, their_label, ours));
      if (axis && axes.emplace(our_label, *axis).second) kept[their_label] = our_label;
    }
    const auto is_lost_block = [](const auto& survivors) {
      return [&](const auto& entry) { return entry.second.block != 0 && !survivors.contains(entry.first); };
    };
    if (std::ranges::any_of(ours.axes, is_lost_block(axes)) || std::ranges::any_of(theirs.axes, is_lost_block(kept))) {
      return "a long reduction is shared among tiles, and all of them have to finish";
    }
    const std::int64_t tiles = tiles_of(axes);
    const std::int64_t traffic =
        std::max(ours.traffic + theirs.traffic - 2 * std::min(passed_bytes, kHugeBytes), ours.traffic);
    if (tiles < std::max(tiles_wanted(ours, passed_bytes, traffic), tiles_wanted(theirs, passed_bytes, traffic))) {
      return axes.empty() ? "a tile of its reader needs more than one tile of its result"
                          : "one kernel would have too few tiles to run in parallel";
    }
    const bool cuts_only_rows = axes.size() == 1 && axes.begin()->second.is_last && ours.axes.size() > 1;
    if (cuts_only_rows && theirs.most_points < ours.most_points / (kMinorShare * kMinorShare)) {
      return "it is too small to be worth narrowing the tiles of its reader";
    }
    if (!target_.has_thread_blocks && !theirs.axes.empty() && !kept.contains(theirs.axes.begin()->first) &&
        theirs.most_terms == 0 &&
        theirs.most_points > kMinorShare * std::max(ours.most_points, target_.tile_points * target_.min_tiles)) {
      return "its reader is too small to be worth narrowing its tiles";
    }
    std::int64_t positions = 1;
    for (const auto& [name, axis] : axes) positions *= axis.extent;
    const Passed passed = std::max({Passed{passed_bytes, positions}, ours.passed, theirs.passed});
    if (!fits_cache(passed, tiles, positions, ours.most_terms + theirs.most_terms > 0)) {
      return "one tile of its result would not fit the cache";
    }
    if (!ours.waiting.absorb(graph_, theirs.waiting)) return "one kernel would keep too many results alive";

    for (const auto& [their_label, our_label] : kept) labels_.absorb(our_label, their_label);
    owners_.absorb(survivor, other);
    ours.axes = std::move(axes);
    ours.readers.merge(theirs.readers);
    ours.most_points = std::max(ours.most_points, theirs.most_points);
    ours.most_terms = std::max(ours.most_terms, theirs.most_terms);
    ours.traffic = traffic;
    ours.passed = passed;
    if (ours.reason.empty()) ours.reason = theirs.reason;
    return {};
  }

  Group group_of(std::size_t cluster, const std::vector<std::size_t>& members) {
    Group group{{}, {}, std::string(clusters_[cluster].reason)};
    for (const auto& [name, axis] : clusters_[cluster].axes) group.axes.push_back(axis);
    for (const std::size_t stage : members) {
      Group::Member& member = group.members.emplace_back(Group::Member{stage, {}});
      for (const auto& [name, shared] : clusters_[cluster].axes) {
        std::size_t axis = 0;
        while (label(stage, axis) != name) ++axis;
        member.axes.push_back(axis);
      }
    }
    return group;
  }

  /// Whether it would be a kernel of one tile. A run of those is one kernel, whatever they read.
  [[nodiscard]] bool is_small(std::size_t cluster) const {
    return !stages_[cluster].is_call() && clusters_[cluster].most_points <= target_.small_points &&
           std::ranges::all_of(clusters_[cluster].axes, [](const auto& entry) { return entry.second.block == 0; });
  }

  /// Of the groups that are ready, small ones run first. Then the earliest last stage, which keeps the user's order.
  std::vector<Group> groups_in_order() {
    std::vector<std::vector<std::size_t>> members(stages_.size());
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) members[owners_.find(stage)].push_back(stage);
    std::vector<std::size_t> waits_for(stages_.size());
    for (std::size_t cluster = 0; cluster < members.size(); ++cluster) {
      if (members[cluster].empty()) continue;
      for (const std::size_t reader : readers_of(cluster)) ++waits_for[reader];
    }
    std::set<std::pair<bool, std::size_t>> ready;
    const auto make_ready = [&](std::size_t cluster) { ready.emplace(!is_small(cluster), members[cluster].back()); };
    for (std::size_t cluster = 0; cluster < members.size(); ++cluster) {
      if (!members[cluster].empty() && waits_for[cluster] == 0) make_ready(cluster);
    }
    std::vector<Group> groups;
    std::size_t placed = 0;
    for (bool follows_small = false; !ready.empty();) {
      const std::size_t cluster = owners_.find(ready.extract(ready.begin()).value().second);
      if (is_small(cluster)) clusters_[cluster].axes.clear();
      Group group = group_of(cluster, members[cluster]);
      if (std::exchange(follows_small, is_small(cluster)) && is_small(cluster)) {
        groups.back().members.insert(groups.back().members.end(), group.members.begin(), group.members.end());
        groups.back().reason = group.reason;
      } else {
        groups.push_back(std::move(group));
      }
      placed += members[cluster].size();
      for (const std::size_t reader : clusters_[cluster].readers) {
        if (--waits_for[reader] == 0) make_ready(reader);
      }
    }
    ensure(placed == stages_.size(), "the kernels wait for each other");
    return groups;
  }

  const IndexedGraph& graph_;
  const std::vector<Stage>& stages_;
  const Target& target_;
  std::vector<std::size_t> first_label_;
  DisjointSets labels_;
  DisjointSets owners_;
  std::vector<Cluster> clusters_;
  std::map<BufferId, std::vector<Read>> reads_;
  std::set<NodeId> outputs_;
  std::set<NodeId> factors_;
};

}  // namespace

std::vector<Group> group_stages(const IndexedGraph& graph, const std::vector<Stage>& stages, const Target& target) {
  return Grouping(graph, stages, target).run();
}

std::int64_t most_tiles(std::span<const SharedAxis> axes, const Target& target) {
  std::int64_t tiles = 1;
  for (const SharedAxis& axis : axes) {
    tiles *=
        ceil_div(axis.extent,
                 axis.block != 0 ? axis.block : std::max({axis.least, axis.run, axis.is_last ? target.min_row : 1}));
  }
  return tiles;
}

}  // namespace weft::engine
