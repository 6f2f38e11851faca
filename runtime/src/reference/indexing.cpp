// Pieces, gathers and library calls.
#include <engine/check.h>

#include <algorithm>
#include <numeric>

#include "reference/arithmetic.h"
#include "reference/primitives.h"

namespace weft::runtime::reference {
namespace {

std::int64_t index_at(const Run& indices, std::int64_t i, std::int64_t size) {
  const std::int64_t index = indices.at<std::int64_t>(i);
  ensure(index >= 0 && index < size, "an index was not checked");
  return index;
}

template <class Real, class Wide>
void matmul(const Array& left, const Array& right, const Array& result) {
  const Array a = dense(left, left.dtype);
  const Array b = dense(right, right.dtype);
  const std::int64_t m = a.shape[a.shape.size() - 2];
  const std::int64_t k = a.shape.back();
  const std::int64_t n = b.shape.back();
  const std::int64_t rows = result.count() / n;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::vector<Wide> sums(static_cast<std::size_t>(n));
    const Real* term = b.elements<Real>() + row / m * k * n;
    for (std::int64_t i = 0; i < k; ++i) {
      const Wide factor = a.elements<Real>()[row * k + i];
      for (Wide& sum : sums) sum += factor * *term++;
    }
    std::ranges::transform(sums, result.elements<Real>() + row * n, [](Wide sum) { return static_cast<Real>(sum); });
  }
}

template <class Wide>
void argsort(const Array& keys, bool descending, const Array& result) {
  const auto is_less = [](Wide a, Wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const std::int64_t length = keys.shape.back();
  const std::int64_t kept = result.shape.back();
  const std::int64_t rows = result.count() / kept;
  std::vector<std::int64_t> order(static_cast<std::size_t>(length));
  for (std::int64_t row = 0; row < rows; ++row) {
    const Wide* key = keys.elements<Wide>() + row * length;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
      if (!is_less(key[a], key[b]) && !is_less(key[b], key[a])) return a < b;
      return descending ? is_less(key[b], key[a]) : is_less(key[a], key[b]);
    });
    std::copy_n(order.begin(), kept, result.elements<std::int64_t>() + row * kept);
  }
}

void true_positions(const Array& mask, const Array& result) {
  const Run flags{mask.dtype, mask.first, mask.strides[0], mask.shape[0]};
  std::int64_t found = 0;
  for (std::int64_t i = 0; i < flags.count && found < result.shape[0]; ++i) {
    if (flags.at<std::uint8_t>(i) != 0) result.elements<std::int64_t>()[found++] = i;
  }
  ensure(found == result.shape[0], "a mask has too few true elements");
}

template <class Wide>
void combine(engine::Op op, const Run& value, const Run& target) {
  using enum engine::Op;
  Wide a{};
  Wide b{};
  load(value, &a);
  load(target, &b);
  b = op == Add ? add(a, b) : op == Mul ? multiply(a, b) : op == Max ? larger(a, b) : smaller(a, b);
  store(&b, target);
}

template <class Write>
void scatter(const Arrays& inputs, std::size_t axis, Write write, const Array& result) {
  copy(inputs[0], result);
  Array origins = result.restrided(inputs[1].shape, result.strides);
  origins.strides[axis] = 0;
  for_each_run({origins, inputs[1], inputs[2]}, [&](std::span<const Run> runs) {
    for (std::int64_t i = 0; i < runs[0].count; ++i) {
      write(runs[2].one(i), runs[0].one(i, index_at(runs[1], i, result.shape[axis]) * result.strides[axis]));
    }
  });
}

}  // namespace

void compute(const engine::Piecewise& piecewise, const Arrays& inputs, const Array& result) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const engine::Placement& at = piecewise.placements[i];
    std::int64_t offset = 0;
    Strides strides = result.strides;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      offset += at.starts[axis] * strides[axis];
      strides[axis] *= at.steps[axis];
    }
    copy(inputs[i], result.restrided(inputs[i].shape, std::move(strides), offset));
  }
}

void compute(const engine::Gather& gather, const Arrays& inputs, const Array& result) {
  const Array& source = inputs[0];
  // Where each result element lies in the source if all its indices are 0.
  Array origins = source.restrided(result.shape, Strides(result.shape.size(), 0));
  std::vector<std::size_t> indexed_axes;
  for (std::size_t axis = 0; axis < gather.axes.size(); ++axis) {
    if (gather.axes[axis] == engine::Gather::kIndexed) {
      indexed_axes.push_back(axis);
    } else {
      origins.strides[static_cast<std::size_t>(gather.axes[axis])] += source.strides[axis];
    }
  }
  Arrays arrays = inputs;
  arrays[0] = origins;
  arrays.push_back(result);
  for_each_run(arrays, [&](std::span<const Run> runs) {
    for (std::int64_t i = 0; i < runs[0].count; ++i) {
      std::int64_t offset = 0;
      for (std::size_t which = 0; const std::size_t axis : indexed_axes) {
        offset += index_at(runs[++which], i, source.shape[axis]) * source.strides[axis];
      }
      copy(runs[0].one(i, offset), runs.back().one(i));
    }
  });
}

void compute(const engine::Matmul& /*matmul*/, const Arrays& inputs, const Array& result) {
  if (result.dtype == DType::Float32) return matmul<float, double>(inputs[0], inputs[1], result);
  matmul<double, long double>(inputs[0], inputs[1], result);
}

void compute(const engine::Sort& sort, const Arrays& inputs, const Arrays& results) {
  const Array& positions = results[engine::Sort::kPositions];
  if (is_floating(inputs[0].dtype)) {
    argsort<double>(dense(inputs[0], DType::Float64), sort.descending, positions);
  } else {
    argsort<std::int64_t>(dense(inputs[0], DType::Int64), sort.descending, positions);
  }
  engine::Gather along_last{std::vector<int>(positions.shape.size())};
  std::iota(along_last.axes.begin(), along_last.axes.end(), 0);
  along_last.axes.back() = engine::Gather::kIndexed;
  compute(along_last, {inputs[0], positions}, results[engine::Sort::kValues]);
}

void compute(const engine::TruePositions& /*positions*/, const Arrays& inputs, const Array& result) {
  true_positions(inputs[0], result);
}

void compute(const engine::Scatter& kind, const Arrays& inputs, const Array& result) {
  const auto write = [&](const Run& value, const Run& target) {
    if (!kind.op) return copy(value, target);
    (is_floating(result.dtype) ? combine<double> : combine<std::int64_t>)(*kind.op, value, target);
  };
  scatter(inputs, kind.axis, write, result);
}

}  // namespace weft::runtime::reference
