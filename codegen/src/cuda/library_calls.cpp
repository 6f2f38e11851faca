#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "cuda/program_builder.h"

namespace weft::codegen::cuda {
namespace {

using engine::CallOperand;
using engine::LibraryCall;
using engine::Location;
using engine::NodePtr;
using engine::Op;

NodePtr node_for(const CallOperand& operand, std::size_t slot = 0) {
  return engine::input(operand.dtype, operand.shape, {slot, 0, operand.strides});
}

Location room_for(const engine::Node& node, ProgramBuilder& builder) {
  return builder.take_workspace(checked_mul(element_count(node.shape), size_of(node.dtype)));
}

/// Computes a node of one operand into the workspace.
CallOperand computed(const NodePtr& node, const CallOperand& operand, ProgramBuilder& builder) {
  CallOperand result{room_for(*node, builder), node->dtype, node->shape, row_major_strides(node->shape)};
  builder.add_graph({node}, {&operand, 1}, {&result.location, 1});
  return result;
}

NodePtr take_along(const NodePtr& x, std::size_t axis, const NodePtr& positions) {
  std::vector<int> axes(x->rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes[axis] = engine::Gather::kIndexed;
  return engine::gather(x, std::move(axes), {positions});
}

/// cuBLAS picks its order of additions by the factors' orientations and alignments. So a factor is read in place only
/// if those are a copy's, whose rows run along the depth, which is this operand's last axis.
std::optional<MatrixProduct::Factor> as_factor(const CallOperand& operand) {
  const std::size_t outer = operand.shape.size() - 2;
  const std::int64_t depth = operand.shape.back();
  const Shape batch(operand.shape.begin(), operand.shape.end() - 2);
  const auto batch_stride =
      reshaped_strides(batch, {operand.strides.begin(), operand.strides.end() - 2}, {element_count(batch)});
  if (!batch_stride) return std::nullopt;
  const std::int64_t matrix = operand.shape[outer] * depth;
  const MatrixProduct::Factor factor{operand.location, false, operand.strides[outer],
                                     element_count(batch) == 1 ? matrix : batch_stride->front()};
  const std::int64_t pack = kPackBytes / size_of(operand.dtype);
  const bool is_aligned_alike = operand.location.byte_offset % kPackBytes == 0 &&
                                (factor.leading_stride - depth) % pack == 0 &&
                                (factor.batch_stride - matrix) % pack == 0;
  const bool has_rows = (depth == 1 || operand.strides.back() == 1) && factor.leading_stride >= depth;
  return has_rows && is_aligned_alike && factor.batch_stride >= 0 ? std::optional(factor) : std::nullopt;
}

/// A fused kernel reads the matrix once in any layout, where cuBLAS might need a copy.
void add_product_with_vector(const LibraryCall& call, ProgramBuilder& builder) {
  const std::size_t depth_axis = call.output().shape.size() - 1;
  Shape terms = call.inputs[0].shape;
  terms.push_back(call.output().shape.back());
  Strides left = call.inputs[0].strides;
  Strides right = call.inputs[1].strides;
  left.push_back(0);
  right.insert(right.end() - 2, 0);
  const DType dtype = call.output().dtype;
  const NodePtr products = engine::elementwise(
      Op::Mul, {engine::input(dtype, terms, {0, 0, left}), engine::input(dtype, terms, {1, 0, right})});
  builder.add_graph({engine::reduce(engine::Combiner::Sum, products, {depth_axis})}, call.inputs,
                    {&call.output().location, 1});
}

void add_call(const engine::Matmul& /*matmul*/, const LibraryCall& call, ProgramBuilder& builder) {
  const Shape& shape = call.output().shape;
  if (shape[shape.size() - 2] == 1 || shape.back() == 1) return add_product_with_vector(call, builder);
  const auto factor = [&](CallOperand operand, bool is_transposed) {
    if (is_transposed) {
      std::swap(operand.shape.back(), operand.shape[shape.size() - 2]);
      std::swap(operand.strides.back(), operand.strides[shape.size() - 2]);
    }
    auto result = builder.has_unaligned_slices() ? std::nullopt : as_factor(operand);
    if (!result) result = as_factor(computed(node_for(operand), operand, builder));
    result->is_transposed = is_transposed;
    return *result;
  };
  builder.add_product({.dtype = call.inputs[0].dtype,
                       .batch = element_count(std::span(shape).first(shape.size() - 2)),
                       .rows = shape[shape.size() - 2],
                       .depth = call.inputs[0].shape.back(),
                       .columns = shape.back(),
                       .left = factor(call.inputs[0], false),
                       .right = factor(call.inputs[1], true),
                       .result = call.output().location});
}

std::int64_t run_for(std::int64_t length) {
  return std::min(kSortEntries, static_cast<std::int64_t>(std::bit_ceil(std::uint64_t(length))));
}

/// Each block sorts a run of a row, and each further launch merges pairs of runs.
void sort_by_merging(const engine::Sort& sort, const CallOperand& values, Location positions, ProgramBuilder& builder) {
  const std::int64_t total = element_count(values.shape);
  const std::int64_t length = values.shape.back();
  const std::int64_t rows = total / length;
  std::int64_t run = run_for(length);
  const auto entries = [&](bool needed) {
    return builder.take_workspace(needed ? checked_mul(total, kSortEntryBytes) : 0);
  };
  std::array buffers{entries(length > run), entries(length > 2 * run)};
  const auto result = [&](std::int64_t sorted) { return sorted >= length ? positions : buffers[0]; };
  const auto count = [&](std::int64_t sorted) { return sorted >= length ? sort.count : 0; };
  builder.add_routine(Routine::SortRuns, values.dtype, rows * round_up(length, run), {values.location, result(run)},
                      {rows, length, run, run, count(run), sort.descending ? 1 : 0});
  for (; run < length; run *= 2) {
    std::swap(buffers[0], buffers[1]);
    builder.add_routine(Routine::MergeRuns, DType::Int64, total, {buffers[1], result(2 * run)},
                        {rows, length, run, count(2 * run)});
  }
}

/// Only the first few of each run go on to the next round.
void sort_by_elimination(const engine::Sort& sort, const CallOperand& values, Location positions,
                         ProgramBuilder& builder) {
  std::int64_t length = values.shape.back();
  const std::int64_t rows = element_count(values.shape) / length;
  Location source = values.location;
  for (bool is_first = true, is_last = false; !is_last; is_first = false) {
    const std::int64_t run = run_for(length);
    const std::int64_t left = length / run * sort.count + std::min(length % run, sort.count);
    is_last = run >= length;
    const Location result = is_last ? positions : builder.take_workspace(rows * left * kSortEntryBytes);
    builder.add_routine(is_first ? Routine::SortRuns : Routine::SortEntries, is_first ? values.dtype : DType::Int64,
                        rows * round_up(length, run), {source, result},
                        {rows, length, run, sort.count, is_last ? sort.count : 0, sort.descending ? 1 : 0});
    source = result;
    length = left;
  }
}

void add_call(const engine::Sort& sort, const LibraryCall& call, ProgramBuilder& builder) {
  const CallOperand& given = call.inputs[0];
  const CallOperand values =
      is_row_major(given.shape, given.strides) ? given : computed(node_for(given), given, builder);
  Shape shape = values.shape;
  shape.back() = sort.count;
  const std::optional<CallOperand>& wanted = call.outputs[engine::Sort::kPositions];
  const CallOperand positions{
      wanted ? wanted->location : builder.take_workspace(element_count(shape) * size_of(DType::Int64)), DType::Int64,
      shape, row_major_strides(shape)};
  (sort.count <= kSortEntries / 4 ? sort_by_elimination : sort_by_merging)(sort, values, positions.location, builder);
  if (const std::optional<CallOperand>& sorted = call.outputs[engine::Sort::kValues]) {
    builder.add_graph({take_along(node_for(values), shape.size() - 1, node_for(positions, 1))},
                      std::array{values, positions}, {&sorted->location, 1});
  }
}

void add_call(const engine::TruePositions& /*positions*/, const LibraryCall& call, ProgramBuilder& builder) {
  const CallOperand& mask = call.inputs[0];
  const NodePtr seen = engine::scan(engine::Combiner::Sum, {engine::cast(node_for(mask), DType::Int64)}, 0);
  builder.add_routine(Routine::TruePositions, DType::Int64, mask.shape[0],
                      {computed(seen, mask, builder).location, call.output().location},
                      {mask.shape[0], call.output().shape[0]});
}

/// Swaps an axis with the last.
NodePtr swapped(const NodePtr& x, std::size_t axis) {
  std::vector<std::size_t> order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order.back());
  return engine::permute(x, order);
}

/// Where the elements go in a row-major result: to `index` along the axis, and to their own position along the others.
NodePtr flat_targets(const NodePtr& index, std::size_t axis, const Shape& result) {
  const Shape& shape = index->shape;
  Strides strides = row_major_strides(result);
  const NodePtr stride = engine::constant(DType::Int64, shape, engine::bits_from_integer(strides[axis], DType::Int64));
  strides[axis] = 0;
  const NodePtr lines = engine::view(engine::iota(element_count(result)), shape, {engine::Affine{0, strides}});
  return engine::elementwise(Op::Add, {lines, engine::elementwise(Op::Mul, {index, stride})});
}

Routine routine_for(const engine::Scatter& scatter) {
  if (!scatter.op) return Routine::Scatter;
  if (scatter.op == Op::Add) return Routine::ScatterAdd;
  if (scatter.op == Op::Mul) return Routine::ScatterMul;
  return scatter.op == Op::Min ? Routine::ScatterMin : Routine::ScatterMax;
}

void add_call(const engine::Scatter& scatter, const LibraryCall& call, ProgramBuilder& builder) {
  const std::size_t axis = scatter.axis;
  const Shape& shape = call.inputs[1].shape;
  const NodePtr index = node_for(call.inputs[1], 1);
  // Lines that share their index, as those of `table[rows] += x` do, share their sort.
  NodePtr distinct = index;
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other != axis && call.inputs[1].strides[other] == 0) distinct = engine::slice(distinct, other, 0, 1);
  }
  const NodePtr order =
      engine::broadcast(swapped(engine::argsort(swapped(distinct, axis), shape[axis], false), axis), shape);
  const NodePtr targets = flat_targets(take_along(index, axis, order), axis, call.output().shape);
  const NodePtr values = take_along(node_for(call.inputs[2], 2), axis, order);

  const std::array results{room_for(*targets, builder), room_for(*values, builder), call.output().location};
  std::vector<NodePtr> nodes{targets, values};
  if (!scatter.is_in_place) nodes.push_back(node_for(call.inputs[0]));
  builder.add_graph(nodes, call.inputs, results);
  const std::int64_t total = element_count(shape);
  const std::int64_t length = shape[axis];
  const auto add_pass = [&](std::int64_t items, std::int64_t span, bool is_last) {
    builder.add_routine(routine_for(scatter), call.output().dtype, items, {results[0], results[1], results[2]},
                        {items, length, element_count(std::span(shape).subspan(axis + 1)), span, is_last ? 1 : 0});
  };
  // A product of floats stays in order, since that of a group may overflow where the whole does not.
  const bool has_groups = scatter.op && (scatter.op != Op::Mul || !is_floating(call.output().dtype));
  std::int64_t span = 1;
  while (has_groups && span * kScatterFan <= length) {
    span *= kScatterFan;
    add_pass(total / length * (length / span), span, false);
  }
  add_pass(total, span, true);
}

/// cuFFT's result is undefined unless the imaginary parts that a real signal cannot have are zeros.
NodePtr made_hermitian(const NodePtr& half, std::int64_t length) {
  Shape shape = half->shape;
  engine::Placement at = engine::at_origin(shape.size());
  const std::size_t frequencies = shape.size() - 2;
  shape[frequencies] = length % 2 == 0 ? 2 : 1;
  at.steps[frequencies] = length % 2 == 0 ? length / 2 : 1;
  shape.back() = at.starts.back() = 1;
  return engine::overwrite(half, engine::constant(half->dtype, shape, 0), std::move(at));
}

/// Where cuFFT finds an operand, if not in a copy. One that is the caller's takes the room for a copy anyway, since the
/// workspace may not depend on the alignment.
Location place_for_cufft(const CallOperand& operand, bool is_ready, ProgramBuilder& builder) {
  const bool stays = is_ready && builder.is_aligned(operand.location);
  if (stays && operand.location.space == Location::Space::Workspace) return operand.location;
  const Location room = room_for(*node_for(operand), builder);
  return stays ? operand.location : room;
}

void add_call(const engine::Fourier& transform, const LibraryCall& call, ProgramBuilder& builder) {
  const CallOperand& given = call.inputs[0];
  const NodePtr plain = node_for(given);
  NodePtr rows = call.inputs.size() == 1 ? plain : engine::elementwise(Op::Mul, {plain, node_for(call.inputs[1], 1)});
  if (transform.kind == engine::Fourier::Kind::ToReal) rows = made_hermitian(rows, transform.length);
  const auto is_at = [](const Location& place, const CallOperand& operand) {
    return place.space == operand.location.space && place.byte_offset == operand.location.byte_offset;
  };
  const Location source = place_for_cufft(given, rows == plain && is_row_major(given.shape, given.strides), builder);
  if (!is_at(source, given)) builder.add_graph({rows}, call.inputs, {&source, 1});
  CallOperand result = call.output();
  result.location = place_for_cufft(result, true, builder);
  const std::int64_t count = element_count(result.shape) / element_count(transform.output_row());
  builder.add_fourier({transform, result.dtype, count}, source, result.location);
  if (!is_at(result.location, call.output())) {
    builder.add_graph({node_for(result)}, {&result, 1}, {&call.output().location, 1});
  }
}

}  // namespace

void add_library_call(const LibraryCall& call, ProgramBuilder& builder) {
  std::visit([&](const auto& kind) { add_call(kind, call, builder); }, call.call);
}

}  // namespace weft::codegen::cuda
