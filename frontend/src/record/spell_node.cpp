#include "record/spell_node.h"

#include <engine/check.h>
#include <engine/traits.h>

#include <algorithm>
#include <numeric>

#include "record/spell_view.h"

namespace weft::frontend {
namespace {

using namespace engine;

/// The op that is the engine's whatever the dtype. Most have the engine's own name.
std::string_view plain_name(Op op) {
  static constexpr std::pair<Op, std::string_view> kOtherNames[] = {
      {Op::Not, "bitwise_not"},
      {Op::Rem, "fmod"},
      {Op::Min, "minimum"},
      {Op::Max, "maximum"},
      {Op::And, "bitwise_and"},
      {Op::Or, "bitwise_or"},
      {Op::Xor, "bitwise_xor"},
      {Op::ShiftLeft, "bitwise_left_shift"},
      {Op::ShiftRight, "bitwise_right_shift"},
  };
  const auto* const found = std::ranges::find(kOtherNames, op, &std::pair<Op, std::string_view>::first);
  return found != std::end(kOtherNames) ? found->second : name_of(op);
}

/// The axis along which the pieces lie end to end, if there is one.
std::optional<std::size_t> cat_axis(const Node& node, const Piecewise& pieces) {
  for (std::size_t axis = 0; axis < node.rank(); ++axis) {
    Placement next{Shape(node.rank(), 0), Shape(node.rank(), 1)};
    std::size_t count = 0;
    for (; count < node.inputs.size() && pieces.placements[count] == next; ++count) {
      Shape shape = node.inputs[count]->shape;
      next.starts[axis] += std::exchange(shape[axis], node.shape[axis]);
      if (shape != node.shape) break;
    }
    if (count == node.inputs.size()) return axis;
  }
  return std::nullopt;
}

class Speller {
 public:
  Speller(Script& script, const Node& node, const std::vector<Id>& inputs) : script_(script), node_(node), x_(inputs) {}

  Id operator()(const Data&) { throw_internal_error("data has no spelling"); }
  Id operator()(const Input&) { throw_internal_error("an input has no spelling"); }

  Id operator()(const Constant& constant) {
    return script_.call("full", {integers(node_.shape), literal_from_bits(constant.bits, node_.dtype)}, own_dtype());
  }
  /// The one scalar that a recording keeps is where its random numbers start, which each run draws anew.
  Id operator()(const Scalar&) {
    const Id draw = script_.call("rand", {integers(node_.shape)}, {{"dtype", Value(DType::Float64)}});
    return script_.call("to", {script_.call("mul", {draw, Value(0x1p53)}), Value(DType::Int64)});
  }
  Id operator()(const Iota&) { return arange(node_.shape[0]); }
  Id operator()(const View& view) { return spell_view(script_, x_[0], node_.inputs[0]->shape, node_.shape, view.map); }
  Id operator()(const Reshape&) { return script_.reshape(x_[0], node_.shape); }

  Id operator()(const Elementwise& map) {
    switch (map.op) {
      case Op::Cast:
        return script_.call("to", {x_[0], Value(node_.dtype)});
      case Op::Div:
        if (is_floating(node_.dtype)) return script_.call("div", operands());
        return script_.call("div", operands(), {{"rounding_mode", Value(std::string("trunc"))}});
      case Op::CheckIndex:
      case Op::WrapIndex:
        return checked_index(map.op == Op::WrapIndex);
      default:
        return script_.call(plain_name(map.op), operands());
    }
  }

  Id operator()(const Piecewise& pieces) {
    if (const std::optional<std::size_t> axis = cat_axis(node_, pieces)) {
      return script_.call("cat", {operands(), integer(*axis)});
    }
    const bool has_base = node_.inputs[0]->shape == node_.shape;
    Id result = has_base ? script_.call("clone", {x_[0]}) : script_.call("zeros", {integers(node_.shape)}, own_dtype());
    for (std::size_t i = has_base ? 1 : 0; i < x_.size(); ++i) {
      const auto& [starts, steps] = pieces.placements[i];
      std::vector<std::string> items;
      for (std::size_t axis = 0; axis < node_.rank(); ++axis) {
        const std::int64_t count = node_.inputs[i]->shape[axis];
        items.push_back(count == node_.shape[axis] ? ":" : slice_text(starts[axis], count, steps[axis]));
      }
      script_.setitem(result, items, x_[i]);
    }
    return result;
  }

  Id operator()(const Scan& scan) {
    const Value dim = integer(scan.axis);
    switch (scan.combiner) {
      case Combiner::Sum:
      case Combiner::Product:
        return script_.call(scan.combiner == Combiner::Sum ? "cumsum" : "cumprod", {x_[0], dim}, own_dtype());
      case Combiner::Max:
      case Combiner::Min:
        return script_.call_for_pair(scan.combiner == Combiner::Max ? "cummax" : "cummin", {x_[0], dim}).first;
      case Combiner::LogSumExp:
        return script_.call("logcumsumexp", {x_[0], dim});
      case Combiner::Linear:
        return script_.call("linear_scan", {x_[0], x_[1], dim});
      default:
        const Id product = script_.call("cumprod", {operands_as_complex(), dim});
        return script_.call(scan.combiner == Combiner::ComplexProductReal ? "real" : "imag", {product});
    }
  }

  Id operator()(const Reduce& reduce) {
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < node_.rank(); ++axis) {
      if (reduce.blocks[axis] == 1) continue;
      ensure(node_.shape[axis] == 1, "only the planner reduces in blocks");
      axes.push_back(axis);
    }
    if (axes.empty()) return x_[0];
    const Value keepdim = true;
    switch (reduce.combiner) {
      case Combiner::Sum:
        return script_.call("sum", {x_[0], integers(axes), keepdim}, own_dtype());
      case Combiner::Product:
        return product_over(axes);
      default:
        return script_.call(reduce.combiner == Combiner::Max ? "amax" : "amin", {x_[0], integers(axes), keepdim});
    }
  }

  Id operator()(const Gather& gather) {
    std::vector<std::size_t> free(node_.rank());
    std::iota(free.begin(), free.end(), 0);
    std::erase_if(free, [&](std::size_t axis) { return std::ranges::count(gather.axes, static_cast<int>(axis)) > 0; });
    return x_.size() == 2 && !free.empty() ? gather_along(gather, free[0]) : index_every_axis(gather);
  }

  Id operator()(const Call& call) { return std::visit(*this, call); }
  Id operator()(const Matmul&) { return script_.call("matmul", operands()); }
  Id operator()(const TruePositions&) { return script_.reshape(script_.call("nonzero", operands()), node_.shape); }
  Id operator()(const Scatter& scatter) {
    Arguments arguments{x_[0], integer(scatter.axis), x_[1], x_[2]};
    if (!scatter.op || scatter.op == Op::Add) return script_.call(scatter.op ? "scatter_add" : "scatter", arguments);
    arguments.emplace_back(Value(std::string(scatter.op == Op::Mul   ? "prod"
                                             : scatter.op == Op::Max ? "amax"
                                                                     : "amin")));
    return script_.call("scatter_reduce", arguments);
  }
  Id operator()(const Fourier& transform) {
    using enum Fourier::Kind;
    const Id rows = transform.kind == FromReal ? x_[0] : script_.as_complex(x_[0], node_.inputs[0]->shape);
    // A norm names the direction that is scaled.
    const std::string norm = transform.kind == Forward || transform.kind == FromReal ? "backward" : "forward";
    const Id result =
        script_.call("fft_" + describe(node_), {rows, integer(transform.length)}, {{"norm", Value(norm)}});
    return transform.kind == ToReal ? result : script_.call("view_as_real", {result});
  }

  /// Each result spells the sort out for itself. The simplifier makes them one again.
  Id operator()(const Sort&) { return x_[0]; }
  Id operator()(const Loop&) { throw_internal_error("a loop is no call"); }
  Id operator()(const StandIn&) { throw_internal_error("a stand-in has no spelling"); }
  Id operator()(const Result& result) {
    const Node& whole = *node_.inputs[0];
    const Sort& sort = *whole.as<Sort>();
    const Value descending = sort.descending;
    const auto [values, positions] =
        sort.count < whole.inputs[0]->shape.back()
            ? script_.call_for_pair("topk", {x_[0], integer(sort.count)}, {{"largest", descending}})
            : script_.call_for_pair("sort", {x_[0]}, {{"descending", descending}, {"stable", Value(true)}});
    return result.index == Sort::kValues ? values : positions;
  }

 private:
  [[nodiscard]] Arguments operands() const { return {x_.begin(), x_.end()}; }
  [[nodiscard]] Script::KeywordArguments own_dtype() const { return {{"dtype", Value(node_.dtype)}}; }
  Id arange(std::int64_t count) { return script_.call("arange", {integer(count)}); }

  Id operands_as_complex() {
    Shape pairs = node_.shape;
    pairs.push_back(2);
    return script_.as_complex(script_.call("stack", {operands(), integer(-1)}), pairs);
  }

  /// Looking a position up among all positions wraps it and faults as the engine's op does.
  Id checked_index(bool wraps) {
    const auto* size = node_.inputs[1]->as<Constant>();
    ensure(size != nullptr, "an index is checked against a size that varies");
    const Id positions = arange(integer_from_bits(size->bits, DType::Int64));
    const Id flat = script_.reshape(x_[0], {element_count(node_.shape)});
    return script_.reshape(
        wraps ? script_.getitem(positions, {flat.text}) : script_.call("index_select", {positions, integer(0), flat}),
        node_.shape);
  }

  /// prod takes one dim or none.
  Id product_over(const std::vector<std::size_t>& axes) {
    if (axes.size() == 1) return script_.call("prod", {x_[0], integer(axes[0]), Value(true)}, own_dtype());
    const std::int64_t results = element_count(node_.shape);
    if (results == 1) return script_.reshape(script_.call("prod", {x_[0]}, own_dtype()), node_.shape);
    std::vector<std::size_t> order(node_.rank());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](std::size_t axis) { return std::ranges::count(axes, axis) > 0; });
    order.insert(order.end(), axes.begin(), axes.end());
    const Id rows = script_.reshape(script_.call("permute", {x_[0], integers(order)}), {results, -1});
    return script_.reshape(script_.call("prod", {rows, integer(1)}, own_dtype()), node_.shape);
  }

  /// Views the source with the result's axes, and with the indexed one in place of `dim`.
  Id gather_along(const Gather& gather, std::size_t dim) {
    const Shape& source = node_.inputs[0]->shape;
    Shape shape = node_.shape;
    IndexMap map;
    for (std::size_t axis = 0; axis < source.size(); ++axis) {
      const bool is_indexed = gather.axes[axis] == Gather::kIndexed;
      const std::size_t variable = is_indexed ? dim : static_cast<std::size_t>(gather.axes[axis]);
      if (is_indexed) shape[dim] = source[axis];
      map.push_back(Affine::constant(0, shape.size()));
      map.back().factors[variable] = shape[variable] > 1 ? 1 : 0;
    }
    return script_.call("gather", {spell_view(script_, x_[0], source, shape, map), integer(dim), x_[1]});
  }

  Id index_every_axis(const Gather& gather) {
    std::vector<std::string> items;
    auto index = x_.begin() + 1;
    for (const int axis : gather.axes) {
      if (axis == Gather::kIndexed) {
        // An index of rank 0 would be read at once, as a number.
        items.push_back((node_.rank() == 0 ? script_.reshape(*index++, {1}) : *index++).text);
        continue;
      }
      Shape line(node_.rank(), 1);
      const auto along = static_cast<std::size_t>(axis);
      line[along] = node_.shape[along];
      items.push_back(script_.reshape(arange(line[along]), line).text);
    }
    const Id picked = script_.getitem(x_[0], items);
    return node_.rank() == 0 ? script_.reshape(picked, {}) : picked;
  }

  Script& script_;
  const Node& node_;
  const std::vector<Id>& x_;
};

}  // namespace

Value literal_from_bits(Bits bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0;
  return is_integer(dtype) ? Value(integer_from_bits(bits, dtype)) : Value(double_from_bits(bits, dtype));
}

Id spell_node(Script& script, const Node& node, const std::vector<Id>& inputs) {
  return std::visit(Speller(script, node, inputs), node.primitive);
}

}  // namespace weft::frontend
