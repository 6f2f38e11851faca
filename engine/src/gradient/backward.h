// One walk over a history, from its latest origin to its earliest. So each gradient is whole before it is passed on,
// and like steps of the forward pass give like steps here, whose terms are summed in the same order.
#pragma once

#include <engine/gradient.h>

#include <deque>
#include <memory_resource>
#include <unordered_map>

#include "gradient/sum.h"

namespace weft::engine {

/// The roots and all that they depend on, as far as it was born no earlier than `first_birth`. Oldest first.
std::vector<OriginPtr> history_of(std::span<const OriginPtr> roots, std::uint64_t first_birth);

class Backward {
 public:
  /// Gradients pass through `history`, oldest first, as far as that leads to a target. A target that is not in it
  /// only collects its terms. The origins must outlive the walk.
  Backward(std::span<const OriginPtr> history, std::span<const OriginPtr> targets, bool records);

  void add(const OriginPtr& origin, Term term);
  void run();

  /// After the run.
  GradientSum& sum_of(const Origin& target) { return entries_[positions_.at(&target)].sum; }
  [[nodiscard]] bool passes(const Origin& origin) const;
  /// Lets go of the saved values that it may have read.
  void release(const LiveGraphs& live);

 private:
  struct Entry {
    const OriginPtr* origin;
    bool is_target = false;
    /// Whether one of its inputs is a target, or leads to one.
    bool leads_on = false;
    GradientSum sum = {};
    /// For a rule: the gradients of its results.
    NodeList results = {};
  };

  Entry* entry_of(const OriginPtr& origin);
  [[nodiscard]] RuleArguments arguments_for(const OriginPtr& origin, NodeList gradients) const;
  void pass_on(Entry& entry);
  void pass_through_primitive(const OriginPtr& origin, NodePtr gradient);
  void pass_through_rule(const OriginPtr& origin, NodeList gradients);
  SmallVector<bool, 4> needed_inputs(const Origin& origin);

  std::pmr::monotonic_buffer_resource arena_;
  std::deque<Entry> entries_;
  /// Equal views of one value share an entry.
  std::pmr::unordered_map<const Origin*, std::size_t> positions_{&arena_};
  std::size_t first_in_history_ = 0;
  bool records_;
};

}  // namespace weft::engine
