// Copies of one tensor: converted, padded, reordered or repeated.
#include <weft/functions.h>

#include <algorithm>

#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/strides.h"
#include "tensor/views.h"

namespace weft {

using namespace frontend;

namespace {

Tensor result_like(const Tensor& x, NodePtr node, const Strides& strides = {}) {
  return make_tensor(std::move(node), x.dtype(), x.device(), strides);
}

/// What pad adds to the two ends of an axis. A negative amount crops.
struct Margin {
  std::size_t axis = 0;
  std::int64_t before = 0;
  std::int64_t after = 0;

  [[nodiscard]] std::int64_t added_before() const { return std::max<std::int64_t>(before, 0); }
  [[nodiscard]] std::int64_t added_after() const { return std::max<std::int64_t>(after, 0); }
};

Expr cropped(const Expr& x, const Margin& margin) {
  const std::int64_t size = x.shape()[margin.axis];
  const std::int64_t before = std::min<std::int64_t>(margin.before, 0);
  const std::int64_t count = checked_add(size + before, std::min<std::int64_t>(margin.after, 0));
  if (count < 0)
    fail("pad: {} and {} crop more than the {} elements of dim {}", margin.before, margin.after, size, margin.axis);
  return engine::slice(x, margin.axis, -before, count);
}

Expr padded_with_value(const Tensor& input, const std::vector<Margin>& margins, const Number& value) {
  Expr x = node_of(input);
  Shape shape = input.shape();
  engine::Placement placement{Shape(x.rank(), 0), Shape(x.rank(), 1)};
  for (const Margin& margin : margins) {
    x = cropped(x, margin);
    placement.starts[margin.axis] = margin.added_before();
    shape[margin.axis] = checked_add(checked_add(x.shape()[margin.axis], margin.added_before()), margin.added_after());
  }
  check_shape("pad", shape);
  return engine::overwrite(filled(fitting("pad", value, input.dtype()), input.dtype(), shape), x, std::move(placement));
}

Expr padded_with_itself(const Expr& input, const Margin& margin, std::string_view mode) {
  const bool circular = mode == "circular";
  const Expr x = circular ? cropped(input, margin) : input;
  const std::size_t axis = margin.axis;
  const std::int64_t size = x.shape()[axis];
  const std::int64_t before = margin.added_before();
  const std::int64_t after = margin.added_after();
  if (mode != "replicate" && std::max(before, after) > (circular ? size : size - 1)) {
    fail("pad: {} and {} are too much for {} padding of dim {}, which has size {}", before, after, mode, axis, size);
  }
  if (circular) {
    return engine::concatenate({engine::slice(x, axis, size - before, before), x, engine::slice(x, axis, 0, after)},
                               axis);
  }
  const std::int64_t step = mode == "reflect" ? -1 : 0;
  const NodePtr head = engine::slice(x, axis, -step * before, before, step);
  const NodePtr tail = engine::slice(x, axis, size - 1 + step, after, step);
  const Expr result = cropped(engine::concatenate({head, x, tail}, axis), margin);
  if (result.shape()[axis] == 0) fail("pad: {} and {} leave nothing of dim {}", margin.before, margin.after, axis);
  return result;
}

void check_pad_mode(const Tensor& input, std::int64_t padded_dims, const PadOptions& options) {
  const std::string_view mode = options.mode;
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail(R"(pad: the mode must be "constant", "reflect", "replicate" or "circular", but is "{}")", mode);
  }
  if (options.value && !options.value->equals(0)) fail("pad: {} padding takes no value", mode);
  const std::int64_t leading = input.dim() - padded_dims;
  if (padded_dims < 1 || padded_dims > 3 || leading < 1 || leading > 2) {
    fail("pad: {} padding takes 1 to 3 dims that follow 1 or 2 others, but got {} dims of shape {}", mode, padded_dims,
         to_string(input.shape()));
  }
  if (mode == "circular") return;
  check_dtype("pad", input.dtype(), kNumeric | kComplex);
  if (std::count(input.shape().begin() + leading - 1, input.shape().end(), 0) > 0) {
    fail("pad: for {} padding only the batch may be empty, but the shape is {}", mode, to_string(input.shape()));
  }
}

Tensor rolled(const Tensor& x, std::int64_t dim, std::int64_t shift) {
  const std::int64_t size = x.shape()[existing_axis("roll", dim, x)];
  const std::int64_t start = (size - shift % size) % size;
  return cat({x.slice(dim, start), x.slice(dim, 0, start)}, dim);
}

Tensor triangle(const char* op, const Tensor& input, std::int64_t diagonal, bool lower) {
  const Shape& shape = input.shape();
  if (shape.size() < 2) fail("{}: the tensor must have at least 2 dims, but has shape {}", op, to_string(shape));
  const Expr x = node_of(input);
  const Shape matrix(shape.end() - 2, shape.end());
  const Expr offset = positions(matrix, 1) - positions(matrix, 0);
  const Expr kept = placed(lower ? offset <= diagonal : offset >= diagonal, x.shape(), shape.size() - 2);
  return result_like(input, choose(kept, x, like(x, 0)));
}

Tensor repeated_each(const Tensor& input, std::size_t axis, std::int64_t count) {
  if (count < 0) fail("repeat_interleave: repeats must not be negative, but is {}", count);
  const Expr x = node_of(input);
  Shape shape = x.shape();
  shape[axis] = checked_mul(shape[axis], count);
  ViewAxes axes = whole_axes(x.shape());
  axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(axis) + 1, {count});
  check_shape("repeat_interleave", shape);
  return result_like(input, reshaped(view_node(x, axes), shape));
}

Tensor repeated_by(const Tensor& input, std::size_t axis, const Tensor& counts) {
  const std::int64_t size = input.shape()[axis];
  if (counts.dtype() != DType::Int64 && counts.dtype() != DType::Int32) {
    fail("repeat_interleave: repeats must be int64 or int32, but is {}", name_of(counts.dtype()));
  }
  if (counts.dim() > 1 || (counts.numel() != 1 && counts.numel() != size)) {
    fail("repeat_interleave: repeats must hold 1 or {} counts, but has shape {}", size, to_string(counts.shape()));
  }
  if (counts.numel() == 1) return repeated_each(input, axis, counts.item().as_integer());
  if (size == 0) return input.clone();
  const Tensor ends = counts.cumsum(0);
  // A total that overflows shows as a negative end.
  const Tensor least = minimum(counts, ends).min();
  eval({ends, least});
  if (least.item().as_integer() < 0)
    fail("repeat_interleave: repeats must not be negative, and their sum must fit 64 bits");
  // A position takes the element whose number is that of the runs that have ended by then.
  const std::int64_t total = ends[-1].item().as_integer();
  if (total == 0) return input.narrow(static_cast<std::int64_t>(axis), 0, 0).clone();
  const DType dtype = size <= INT32_MAX ? DType::Int32 : DType::Int64;
  const Tensor marks = zeros({total}, {.dtype = dtype, .device = counts.device()})
                           .scatter_add(0, ends.clamp_max(total - 1), (ends < total).to(dtype));
  return input.index_select(static_cast<std::int64_t>(axis), marks.cumsum(0, {.dtype = dtype}));
}

template <class Repeat>
Tensor interleaved(const Tensor& input, const RepeatInterleaveOptions& options, Repeat repeat) {
  const Tensor x = options.dim ? input : input.flatten();
  const std::size_t axis = existing_axis("repeat_interleave", options.dim.value_or(0), x);
  Tensor result = repeat(x, axis);
  if (options.output_size && *options.output_size != result.shape()[axis]) {
    fail("repeat_interleave: output_size is {}, but the repeats give {}", *options.output_size, result.shape()[axis]);
  }
  return result;
}

}  // namespace

Tensor clone(const Tensor& input) { return result_like(input, node_of(input), preserved_strides(input)); }

Tensor contiguous(const Tensor& input) { return input.is_contiguous() ? input : result_like(input, node_of(input)); }

Tensor to(const Tensor& input, const ToOptions& options) {
  const DType dtype = options.dtype.value_or(input.dtype());
  const Device device = options.device.value_or(input.device());
  if (dtype == input.dtype() && device == input.device() && !options.copy) return input;
  return make_tensor(convert(node_on(input, device), input.dtype(), dtype), dtype, device, preserved_strides(input));
}

Tensor to(const Tensor& input, const Tensor& other, const ToOptions& options) {
  return to(input, options.device.value_or(other.device()),
            {.dtype = options.dtype.value_or(other.dtype()), .copy = options.copy});
}

Tensor copy_(const Tensor& input, const Operand& src) {
  copy_into("copy_", input, src);
  return input;
}

Tensor fill_(const Tensor& input, const Operand& value) {
  if (value.is_tensor() && value.tensor().dim() != 0) {
    fail("fill_: the value must be a number or of rank 0, but has shape {}", to_string(value.tensor().shape()));
  }
  if (!value.is_tensor()) fitting("fill_", value.number(), input.dtype());
  copy_into("fill_", input, value);
  return input;
}

Tensor zero_(const Tensor& input) {
  copy_into("zero_", input, 0);
  return input;
}

Tensor pad(const Tensor& input, const Shape& pad, const PadOptions& options) {
  const std::size_t rank = input.shape().size();
  if (pad.size() % 2 != 0 || pad.size() / 2 > rank) {
    fail("pad: {} must hold two amounts for each of the last dims of shape {}", to_string(pad),
         to_string(input.shape()));
  }
  std::vector<Margin> margins;
  for (std::size_t i = 0; i < pad.size(); i += 2) margins.push_back({rank - 1 - i / 2, pad[i], pad[i + 1]});
  Expr x = node_of(input);
  if (options.mode == "constant") {
    x = padded_with_value(input, margins, options.value.value_or(0));
    if (std::ranges::all_of(pad, [](std::int64_t amount) { return amount <= 0; })) {
      return result_like(input, x,
                         strides_following({x.shape().begin(), x.shape().begin() + input.dim()}, {input.strides()}));
    }
  } else {
    check_pad_mode(input, std::ssize(margins), options);
    for (const Margin& margin : margins) x = padded_with_itself(x, margin, options.mode);
    if (options.mode == "circular" || margins.size() + 2 != rank) return result_like(input, x);
  }
  return result_like(input, x, joined_strides({x.shape().begin(), x.shape().begin() + input.dim()}, {&input, 1}));
}

Tensor flip(const Tensor& input, const Dims& dims) {
  Expr x = node_of(input);
  for (const std::size_t axis : axes_of("flip", dims, input)) x = reversed(x, axis);
  return result_like(input, x, preserved_strides(input));
}

Tensor roll(const Tensor& input, const Dims& shifts, const Dims& dims) {
  if (dims.empty() && shifts.size() == 1) return roll(input.flatten(), shifts, 0).view(input.shape()).clone();
  if (shifts.empty() || shifts.size() != dims.size()) {
    fail("roll: the shifts {} must be one for each of the dims {}, or one alone", to_string(shifts), to_string(dims));
  }
  if (input.numel() == 0) return input.clone();
  Tensor x = input;
  for (std::size_t i = 0; i < dims.size(); ++i) x = rolled(x, dims[i], shifts[i]);
  return x;
}

Tensor repeat(const Tensor& input, const Shape& repeats) {
  if (repeats.size() < input.shape().size()) {
    fail("repeat: {} must have a count for each dim of shape {}", to_string(repeats), to_string(input.shape()));
  }
  const std::size_t added = repeats.size() - input.shape().size();
  Shape shape = repeats;
  ViewAxes axes;
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] < 0) fail("repeat: the counts {} must not be negative", to_string(repeats));
    const std::int64_t size = axis < added ? 1 : input.shape()[axis - added];
    if (repeats[axis] != 1 || size == 1) axes.push_back({repeats[axis]});
    if (size != 1) axes.push_back({size, axis - added, 1});
    shape[axis] = checked_mul(shape[axis], size);
  }
  check_shape("repeat", shape);
  if (is_complex(input.dtype())) axes.push_back({2, input.shape().size(), 1});
  return result_like(input, reshaped(view_node(node_of(input), axes), storage_shape(shape, input.dtype())));
}

Tensor tile(const Tensor& input, const Shape& dims) {
  Shape repeats = dims;
  while (std::ssize(repeats) < input.dim()) repeats.insert(repeats.begin(), 1);
  return repeat(input, repeats);
}

Tensor repeat_interleave(const Tensor& input, const Tensor& repeats, const RepeatInterleaveOptions& options) {
  return interleaved(input, options, [&](const Tensor& x, std::size_t axis) { return repeated_by(x, axis, repeats); });
}
Tensor repeat_interleave(const Tensor& input, Int repeats, const RepeatInterleaveOptions& options) {
  return interleaved(input, options,
                     [&](const Tensor& x, std::size_t axis) { return repeated_each(x, axis, repeats); });
}

Tensor tril(const Tensor& input, const TriangleOptions& options) {
  return triangle("tril", input, options.diagonal, true);
}
Tensor triu(const Tensor& input, const TriangleOptions& options) {
  return triangle("triu", input, options.diagonal, false);
}

}  // namespace weft
