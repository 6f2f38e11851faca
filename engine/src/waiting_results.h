#pragma once

#include <engine/indexed_graph.h>

#include <algorithm>
#include <set>

namespace weft::engine {

/// The stored results that one nest or kernel reads, all of which stay alive until it runs. Fusing `sum += x @ w` over
/// a thousand steps would keep a thousand products, where eager evaluation keeps one.
class WaitingResults {
 public:
  /// `own_bytes` is the size of what the reader stores.
  explicit WaitingResults(std::int64_t own_bytes = 0) : largest_(own_bytes) {}

  void add(const IndexedGraph& graph, NodeId id) {
    if (!ids_.insert(id).second) return;
    bytes_ += static_cast<double>(graph[id].bytes());
    largest_ = std::max(largest_, graph[id].bytes());
  }

  [[nodiscard]] bool are_too_many() const { return bytes_ > limit(largest_); }

  /// Takes over those of another reader, unless that would make too many of them.
  bool absorb(const IndexedGraph& graph, WaitingResults& other) {
    const bool has_more = ids_.size() >= other.ids_.size();
    const WaitingResults& many = has_more ? *this : other;
    double bytes = many.bytes_;
    for (const NodeId id : (has_more ? other : *this).ids_) {
      if (!many.ids_.contains(id)) bytes += static_cast<double>(graph[id].bytes());
    }
    const std::int64_t largest = std::max(largest_, other.largest_);
    if (bytes > std::max({limit(largest), bytes_, other.bytes_})) return false;
    if (!has_more) ids_.swap(other.ids_);
    ids_.merge(other.ids_);
    bytes_ = bytes;
    largest_ = largest;
    return true;
  }

 private:
  /// A few tensors of the size that the program works with, or as much as a last-level cache holds.
  static double limit(std::int64_t largest) { return std::max(4 * static_cast<double>(largest), 16e6); }

  std::set<NodeId> ids_;
  double bytes_ = 0;
  std::int64_t largest_;
};

}  // namespace weft::engine
