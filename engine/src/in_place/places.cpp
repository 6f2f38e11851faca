#include "in_place/places.h"

#include <engine/phases.h>
#include <engine/region.h>
#include <engine/traits.h>

#include <algorithm>
#include <numeric>

namespace weft::engine {
namespace {

// A launch takes about as long as copying this many elements.
constexpr std::int64_t kElementsPerLaunch = 4096;

/// The strides of the source of a view that only permutes axes, or adds and drops those of size 1.
std::optional<Strides> strides_under(const Node& node, const View& view, const Strides& strides) {
  const Shape& source = node.inputs[0]->shape;
  if (element_count(source) != element_count(node.shape)) return std::nullopt;
  Strides result(source.size(), 0);
  PerAxis<bool> is_taken(node.rank(), false);
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis] == 1) continue;
    const Affine& index = view.map[axis];
    const std::size_t v = index.first_variable();
    if (index.variables_used() != 1 || index.factors[v] != 1 || node.shape[v] != source[axis] || is_taken[v]) return {};
    is_taken[v] = true;
    result[axis] = strides[v];
  }
  return result;
}

bool is_dense(const Shape& shape, const Strides& strides) {
  std::int64_t inner = 1;
  const std::vector<std::size_t> order = memory_order(strides);
  for (auto axis = order.rbegin(); axis != order.rend(); inner *= shape[*axis++]) {
    if (shape[*axis] > 1 && strides[*axis] != inner) return false;
  }
  return true;
}

}  // namespace

std::vector<std::size_t> memory_order(const Strides& strides) {
  std::vector<std::size_t> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t axis) { return std::pair(-std::abs(strides[axis]), axis); });
  return order;
}

bool coincide(const Node& node, const Place& a, const Place& b) {
  return a.buffer == b.buffer && a.layout.offset == b.layout.offset &&
         same_strides(node.shape, a.layout.strides, b.layout.strides);
}

bool overlap(const Node& a, const Place& place_of_a, const Node& b, const Place& place_of_b) {
  const auto region = [](const Node& node, const Layout& layout) {
    return Region{layout.offset * size_of(node.dtype), size_of(node.dtype), node.shape, layout.strides};
  };
  return place_of_a.buffer == place_of_b.buffer && overlap(region(a, place_of_a.layout), region(b, place_of_b.layout));
}

Place place_of_piece(const Node& piecewise, std::size_t piece, Place whole) {
  const Placement& at = piecewise.as<Piecewise>()->placements[piece];
  for (std::size_t axis = 0; axis < piecewise.rank(); ++axis) {
    whole.layout.offset += at.starts[axis] * whole.layout.strides[axis];
    whole.layout.strides[axis] *= at.steps[axis];
  }
  return whole;
}

std::optional<Place> place_of_base(const Node& node, const Place& place) {
  if (node.as<Piecewise>() != nullptr) return place_of_piece(node, 0, place);
  const Strides& own = place.layout.strides;
  std::optional<Strides> strides;
  if (node.as<Scatter>() != nullptr && is_dense(node.shape, own)) strides = own;
  if (node.as<Reshape>() != nullptr) strides = reshaped_strides(node.shape, own, node.inputs[0]->shape);
  if (const auto* view = node.as<View>()) strides = strides_under(node, *view, own);
  if (!strides) return std::nullopt;
  return Place{place.buffer, {place.layout.offset, std::move(*strides)}};
}

const Node* nested_scatter(const Node& node) {
  if (node.as<Piecewise>() == nullptr || node.inputs.size() != 2) return nullptr;
  const Node& piece = source_of(*node.inputs[1]);
  if (piece.as<Scatter>() == nullptr) return nullptr;
  const Node* under = piece.inputs[0].get();
  while (under != node.inputs[0].get() && rearranges(*under)) under = under->inputs[0].get();
  return under == node.inputs[0].get() ? &piece : nullptr;
}

bool Update::pays(std::int64_t size) const { return elements + pieces * kElementsPerLaunch <= size / 4; }

std::optional<Update> update_by(const Node& node) {
  if (const Node* scatter = node.as<Scatter>() != nullptr ? &node : nested_scatter(node)) {
    return Update{element_count(scatter->inputs[1]->shape), 1};
  }
  if (!place_of_base(node, {{}, {0, row_major_strides(node.shape)}})) return std::nullopt;
  Update update;
  for (const NodePtr& piece : std::span(node.inputs).subspan(1)) {
    update = {checked_add(update.elements, element_count(piece->shape)), update.pieces + 1};
  }
  return update;
}

}  // namespace weft::engine
