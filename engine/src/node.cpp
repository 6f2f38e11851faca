#include <engine/check.h>
#include <engine/history.h>
#include <engine/loop.h>
#include <engine/traits.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace weft::engine {
namespace {

// Leaves room for byte offsets, and for sums of a few of them, in 64 bits.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

bool is_empty(const Shape& shape) { return std::ranges::find(shape, 0) != shape.end(); }

NodePtr make_tracked(DType dtype, const Shape& shape, const Primitive& primitive, const NodeList& inputs) {
  if (is_empty(shape)) return with_zero_gradient(constant(dtype, shape, 0), inputs);
  return recorded(std::make_shared<Node>(dtype, shape, primitive, untracked(inputs)), primitive, inputs);
}

template <class Kind>
NodePtr make(DType dtype, const Shape& shape, Kind&& kind, NodeList&& inputs = {}) {
  ensure(!is_complex(dtype), "the engine has no complex elements");
  for (const std::int64_t size : shape) ensure(size >= 0, "a size is negative");
  const std::int64_t count = element_count(shape);
  if (count > kMaxElements) fail("shape {} has more than 2^56 elements", to_string(shape));
  if (any_is_tracked(inputs)) return make_tracked(dtype, shape, std::forward<Kind>(kind), inputs);
  if (count == 0) return std::make_shared<Node>(dtype, shape, Constant{}, NodeList{});
  return std::make_shared<Node>(dtype, shape, std::forward<Kind>(kind), std::move(inputs));
}

bool is_identity(const IndexMap& map, const Shape& shape) {
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    const Affine& index = map[axis];
    if (shape[axis] > 1 && (index.offset != 0 || index.factors[axis] != 1 || index.variables_used() != 1)) return false;
  }
  return true;
}

}  // namespace

Node::~Node() {
  for (const NodePtr& input : inputs) --input->readers;
  // Only the outermost destructor releases nodes, so that a long chain needs no stack.
  thread_local NodeList* to_release = nullptr;
  if (to_release != nullptr) {
    try {
      for (NodePtr& node : inputs) to_release->push_back(std::move(node));
    } catch (const std::bad_alloc&) {
      inputs.clear();
    }
    return;
  }
  to_release = &inputs;
  while (!inputs.empty()) {
    const NodePtr last = std::move(inputs.back());
    inputs.pop_back();
  }
  to_release = nullptr;
}

NodeList Node::become(Data data) {
  primitive = std::move(data);
  for (const NodePtr& input : inputs) --input->readers;
  return std::exchange(inputs, {});
}

NodePtr with_inputs(const Node& node, NodeList inputs) {
  auto copy = std::make_shared<Node>(node.dtype, node.shape, node.primitive, std::move(inputs));
  copy->birth = node.birth;
  return copy;
}

NodePtr data(DType dtype, const Shape& shape, Data data) {
  ensure(data.strides.size() == shape.size(), "data needs one stride for each axis");
  return make(dtype, shape, std::move(data));
}

NodePtr input(DType dtype, const Shape& shape, Input input) {
  ensure(input.strides.size() == shape.size(), "an input needs one stride for each axis");
  return make(dtype, shape, std::move(input));
}

NodePtr constant(DType dtype, const Shape& shape, Bits bits) { return make(dtype, shape, Constant{bits}); }

NodePtr scalar(DType dtype, const Shape& shape, std::size_t slot) { return make(dtype, shape, Scalar{slot}); }

NodePtr iota(std::int64_t count) { return make(DType::Int64, {count}, Iota{}); }

NodePtr cast(NodePtr x, DType dtype) {
  if (x->dtype == dtype) return x;
  const Shape& shape = x->shape;
  return make(dtype, shape, Elementwise{Op::Cast}, node_list(std::move(x)));
}

NodePtr elementwise(Op op, NodeList inputs) {
  ensure(op != Op::Cast && inputs.size() == arity(op), "an elementwise op has the wrong number of operands");
  const Node& last = *inputs.back();
  ensure(accepts(op, last.dtype), "an elementwise op does not take this dtype");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    ensure(inputs[i]->shape == last.shape, "elementwise operands differ in shape");
    ensure(inputs[i]->dtype == (op == Op::Where && i == 0 ? DType::Bool : last.dtype), "operands differ in dtype");
  }
  return make(is_comparison(op) ? DType::Bool : last.dtype, last.shape, Elementwise{op}, std::move(inputs));
}

NodePtr view(NodePtr x, const Shape& shape, IndexMap map) {
  ensure(map.size() == x->rank(), "a view needs one index for each axis of its source");
  const DType dtype = x->dtype;
  if (is_empty(shape)) return with_zero_gradient(constant(dtype, shape, 0), {&x, 1});
  for (std::size_t axis = 0; axis < map.size(); ++axis) {
    Affine& index = map[axis];
    ensure(index.factors.size() == shape.size(), "a view's index needs one factor for each axis");
    Interval range{index.offset, index.offset + 1};
    for (std::size_t v = 0; v < shape.size(); ++v) {
      if (shape[v] == 1) index.factors[v] = 0;
      (index.factors[v] < 0 ? range.begin : range.end) += index.factors[v] * (shape[v] - 1);
    }
    ensure(Interval{0, x->shape[axis]}.contains(range), "a view reaches outside its source");
  }
  if (shape == x->shape && is_identity(map, shape)) return x;
  return make(dtype, shape, View{std::move(map)}, node_list(std::move(x)));
}

NodePtr slice(NodePtr x, std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  Shape shape = x->shape;
  shape.at(axis) = count;
  IndexMap map = identity_map(shape.size());
  map[axis].offset = start;
  map[axis].factors[axis] = step;
  return view(std::move(x), shape, std::move(map));
}

NodePtr permute(NodePtr x, const std::vector<std::size_t>& order) {
  Shape shape(order.size());
  IndexMap map(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    shape[axis] = x->shape.at(order[axis]);
    map.at(order[axis]) = Affine::variable(axis, order.size());
  }
  return view(std::move(x), shape, std::move(map));
}

NodePtr broadcast(NodePtr x, const Shape& shape) {
  if (x->shape == shape) return x;
  ensure(x->rank() <= shape.size(), "a broadcast cannot drop axes");
  IndexMap map(x->rank(), Affine::constant(0, shape.size()));
  for (std::size_t axis = 0; axis < x->rank(); ++axis) {
    const std::size_t to = axis + shape.size() - x->rank();
    ensure(x->shape[axis] == 1 || x->shape[axis] == shape[to], "the shapes do not broadcast");
    map[axis].factors[to] = x->shape[axis] == 1 ? 0 : 1;
  }
  return view(std::move(x), shape, std::move(map));
}

NodePtr reshape(NodePtr x, const Shape& shape) {
  if (x->shape == shape) return x;
  ensure(element_count(shape) == element_count(x->shape), "a reshape changes the number of elements");
  const DType dtype = x->dtype;
  return make(dtype, shape, Reshape{}, node_list(std::move(x)));
}

NodePtr piecewise(DType dtype, const Shape& shape, NodeList pieces, std::vector<Placement> placements) {
  ensure(pieces.size() == placements.size(), "each piece needs a placement");
  const NodeList given = any_is_tracked(pieces) ? pieces : NodeList{};
  std::size_t visible = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Shape& sizes = pieces[i]->shape;
    Placement& at = placements[i];
    ensure(pieces[i]->dtype == dtype && sizes.size() == shape.size(), "a piece differs in dtype or rank");
    if (is_empty(sizes)) continue;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (sizes[axis] == 1) at.steps[axis] = 1;
      const std::int64_t last = at.starts[axis] + at.steps[axis] * (sizes[axis] - 1);
      ensure(at.starts[axis] >= 0 && at.steps[axis] > 0 && last < shape[axis], "a piece lies outside its result");
    }
    if (sizes == shape) visible = 0;
    if (visible != i) {
      std::swap(pieces[visible], pieces[i]);
      placements[visible] = std::move(at);
    }
    ++visible;
  }
  pieces.resize(visible);
  placements.resize(visible);
  NodePtr result = visible == 1 && pieces[0]->shape == shape
                       ? std::move(pieces[0])
                       : make(dtype, shape, Piecewise{std::move(placements)}, std::move(pieces));
  return visible < given.size() ? with_zero_gradient(std::move(result), given) : std::move(result);
}

NodePtr concatenate(const std::vector<NodePtr>& pieces, std::size_t axis) {
  const DType dtype = pieces.at(0)->dtype;
  Shape shape = pieces[0]->shape;
  shape.at(axis) = 0;
  std::vector<Placement> placements(pieces.size(), at_origin(shape.size()));
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    placements[i].starts[axis] = shape[axis];
    shape[axis] = checked_add(shape[axis], pieces[i]->shape.at(axis));
  }
  return piecewise(dtype, shape, {pieces.begin(), pieces.end()}, std::move(placements));
}

NodePtr overwrite(NodePtr base, NodePtr piece, Placement placement) {
  const DType dtype = base->dtype;
  const Shape shape = base->shape;
  std::vector<Placement> placements;
  placements.reserve(2);
  placements.push_back(at_origin(shape.size()));
  placements.push_back(std::move(placement));
  return piecewise(dtype, shape, node_list(std::move(base), std::move(piece)), std::move(placements));
}

NodePtr scan(Combiner combiner, NodeList inputs, std::size_t axis) {
  ensure(inputs.size() == arity(combiner), "a scan has the wrong number of operands");
  const Node& first = *inputs[0];
  ensure(axis < first.rank(), "a scan's axis is out of range");
  ensure(inputs.back()->shape == first.shape && inputs.back()->dtype == first.dtype, "a scan's operands differ");
  ensure(first.dtype != DType::Bool || !traits_of(combiner).rounds, "arithmetic on bool");
  return make(first.dtype, first.shape, Scan{combiner, axis}, std::move(inputs));
}

NodePtr reduce(Combiner combiner, NodePtr x, const std::vector<std::size_t>& axes) {
  Shape shape = x->shape;
  PerAxis<std::int64_t> blocks(x->rank(), 1);
  for (const std::size_t axis : axes) {
    blocks.at(axis) = x->shape[axis];
    shape[axis] = 1;
  }
  if (is_empty(x->shape))
    return with_zero_gradient(constant(x->dtype, shape, identity_of(combiner, x->dtype)), {&x, 1});
  return reduce_blocks(combiner, std::move(x), std::move(blocks));
}

NodePtr reduce_blocks(Combiner combiner, NodePtr x, PerAxis<std::int64_t> blocks) {
  const DType dtype = x->dtype;
  ensure(traits_of(combiner).step && blocks.size() == x->rank(), "not a reduction");
  ensure(dtype != DType::Bool || !traits_of(combiner).rounds, "arithmetic on bool");
  Shape shape = x->shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = ceil_div(shape[axis], blocks[axis]);
  return make(dtype, shape, Reduce{combiner, std::move(blocks)}, node_list(std::move(x)));
}

NodePtr gather(NodePtr source, std::vector<int> axes, NodeList indices) {
  ensure(axes.size() == source->rank() && !indices.empty(), "a gather needs an index and a rule for each axis");
  ensure(std::ranges::count(axes, Gather::kIndexed) == std::ssize(indices), "a gather has the wrong number of indices");
  Shape shape = indices[0]->shape;
  for (const NodePtr& index : indices) ensure(index->dtype == DType::Int64 && index->shape == shape, "a bad index");
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    ensure(axes[axis] == Gather::kIndexed || shape.at(static_cast<std::size_t>(axes[axis])) <= source->shape[axis],
           "a gather reaches outside its source");
  }
  ensure(is_empty(shape) || !is_empty(source->shape), "a gather from an empty source");
  const DType dtype = source->dtype;
  indices.insert(indices.begin(), std::move(source));
  return make(dtype, shape, Gather{std::move(axes)}, std::move(indices));
}

NodePtr matmul(NodePtr a, NodePtr b, std::optional<DType> narrow) {
  const std::size_t rank = a->rank();
  const DType dtype = a->dtype == narrow ? DType::Float32 : a->dtype;
  ensure((dtype == DType::Float32 || dtype == DType::Float64) && b->dtype == a->dtype,
         "matmul does not take this dtype");
  ensure(rank >= 2 && b->rank() == rank && a->shape.back() == b->shape[rank - 2] &&
             std::equal(a->shape.begin(), a->shape.end() - 2, b->shape.begin()),
         "the shapes of a matmul do not agree");
  Shape shape = a->shape;
  shape.back() = b->shape.back();
  if (a->shape.back() == 0) return with_zero_gradient(constant(dtype, shape, 0), node_list(a, b));
  return make(dtype, shape, Call{Matmul{narrow}}, node_list(std::move(a), std::move(b)));
}

NodeList sort(NodePtr x, std::int64_t count, bool descending) {
  ensure(x->rank() > 0 && count <= x->shape.back(), "a sort asks for more elements than there are");
  NodeList results = with_results(Sort{count, descending}, node_list(x));
  if (!is_tracked(x)) return results;
  // To its gradient, the elements are what their positions gather.
  std::vector<int> axes(x->rank(), Gather::kIndexed);
  std::iota(axes.begin(), axes.end() - 1, 0);
  const NodePtr gathered = gather(std::move(x), std::move(axes), {results[Sort::kPositions]});
  results[Sort::kValues] = tracked(results[Sort::kValues], origin_of(gathered));
  return results;
}

NodePtr true_positions(NodePtr mask, std::int64_t count) {
  ensure(mask->dtype == DType::Bool && mask->rank() == 1 && count <= mask->shape[0], "not a mask");
  return make(DType::Int64, {count}, Call{TruePositions{}}, node_list(std::move(mask)));
}

NodePtr scatter(NodePtr base, std::size_t axis, NodePtr index, NodePtr values, std::optional<Op> op) {
  const DType dtype = base->dtype;
  ensure(index->dtype == DType::Int64 && values->dtype == dtype && (!op || (dtype != DType::Bool && !is_half(dtype))),
         "a scatter's dtypes");
  ensure(axis < base->rank() && index->shape == values->shape && index->rank() == base->rank(), "a scatter's shapes");
  if (is_empty(index->shape)) return with_zero_gradient(std::move(base), {&values, 1});
  Shape shape = base->shape;
  return make(dtype, shape, Call{Scatter{axis, op}}, {std::move(base), std::move(index), std::move(values)});
}

NodePtr fourier(Fourier transform, NodeList factors) {
  const DType dtype = factors.at(0)->dtype;
  Shape shape = factors[0]->shape;
  const Shape row = transform.input_row();
  ensure(dtype == DType::Float32 || dtype == DType::Float64, "a Fourier transform does not take this dtype");
  ensure(factors.size() <= 2 && factors.back()->dtype == dtype && factors.back()->shape == shape,
         "the factors of a Fourier transform do not agree");
  ensure(transform.length > 0 && shape.size() >= row.size() &&
             std::equal(row.begin(), row.end(), shape.end() - row.size()),
         "the rows of a Fourier transform have the wrong shape");
  shape.resize(shape.size() - row.size());
  for (const std::int64_t size : transform.output_row()) shape.push_back(size);
  return make(dtype, shape, Call{transform}, std::move(factors));
}

NodeList with_results(Primitive primitive, NodeList inputs) {
  const auto whole = std::make_shared<Node>(DType::Bool, Shape{}, std::move(primitive), untracked(std::move(inputs)));
  NodeList results;
  for (const TensorType& type : result_types(*whole)) {
    whole->results.push_back(results.emplace_back(make(type.dtype, type.shape, Result{results.size()}, {whole})));
  }
  return results;
}

std::vector<TensorType> result_types(const Node& node) {
  if (const auto* repeat = node.as<Loop>()) {
    std::vector<TensorType> types;
    for (const Output& output : repeat->body->graph.outputs) {
      Shape& shape = types.emplace_back(TensorType{output.node->dtype, output.node->shape}).shape;
      if (types.size() > repeat->body->states) shape.insert(shape.begin(), repeat->steps);
    }
    return types;
  }
  const auto* sorting = node.as<Sort>();
  if (sorting == nullptr) return {};
  Shape shape = node.inputs[0]->shape;
  shape.back() = sorting->count;
  return {{DType::Int64, shape}, {node.inputs[0]->dtype, shape}};
}

}  // namespace weft::engine
