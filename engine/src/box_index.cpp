#include "box_index.h"

#include <algorithm>
#include <numeric>

namespace weft::engine {
namespace {

/// Shorter runs are searched one box at a time.
constexpr std::size_t kMinTree = 16;

}  // namespace

std::optional<std::size_t> BoxIndex::last_meeting(const Box& box, std::size_t count) {
  for (std::size_t asked = 0; count > 0 && (count % kMinTree != 0 || asked < kMinTree); ++asked) {
    if (meet(boxes_[--count], box)) return count;
  }
  std::optional<std::size_t> best;
  for (; count > 0 && !best; count &= count - 1) {
    Tree& tree = trees_[count];
    if (tree.empty()) {
      std::vector<std::size_t> members(count & -count);
      std::iota(members.begin(), members.end(), count - members.size());
      tree.resize(2 * members.size() - 1);
      build(tree, 0, members);
    }
    search(tree, 0, box, best);
  }
  return best;
}

void BoxIndex::build(Tree& tree, std::size_t branch, std::span<std::size_t> members) const {
  auto& [all, last] = tree[branch] = {boxes_[members[0]], std::ranges::max(members)};
  if (members.size() == 1) return;
  // The axis to halve is the one along which most boxes would fit side by side.
  std::size_t best_axis = 0;
  double most_room = 0;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    double lengths = 0;
    for (const std::size_t member : members) {
      all[axis] = hull(all[axis], boxes_[member][axis]);
      lengths += static_cast<double>(boxes_[member][axis].size());
    }
    const double room = static_cast<double>(all[axis].size()) / lengths;
    if (room > most_room) std::tie(best_axis, most_room) = std::pair(axis, room);
  }
  const std::size_t half = members.size() / 2;
  std::ranges::nth_element(members, members.begin() + static_cast<std::ptrdiff_t>(half), {},
                           [&](std::size_t member) { return std::pair(boxes_[member][best_axis].begin, member); });
  build(tree, 2 * branch + 1, members.first(half));
  build(tree, 2 * branch + 2, members.subspan(half));
}

void BoxIndex::search(const Tree& tree, std::size_t branch, const Box& box, std::optional<std::size_t>& best) {
  if (tree[branch].last <= best || !meet(tree[branch].hull, box)) return;
  const std::size_t left = 2 * branch + 1;
  if (left >= tree.size()) {
    best = tree[branch].last;
    return;
  }
  const std::size_t later = tree[left].last > tree[left + 1].last ? 0 : 1;
  search(tree, left + later, box, best);
  search(tree, left + 1 - later, box, best);
}

}  // namespace weft::engine
