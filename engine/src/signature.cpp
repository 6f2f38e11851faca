#include <engine/loop.h>
#include <engine/signature.h>

#include <bit>

namespace weft::engine {
namespace {

// The lengths of all lists follow from the ranks and the number of inputs, so signatures need no separators.
struct Appender {
  Signature& signature;

  template <class... Numbers>
  void add(Numbers... numbers) const {
    (signature.push_back(static_cast<std::int64_t>(numbers)), ...);
  }
  void add_all(const auto& numbers) const {
    for (const auto number : numbers) add(number);
  }

  void operator()(const Data& data) const {
    add(data.offset);
    add_all(data.strides);
  }
  void operator()(const Input& input) const {
    add(input.slot, input.offset);
    add_all(input.strides);
  }
  void operator()(const Constant& constant) const { add(constant.bits); }
  void operator()(const Scalar& scalar) const { add(scalar.slot); }
  void operator()(const Iota&) const {}
  void operator()(const Elementwise& map) const { add(map.op); }
  void operator()(const View& view) const {
    add(view.map.size());
    for (const Affine& index : view.map) {
      add(index.offset);
      add_all(index.factors);
    }
  }
  void operator()(const Reshape&) const {}
  void operator()(const Piecewise& pieces) const {
    for (const Placement& at : pieces.placements) {
      add_all(at.starts);
      add_all(at.steps);
    }
  }
  void operator()(const Scan& scan) const { add(scan.combiner, scan.axis); }
  void operator()(const Reduce& reduce) const {
    add(reduce.combiner);
    add_all(reduce.blocks);
  }
  void operator()(const Gather& gather) const {
    add(gather.axes.size());
    add_all(gather.axes);
  }
  void operator()(const Call& call) const {
    add(call.index());
    std::visit(*this, call);
  }
  void operator()(const Matmul& product) const { add(product.narrow.value_or(DType::Float32)); }
  void operator()(const Sort& sort) const { add(sort.count, sort.descending); }
  void operator()(const TruePositions&) const {}
  void operator()(const Scatter& scatter) const {
    add(scatter.axis, scatter.op.value_or(Op::Cast), scatter.is_in_place);
  }
  void operator()(const Fourier& transform) const { add(transform.kind, transform.length); }
  void operator()(const Loop& repeat) const {
    add(repeat.steps, repeat.is_reversed);
    add_all(repeat.body->signature);
  }
  void operator()(const StandIn& leaf) const { add(leaf.slot); }
  void operator()(const Result& result) const { add(result.index); }
};

}  // namespace

std::size_t SignatureHash::operator()(const Signature& signature) const {
  // Each word has a factor of its own, so no product waits for another.
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  std::uint64_t factor = 1;
  for (const std::int64_t word : signature) {
    factor += 2 * kGoldenRatio;
    hash = std::rotl(hash, 7) ^ (static_cast<std::uint64_t>(word) * factor);
  }
  return hash;
}

void append_signature(const Node& node, const Primitive& primitive, Signature& signature) {
  static_assert(std::variant_size_v<Primitive> <= 16);
  const Appender appender{signature};
  appender.add(primitive.index() | static_cast<std::size_t>(node.dtype) << 4 | node.rank() << 8 |
               node.inputs.size() << 32);
  appender.add_all(node.shape);
  std::visit(appender, primitive);
}

}  // namespace weft::engine
