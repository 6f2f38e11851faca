#pragma once

#include <engine/affine.h>

#include <map>
#include <optional>
#include <span>
#include <vector>

namespace weft::engine {

/// A growing list of boxes, which finds the last one that meets a box without asking all the others.
class BoxIndex {
 public:
  void push_back(Box box) { boxes_.push_back(std::move(box)); }
  [[nodiscard]] std::size_t size() const { return boxes_.size(); }

  /// Among the first `count`.
  std::optional<std::size_t> last_meeting(const Box& box, std::size_t count);

 private:
  /// Halves a run of the list by position in space, again and again. Branch b has the branches 2b + 1 and 2b + 2.
  struct Branch {
    Box hull;
    std::size_t last = 0;
  };
  using Tree = std::vector<Branch>;

  void build(Tree& tree, std::size_t branch, std::span<std::size_t> members) const;
  static void search(const Tree& tree, std::size_t branch, const Box& box, std::optional<std::size_t>& best);

  std::vector<Box> boxes_;
  /// By the end of their run, whose length is the lowest bit of that end, as in a Fenwick tree. Built on first use.
  std::map<std::size_t, Tree> trees_;
};

}  // namespace weft::engine
