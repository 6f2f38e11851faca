// Reverse-mode gradients of tracked nodes (history.h). They are ordinary nodes, which fuse with the forward work.
#pragma once

#include <engine/history.h>
#include <engine/loop.h>

namespace weft::engine {

/// The little that gradients need to do with live nodes beyond building on them, which takes the runtime's lock.
struct LiveGraphs {
  NodePtr (*stand_in)(DType dtype, const Shape& shape);
  NodeList (*loop)(const LoopParts& parts);
  /// is_formula, below.
  bool (*is_formula)(const NodePtr& node);
};

/// Whether it is a few nodes on constants and positions, and so holds no memory.
bool is_formula(const Node& node);

struct Seed {
  OriginPtr origin;
  NodePtr gradient;
};

struct BackwardOptions {
  /// Keeps the saved values, for another pass. Without it they are released, except for formulas.
  bool retains = false;
  /// Tracks the gradients in turn.
  bool records = false;
  bool allows_unused = false;
};

/// The leaves that the seeds depend on, oldest first.
std::vector<OriginPtr> leaves_under(std::span<const Seed> seeds);

/// One for each target, or null for one that no seed depends on. Throws weft::Error if that is not allowed, or if it
/// needs a value that was released. Then it releases nothing.
NodeList gradients(std::span<const Seed> seeds, std::span<const OriginPtr> targets, const BackwardOptions& options,
                   const LiveGraphs& live);

/// The adjoint of a view: each element of the source gets the sum of the elements of x that show it.
NodePtr summed_into_source(NodePtr x, IndexMap map, const Shape& source);

/// If the node is `table - lr * gradient`, for a gradient that is zero but for a few rows, the same value as a chain of
/// writes to those rows. Else the node itself.
NodePtr as_row_update(const NodePtr& update);

/// Every float stand-in of a loop's states must go through this, since any may come to depend on a leaf, and so must
/// those of tracked sequences.
NodePtr tracked_stand_in(NodePtr stand_in);

/// A loop whose results are tracked where they depend on a leaf. Their adjoint is a reversed loop, which computes each
/// step again from the states that this one stacks. If those would take more than `most_history_bytes`, and more than
/// the loop reads and writes anyway, it becomes a loop of loops, which stacks only the states between them.
NodeList recorded_loop(const LoopParts& parts, const LiveGraphs& live, std::int64_t most_history_bytes);

}  // namespace weft::engine
