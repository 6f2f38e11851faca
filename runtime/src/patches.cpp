#include "patches.h"

#include <algorithm>

#include "growth.h"
#include "launch.h"

namespace weft::runtime {
namespace {

using engine::Data;
using engine::Node;
using engine::NodePtr;

// Each piece costs a launch, which takes about as long as copying this many elements.
constexpr std::int64_t kElementsPerLaunch = 4096;
constexpr std::size_t kMaxPieces = 256;
// Appends of up to this many pieces go ahead however small the tensor is, since they also save planning.
constexpr std::size_t kFewPieces = 4;

struct Piece {
  NodePtr node;
  engine::Placement at;
  /// The shape that `at` refers to.
  Shape frame;
};

struct Patching {
  /// From the patched node's input down to the Data under it all.
  std::vector<const NodePtr*> chain;
  /// The earliest first.
  std::vector<Piece> pieces;
  std::optional<std::size_t> growth_axis;
  bool overwrites = false;
  bool reshapes = false;

  [[nodiscard]] const Node& bottom() const { return **chain.back(); }
};

bool is_origin(const engine::Placement& at) {
  return std::ranges::count(at.starts, 0) == std::ssize(at.starts) &&
         std::ranges::count(at.steps, 1) == std::ssize(at.steps);
}

std::optional<Patching> follow_chain(const Node& top) {
  Patching patching;
  for (const Node* node = &top; node->as<Data>() == nullptr; node = node->inputs[0].get()) {
    if (const auto* pieces = node->as<engine::Piecewise>()) {
      if (!is_origin(pieces->placements[0]) || patching.pieces.size() + node->inputs.size() > kMaxPieces) return {};
      for (std::size_t i = node->inputs.size(); i-- > 1;) {
        patching.pieces.push_back({node->inputs[i], pieces->placements[i], node->shape});
      }
    } else if (node->as<engine::Reshape>() != nullptr && patching.chain.size() < 2 * kMaxPieces) {
      patching.reshapes = true;
    } else {
      return {};
    }
    patching.chain.push_back(node->inputs.data());
  }
  if (patching.pieces.empty()) return {};
  std::ranges::reverse(patching.pieces);
  return patching;
}

std::optional<Patching> as_patching(const Node& top) {
  std::optional<Patching> patching = follow_chain(top);
  if (!patching) return {};
  const Node& bottom = patching->bottom();
  if (patching->reshapes && !is_row_major(bottom.shape, bottom.as<Data>()->strides)) return {};
  if (element_count(bottom.shape) != element_count(top.shape)) {
    patching->growth_axis = growth_axis(bottom.shape, top.shape);
    if (patching->reshapes || !patching->growth_axis || !has_grown_along(bottom, *patching->growth_axis)) return {};
  }
  const std::optional<std::size_t> axis = patching->growth_axis;
  std::int64_t written = 0;
  for (const Piece& piece : patching->pieces) {
    written += element_count(piece.node->shape);
    patching->overwrites = patching->overwrites || !axis || piece.at.starts[*axis] < bottom.shape[*axis];
  }
  const std::int64_t copied = element_count(bottom.shape);
  const bool is_plain_append = axis && patching->pieces.size() <= kFewPieces && written <= copied;
  const bool pays = 4 * (written + std::ssize(patching->pieces) * kElementsPerLaunch) <= copied;
  return is_plain_append || pays ? patching : std::nullopt;
}

bool is_only_reader(const Patching& patching) {
  return patching.bottom().as<Data>()->memory.use_count() == 1 &&
         std::ranges::all_of(patching.chain, [](const NodePtr* node) { return node->use_count() == 1; });
}

/// Evaluates the pieces, which then no longer read what they are about to overwrite.
void evaluate_pieces(const std::vector<Piece>& pieces, bool every_piece, Device device) {
  std::vector<NodePtr> pending;
  std::unique_lock lock = lock_graphs();
  for (const Piece& piece : pieces) {
    if (!piece.node->inputs.empty() && (every_piece || !shown_memory(*piece.node))) pending.push_back(piece.node);
  }
  if (pending.empty()) return;
  PendingWork work(pending);
  work.keep_shared_work();
  settle(work, device, lock);
}

/// Whether some piece has work that others wait for too, which writing it straight into place would throw away.
bool shares_work(const std::vector<Piece>& pieces) {
  return std::ranges::any_of(pieces, [](const Piece& piece) {
    if (piece.node->inputs.empty() || shown_memory(*piece.node)) return false;
    PendingWork work({&piece.node, 1});
    work.keep_shared_work();
    return work.outputs().size() > 1 || piece.node.use_count() > 3;  // Its parent, the list and the work.
  });
}

void write_piece(const Piece& piece, const Data& whole, Device device) {
  Data destination = whole;
  for (std::size_t axis = 0; axis < whole.strides.size(); ++axis) {
    destination.offset += piece.at.starts[axis] * whole.strides[axis];
    destination.strides[axis] *= piece.at.steps[axis];
  }
  NodePtr source = piece.node;
  std::unique_lock lock = lock_graphs();
  // With its offset in the pointer, each row of a tensor is the same work as the last, and needs no new plan.
  if (const std::optional<ShownMemory> shown = shown_memory(*source)) {
    source =
        engine::data(source->dtype, source->shape, {first_element(shown->data, source->dtype), 0, shown->data.strides});
  }
  compute_into(destination, PendingWork({&source, 1}), device, lock);
}

}  // namespace

std::vector<NodePtr> find_patched(const PendingWork& work) {
  std::vector<NodePtr> found;
  for (const NodePtr* node : work.named_joins()) {
    const std::optional<Patching> patching = as_patching(**node);
    const auto is_seen = [&](const NodePtr* under) { return work.is_named(*under); };
    if (patching && !(patching->overwrites && std::ranges::any_of(patching->chain, is_seen))) found.push_back(*node);
  }
  return found;
}

void patch(const NodePtr& node, Device device) {
  std::vector<NodePtr> released;
  std::optional<Patching> patching;
  std::unique_lock lock = lock_graphs();
  patching = as_patching(*node);
  if (!patching) return;
  if (const bool is_read = patching->overwrites && !is_only_reader(*patching);
      is_read || shares_work(patching->pieces)) {
    lock.unlock();
    evaluate_pieces(patching->pieces, is_read, device);
    lock.lock();
    patching = as_patching(*node);
    if (!patching || (patching->overwrites && !is_only_reader(*patching))) return;
  }

  // Until the node becomes Data, its pieces hide all that is written, so a failure on the way changes no tensor.
  const NodePtr bottom = *patching->chain.back();
  Data buffer = *bottom->as<Data>();
  const bool fits = !patching->growth_axis || claim_room(*bottom, node->shape);
  lock.unlock();
  if (!fits) {
    buffer = allocate_with_room(node->dtype, node->shape, *patching->growth_axis, backend_of(device));
    const engine::Placement origin{Shape(node->rank(), 0), Shape(node->rank(), 1)};
    write_piece({bottom, origin, node->shape}, buffer, device);
  }
  for (const Piece& piece : patching->pieces) {
    if (patching->reshapes) buffer.strides = row_major_strides(piece.frame);
    write_piece(piece, buffer, device);
  }
  if (patching->reshapes) buffer.strides = row_major_strides(node->shape);
  lock.lock();
  become_data(*node, std::move(buffer), released);
}

}  // namespace weft::runtime
