#include <engine/check.h>
#include <engine/loop.h>
#include <engine/traits.h>

namespace weft::engine {
namespace {

struct TraitsTable {
  using enum Traits::Role;
  DType dtype;

  Traits operator()(const Data&) const { return {"data", Memory, 1}; }
  Traits operator()(const Input&) const { return {"input", Memory, 1}; }
  Traits operator()(const Constant&) const { return {"constant", Uniform}; }
  Traits operator()(const Scalar&) const { return {"scalar", Uniform}; }
  Traits operator()(const Iota&) const { return {"iota", Positions, 1}; }
  Traits operator()(const View&) const { return {"view", Rearranges}; }
  Traits operator()(const Reshape&) const { return {"reshape", Rearranges}; }
  Traits operator()(const Elementwise& map) const { return {name_of(map.op), Maps, cost_of(map.op, dtype)}; }
  Traits operator()(const Piecewise&) const { return {"pieces", Maps, 1}; }
  Traits operator()(const Gather&) const { return {"gather", Maps, kSlow}; }
  Traits operator()(const Scan& scan) const { return {"scan", Folds, kSlow, name_of(scan.combiner)}; }
  Traits operator()(const Reduce& reduce) const { return {"reduce", Folds, kSlow, name_of(reduce.combiner)}; }
  Traits operator()(const Call& call) const { return std::visit(*this, call); }
  Traits operator()(const Matmul&) const { return {"matmul", Library, kSlow}; }
  Traits operator()(const Sort&) const { return {"sort", Library, kSlow}; }
  Traits operator()(const TruePositions&) const { return {"nonzero", Library, kSlow}; }
  Traits operator()(const Scatter& scatter) const {
    return {"scatter", Library, kSlow, scatter.op ? name_of(*scatter.op) : ""};
  }
  Traits operator()(const Fourier& transform) const {
    using enum Fourier::Kind;
    const Fourier::Kind kind = transform.kind;
    return {kind == Forward ? "fft" : kind == Backward ? "ifft" : kind == FromReal ? "rfft" : "irfft", Library, kSlow};
  }
  Traits operator()(const Loop&) const { return {"loop", Library, kSlow}; }
  Traits operator()(const StandIn&) const { return {"stand_in", Memory, 1}; }
  Traits operator()(const Result&) const { return {"result", Library}; }
};

}  // namespace

Traits traits_of(const Node& node) { return std::visit(TraitsTable{node.dtype}, node.primitive); }

bool can_fault(const Node& node) {
  if (const auto* repeat = node.as<Loop>()) return repeat->body->can_fault;
  const auto* map = node.as<Elementwise>();
  return map != nullptr && can_fault(map->op, node.dtype);
}

const Node& source_of(const Node& node) {
  const Node* source = &node;
  while (rearranges(*source)) source = source->inputs[0].get();
  return *source;
}

NodePtr resized(const Node& uniform, const Shape& shape) {
  if (const auto* supplied = uniform.as<Scalar>()) return scalar(uniform.dtype, shape, supplied->slot);
  return constant(uniform.dtype, shape, std::get<Constant>(uniform.primitive).bits);
}

std::string describe(const Node& node) {
  const Traits traits = traits_of(node);
  return traits.detail.empty() ? std::string(traits.name) : fmt::format("{} {}", traits.name, traits.detail);
}

}  // namespace weft::engine
