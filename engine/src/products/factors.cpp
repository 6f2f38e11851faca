#include "products/factors.h"

#include <engine/layout.h>
#include <engine/products.h>
#include <engine/traits.h>

#include <algorithm>
#include <numeric>

#include "fusion/loop_shapes.h"
#include "index_maps.h"
#include "planned_nodes.h"
#include "simplify/simplify.h"

namespace weft::engine {
namespace {

bool widens(const Node& node) {
  const auto* map = node.as<Elementwise>();
  if (map == nullptr || map->op != Op::Cast || node.dtype != DType::Float32) return false;
  const DType from = node.inputs[0]->dtype;
  return is_half(from) || from == DType::Int8 || from == DType::UInt8;
}

/// Which input of a multiplication is widened from 8 bits.
std::optional<std::size_t> scaled_input(const Node& node) {
  const auto* map = node.as<Elementwise>();
  for (std::size_t i = 0; map != nullptr && map->op == Op::Mul && i < 2; ++i) {
    const Node& source = source_of(*node.inputs[i]);
    if (widens(source) && size_of(source.inputs[0]->dtype) == 1) return i;
  }
  return std::nullopt;
}

/// The terms of a product, [batch..., m, k, n], with each of those axes split into digits.
class Terms {
 public:
  explicit Terms(const Node& product) : whole_(product.inputs[0]->shape), depth_axis_(product.rank() - 1) {
    whole_.push_back(product.shape.back());
    split();
  }

  enum class Reach : std::uint8_t { Views, Casts, Scales };
  struct Factor {
    NodePtr source;
    IndexMap map;
    /// Of the terms' shape, or null.
    NodePtr scale = nullptr;
  };

  /// As far under the product's input as the present digits reach.
  [[nodiscard]] Factor factor(const Node& product, std::size_t input, Reach reach) const {
    return traced({product.inputs[input], without(input == 0 ? depth_axis_ + 1 : depth_axis_ - 1)}, reach);
  }

  /// Adds the digits that a reshape under the factor asks for. Returns whether there were any. Another product's
  /// result is stored, and so can be read in any shape.
  bool split_for(const Factor& factor) {
    return factor.source->as<Reshape>() != nullptr && !is_dot(*factor.source->inputs[0]) &&
           split_at(flat_index(factor.map, factor.source->shape), factor.source->inputs[0]->shape);
  }
  void split_result(const Node& product, const Shape& wanted) {
    split_at(flat_index(without(depth_axis_), product.shape), wanted);
  }

  [[nodiscard]] NodePtr spread(const Factor& factor) const {
    NodePtr result = view(factor.source, shape_, factor.map);
    return result == factor.source ? result : absorbed_by_leaf(std::move(result));
  }

  [[nodiscard]] PerAxis<std::int64_t> blocks() const {
    PerAxis<std::int64_t> blocks;
    for (const Loops::Loop& digit : digits_) blocks.push_back(digit.axis == depth_axis_ ? digit.extent : 1);
    return blocks;
  }

 private:
  void split() {
    digits_.clear();
    for (std::size_t axis = 0; axis < whole_.size(); ++axis) {
      std::int64_t length = whole_[axis];
      const auto& runs = hints_.axes.empty() ? std::vector<std::int64_t>{} : hints_.axes[axis].runs;
      for (std::size_t i = runs.size(); i-- > 0; length = runs[i]) digits_.push_back({length / runs[i], axis, runs[i]});
      digits_.push_back({length, axis, 1});
    }
    shape_.clear();
    for (const Loops::Loop& digit : digits_) shape_.push_back(digit.extent);
  }

  bool split_at(const Affine& flat, const Shape& shape) {
    const std::size_t before = digits_.size();
    for (const std::int64_t boundary : row_major_strides(shape)) {
      for (std::size_t v = 0; v < before; ++v) {
        const std::int64_t stride = std::abs(flat.factors[v]);
        if (stride == 0 || boundary % stride != 0 || boundary / stride >= digits_[v].extent) continue;
        hints_.add_run(whole_, digits_[v].axis, boundary / stride * digits_[v].step);
      }
    }
    split();
    return digits_.size() > before;
  }

  /// The positions on all axes but one.
  [[nodiscard]] IndexMap without(std::size_t missing) const {
    IndexMap map(whole_.size(), Affine::constant(0, digits_.size()));
    for (std::size_t v = 0; v < digits_.size(); ++v) {
      if (digits_[v].extent > 1) map[digits_[v].axis].factors[v] = digits_[v].step;
    }
    map.erase(map.begin() + static_cast<std::ptrdiff_t>(missing));
    return map;
  }

  [[nodiscard]] Factor traced(Factor factor, Reach reach) const {
    for (;;) {
      const Node& node = *factor.source;
      if (const auto* window = node.as<View>()) {
        factor.map = compose(window->map, factor.map, digits_.size());
      } else if (node.as<Reshape>() != nullptr) {
        auto map = unflatten(flat_index(factor.map, node.shape), whole_box(shape_), node.inputs[0]->shape);
        if (!map) return factor;
        factor.map = std::move(*map);
      } else if (const auto scaled = scaled_input(node); scaled && reach == Reach::Scales) {
        const NodePtr scale = spread(traced({node.inputs[1 - *scaled], factor.map}, Reach::Views));
        const Factor narrow = traced({node.inputs[*scaled], factor.map, scale}, Reach::Casts);
        return size_of(narrow.source->dtype) == 1 && is_same_for_all_terms(*scale) ? narrow : factor;
      } else if (reach == Reach::Views || !widens(node)) {
        return factor;
      }
      factor.source = node.inputs[0];
    }
  }

  [[nodiscard]] bool is_same_for_all_terms(const Node& node) const {
    for (std::size_t v = 0; v < digits_.size(); ++v) {
      if (digits_[v].axis == depth_axis_ && !is_broadcast_along(node, v)) return false;
    }
    return true;
  }

  Shape whole_;
  std::size_t depth_axis_;
  LoopHints hints_;
  std::vector<Loops::Loop> digits_;
  Shape shape_;
};

}  // namespace

bool is_converted_in_registers(const Node& node) { return widens(node) || scaled_input(node).has_value(); }

NodePtr exchanged(NodePtr x, std::size_t from_end) {
  std::vector<std::size_t> order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 1 - from_end], order[order.size() - 2 - from_end]);
  return permute(std::move(x), order);
}

Strides strides_in_memory(const Node& node) {
  if (const auto* buffer = node.as<Input>()) return buffer->strides;
  if (node.as<View>() == nullptr) return row_major_strides(node.shape);
  return layout_through(node, {0, row_major_strides(node.inputs[0]->shape)})->strides;
}

NodePtr as_dot(const Node& product, const Shape& wanted) {
  using enum Terms::Reach;
  Terms terms(product);
  while (terms.split_for(terms.factor(product, 0, Scales)) || terms.split_for(terms.factor(product, 1, Scales))) {
  }
  terms.split_result(product, wanted);
  const Terms::Factor right = terms.factor(product, 1, Scales);
  std::array factors{terms.factor(product, 0, right.scale ? Casts : Scales), right};
  if (factors[0].scale) std::swap(factors[0], factors[1]);
  NodeList inputs{terms.spread(factors[0]), terms.spread(factors[1])};
  if (factors[1].scale) inputs.push_back(factors[1].scale);
  return reshape(dot(product.dtype, std::move(inputs), terms.blocks()), product.shape);
}

}  // namespace weft::engine
