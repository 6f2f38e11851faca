#include "support/random_graph.h"

#include <engine/loop.h>
#include <runtime/backend.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <utility>

namespace weft::testing {
namespace {

using namespace engine;

class Generator {
 public:
  Generator(std::uint64_t seed, std::int64_t most_elements) : random_(seed), most_elements_(most_elements) {}

  RandomGraph run() && {
    Shape shape(index(4) + 1);
    do {
      for (std::int64_t& size : shape) size = std::array{1, 2, 3, 4, 5, 6, 8, 9, 12, 17, 33, 70, 150}[index(13)];
    } while (element_count(shape) > most_elements_ / 2);
    pool_ = {fresh(shape), fresh(shape)};
    for (std::int64_t steps = between(2, 16); steps > 0; --steps) {
      NodePtr next = step(chance(75) ? pool_[pool_.size() - 1 - index(2)] : pool_[index(pool_.size())]);
      if (const std::int64_t count = element_count(next->shape); count > 0 && count <= most_elements_) {
        pool_.push_back(std::move(next));
      }
    }
    result_.graph.outputs = {{pool_.back()}};
    while (chance(35)) result_.graph.outputs.push_back({pool_[index(pool_.size())]});
    return std::move(result_);
  }

 private:
  // The standard distributions differ between libraries, and a seed should mean the same everywhere.
  std::size_t index(std::size_t count) { return random_() % count; }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(index(static_cast<std::size_t>(most - least + 1)));
  }
  bool chance(std::size_t percent) { return index(100) < percent; }

  static NodePtr filled(const Shape& shape, std::int64_t value) {
    return constant(DType::Int64, shape, static_cast<Bits>(value));
  }

  NodePtr fresh(const Shape& shape) {
    auto& values = result_.inputs.emplace_back(static_cast<std::size_t>(element_count(shape)));
    for (std::int64_t& value : values) value = between(-9, 9);
    return input(DType::Int64, shape, {result_.inputs.size() - 1, 0, row_major_strides(shape)});
  }

  /// Mostly a window of an earlier tensor.
  NodePtr shaped(const Shape& shape) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      NodePtr x = pool_[index(pool_.size())];
      if (x->rank() != shape.size()) continue;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t count = x->shape[axis] >= shape[axis] ? shape[axis] : 1;
        x = slice(x, axis, between(0, x->shape[axis] - count), count);
      }
      return broadcast(x, shape);
    }
    return chance(25) ? filled(shape, between(0, 2)) : fresh(shape);
  }

  std::pair<Shape, Placement> window(Shape shape) {
    Placement at{std::vector<std::int64_t>(shape.size()), std::vector<std::int64_t>(shape.size(), 1)};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (chance(45)) continue;
      at.starts[axis] = between(0, std::min<std::int64_t>(shape[axis] - 1, chance(70) ? 2 : 40));
      at.steps[axis] = chance(70) ? 1 : between(2, 5);
      const std::int64_t room = ceil_div(shape[axis] - at.starts[axis], at.steps[axis]);
      shape[axis] = chance(15) ? 1 : std::max<std::int64_t>(1, room - between(0, 2));
    }
    return {shape, at};
  }

  static NodePtr through(NodePtr x, const Shape& shape, const Placement& at) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      x = slice(x, axis, at.starts[axis], shape[axis], at.steps[axis]);
    return x;
  }

  NodePtr reshaped(const NodePtr& x, std::size_t axis) {
    Shape shape = x->shape;
    if (axis > 0 && chance(70)) {
      shape[axis - 1] *= shape[axis];
      shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis--));
    }
    if (const std::int64_t factor = between(2, 6); chance(50) && shape[axis] % factor == 0 && shape.size() < 5) {
      shape[axis] /= factor;
      shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis + index(2)), factor);
    }
    return reshape(x, shape);
  }

  NodePtr unfolded(const NodePtr& x, std::size_t axis) {
    const std::int64_t size = between(1, std::min<std::int64_t>(x->shape[axis], 6));
    const std::int64_t step = between(1, 3);
    Shape shape = x->shape;
    shape[axis] = (shape[axis] - size) / step + 1;
    shape.push_back(size);
    IndexMap map = identity_map(shape.size());
    map.pop_back();
    map[axis].factors[axis] = step;
    map[axis].factors.back() = 1;
    return view(x, shape, map);
  }

  NodePtr joined(const NodePtr& x, std::size_t axis) {
    std::vector<NodePtr> pieces{x};
    const bool is_wide = chance(15) && element_count(x->shape) / x->shape[axis] * 40 <= most_elements_;
    for (std::int64_t more = is_wide ? 36 : between(1, 3); more > 0; --more) {
      Shape shape = x->shape;
      if (is_wide || chance(50)) shape[axis] = between(1, std::min<std::int64_t>(shape[axis], 2));
      pieces.insert(chance(50) ? pieces.begin() : pieces.end(), shaped(shape));
    }
    return concatenate(pieces, axis);
  }

  NodePtr differenced(NodePtr x, std::size_t axis) {
    for (std::int64_t order = between(1, 6); order > 0 && x->shape[axis] > 1; --order) {
      const std::int64_t lag = chance(80) ? 1 : between(1, std::min<std::int64_t>(x->shape[axis] - 1, 10));
      const std::int64_t count = x->shape[axis] - lag;
      x = elementwise(Op::Sub, {slice(x, axis, lag, count), slice(x, axis, 0, count)});
    }
    return x;
  }

  NodePtr gathered(const NodePtr& x, std::size_t axis) {
    Shape shape = x->shape;
    shape[axis] = between(1, 2 * shape[axis]);
    Shape index_shape = shape;
    if (chance(50)) {
      index_shape = Shape(shape.size(), 1);
      index_shape[axis] = shape[axis];
    }
    const NodePtr size = filled(index_shape, x->shape[axis]);
    const NodePtr positions = elementwise(Op::WrapIndex, {elementwise(Op::Rem, {shaped(index_shape), size}), size});
    std::vector<int> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    axes[axis] = Gather::kIndexed;
    return gather(x, axes, {broadcast(positions, shape)});
  }

  NodePtr reduced(const NodePtr& x, std::size_t axis) {
    std::vector<std::size_t> axes;
    for (std::size_t other = 0; other < x->rank(); ++other) {
      if (other == axis || chance(25)) axes.push_back(other);
    }
    NodePtr total = reduce(chance(60) ? Combiner::Sum : static_cast<Combiner>(index(4)), x, axes);
    return chance(60) ? elementwise(Op::Sub, {x, broadcast(total, x->shape)}) : total;
  }

  /// The tensor, cut or padded to the shape.
  NodePtr fitted(NodePtr x, const Shape& shape) {
    if (x->rank() != shape.size()) {
      const std::int64_t count = element_count(x->shape);
      return reshape(fitted(reshape(x, {count}), {element_count(shape)}), shape);
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      x = slice(x, axis, 0, std::min(x->shape[axis], shape[axis]));
    return overwrite(shaped(shape), x, at_origin(shape.size()));
  }

  /// Steps along the axis, whose slices keep it with size 1.
  NodePtr looped(const NodePtr& x, std::size_t axis) {
    Shape shape = x->shape;
    LoopParts parts{std::exchange(shape[axis], 1), chance(30)};
    IndexMap slices = identity_map(shape.size() + 1);
    std::swap(slices[0], slices[axis + 1]);
    slices.erase(slices.begin());
    Shape stacked = shape;
    stacked.insert(stacked.begin(), parts.steps);
    for (std::int64_t more = between(1, 2); more > 0; --more) {
      parts.sequences.push_back(
          {view(more == 1 ? x : shaped(x->shape), stacked, slices), stand_in(DType::Int64, shape)});
    }
    for (std::int64_t more = between(0, 3); more > 0; --more) {
      parts.states.push_back({shaped(shape), stand_in(DType::Int64, shape)});
    }

    const std::vector<NodePtr> outside = std::exchange(pool_, {shaped(shape)});
    for (const LoopParts::Sequence& sequence : parts.sequences) pool_.push_back(sequence.stand_in);
    for (const LoopParts::State& state : parts.states) pool_.push_back(state.stand_in);
    const auto recent = [&] { return pool_[pool_.size() - 1 - index(std::min<std::size_t>(pool_.size(), 4))]; };
    ++nesting_;
    for (std::int64_t steps = between(1, 5), plain_share = between(0, 1) * 60 + 40; steps > 0; --steps) {
      const NodePtr y = recent();
      NodePtr next = between(1, 100) <= plain_share
                         ? elementwise(std::array{Op::Mul, Op::Sub, Op::Add, Op::Max}[index(4)], {y, shaped(y->shape)})
                         : step(y);
      const std::int64_t count = element_count(next->shape);
      if (count > 0 && count * parts.steps <= 4 * most_elements_) pool_.push_back(std::move(next));
    }
    --nesting_;
    for (LoopParts::State& state : parts.states) state.next = fitted(recent(), shape);
    for (std::int64_t more = between(1, 2); more > 0; --more) parts.outputs.push_back(fitted(recent(), shape));
    const bool has_corner = chance(20);
    if (has_corner) parts.outputs.push_back(view(pool_.back(), {}, IndexMap(pool_.back()->rank())));
    pool_ = outside;

    NodeList results = loop(parts);
    if (has_corner) {
      pool_.push_back(results.back());
      results.pop_back();
    }
    IndexMap steps_on_axis = identity_map(shape.size());
    steps_on_axis.insert(steps_on_axis.begin(), std::exchange(steps_on_axis[axis], Affine::constant(0, shape.size())));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (i >= parts.states.size()) results[i] = view(results[i], x->shape, steps_on_axis);
      if (i >= parts.states.size() && chance(25)) results[i] = concatenate({shaped(shape), results[i]}, axis);
      if (const std::size_t cut = index(shape.size()); chance(20)) {
        results[i] = slice(results[i], cut, parts.is_reversed ? 0 : results[i]->shape[cut] - 1, 1);
      }
      if (chance(25)) pool_.push_back(results[i]);
    }
    return chance(75) ? results.back() : results[0];
  }

  NodePtr step(NodePtr x) {  // NOLINT(performance-unnecessary-value-param): the pool may grow meanwhile.
    const std::size_t axis = index(x->rank());
    const auto [part, at] = window(x->shape);
    switch (index(nesting_ < 2 ? 23 : 20)) {
      case 20:
      case 21:
      case 22:
        return looped(x, axis);
      case 0:
      case 1:
        return through(x, part, at);
      case 2:
      case 3:
        return overwrite(x, shaped(part), at);
      case 4:
        return overwrite(x, elementwise(Op::Add, {through(x, part, at), shaped(part)}), at);
      case 5:
      case 6:
        return joined(x, axis);
      case 7:
        return differenced(x, axis);
      case 8:
      case 9:
        return scan(chance(70) ? Combiner::Sum : static_cast<Combiner>(index(4)), {x}, axis);
      case 10:
        return scan(Combiner::Linear, {shaped(x->shape), x}, axis);
      case 11:
        return slice(x, axis, x->shape[axis] - 1, x->shape[axis], -1);
      case 12: {
        std::vector<std::size_t> order(x->rank());
        std::iota(order.begin(), order.end(), 0);
        std::swap(order[axis], order[index(order.size())]);
        return permute(x, order);
      }
      case 13:
        return reshaped(x, axis);
      case 14:
        return x->rank() < 5 ? unfolded(x, axis) : x;
      case 15:
        return reduced(x, axis);
      case 16:
        return gathered(x, axis);
      case 17:
        // The divisor is never 0, so a fault would come from a value that nobody asked for.
        return elementwise(Op::Rem, {shaped(x->shape), elementwise(Op::Max, {x, filled(x->shape, 3)})});
      case 18: {
        Shape line(x->rank(), 1);
        line[axis] = x->shape[axis];
        const NodePtr position = broadcast(reshape(iota(line[axis]), line), x->shape);
        const NodePtr is_early =
            elementwise(chance(50) ? Op::Less : Op::LessEqual, {position, filled(x->shape, between(0, 20))});
        return elementwise(Op::Where, {is_early, position, x});
      }
      default:
        return elementwise(std::array{Op::Mul, Op::Sub, Op::Min}[index(3)], {x, shaped(x->shape)});
    }
  }

  std::mt19937_64 random_;
  std::int64_t most_elements_;
  std::vector<NodePtr> pool_;
  int nesting_ = 0;
  RandomGraph result_;
};

}  // namespace

RandomGraph random_graph(std::uint64_t seed, std::int64_t most_elements) {
  return Generator(seed, most_elements).run();
}

std::vector<std::vector<std::int64_t>> run_on(const RandomGraph& graph, Device device) {
  runtime::Backend& backend = runtime::backend_of(device);
  std::vector<std::shared_ptr<void>> memory;
  const auto allocate = [&](std::int64_t bytes) { return memory.emplace_back(backend.allocate(bytes)).get(); };
  const auto bytes_of = [](const auto& values) { return std::ssize(values) * size_of(DType::Int64); };

  std::vector<const void*> inputs;
  for (const auto& values : graph.inputs) {
    inputs.push_back(allocate(bytes_of(values)));
    backend.copy_from_host(memory.back().get(), values.data(), bytes_of(values));
  }
  std::vector<std::vector<std::int64_t>> results;
  std::vector<void*> outputs;
  outputs.reserve(graph.graph.outputs.size());
  for (const Output& output : graph.graph.outputs) {
    outputs.push_back(
        allocate(bytes_of(results.emplace_back(static_cast<std::size_t>(element_count(output.node->shape))))));
  }
  const auto executable = backend.compile(graph.graph);
  executable->run({inputs, outputs, allocate(executable->workspace_bytes())});
  for (std::size_t i = 0; i < results.size(); ++i)
    backend.copy_to_host(results[i].data(), outputs[i], bytes_of(results[i]));
  return results;
}

}  // namespace weft::testing
