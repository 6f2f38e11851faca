#include <engine/layout.h>

namespace weft::engine {

std::optional<Layout> layout_through(const Node& node, const Layout& input) {
  if (const auto* view = node.as<View>()) {
    Affine address = compose(Affine{input.offset, input.strides}, view->map, node.rank());
    return Layout{address.offset, std::move(address.factors)};
  }
  std::optional<Strides> strides = reshaped_strides(node.inputs[0]->shape, input.strides, node.shape);
  if (!strides) return std::nullopt;
  return Layout{input.offset, std::move(*strides)};
}

}  // namespace weft::engine
