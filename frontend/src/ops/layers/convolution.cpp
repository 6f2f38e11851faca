// The arguments of convolutions. convolve.cpp computes them.
#include <algorithm>

#include "ops/layers/convolve.h"
#include "ops/layers/parameters.h"

namespace weft {

using namespace frontend;

namespace {

/// What a convolution and a transposed one share.
class Convolution {
 public:
  template <class Options>
  Convolution(const char* op, std::size_t rank, const Tensor& input, const Tensor& weight, const Options& options)
      : op_(op),
        input_(input),
        weight_(weight),
        bias_(options.bias),
        x(image_of(op, input, rank, widened(input.dtype()))),
        sizes(spatial_sizes(x.shape())) {
    check_dtype(op, input.dtype(), kNumeric);
    check_same_device(op, input, weight);
    check_same_dtype(op, "the weight", weight, input);
    const Shape& shape = weight.shape();
    if (shape.size() != x.rank() || shape[0] == 0 || element_count(spatial_sizes(shape)) == 0) {
      fail("{}: the weight must have {} dims and some elements, but has shape {}", op, x.rank(), to_string(shape));
    }
    if (options.groups < 1 || shape[0] % options.groups != 0) {
      fail("{}: groups must be positive and divide the first size of the weight's shape {}, but is {}", op,
           to_string(shape), options.groups);
    }
    if (element_count(sizes) == 0 && x.shape()[0] > 0 && x.shape()[1] > 0) {
      fail("{}: only the batch and the channels may be empty, but the shape is {}", op, to_string(input.shape()));
    }
    const Shape strides = per_axis(op, "stride", options.stride, rank, 1);
    const Shape dilations = per_axis(op, "dilation", options.dilation, rank, 1);
    for (std::size_t i = 0; i < rank; ++i) slides.push_back({shape[kFirstSpatialAxis + i], strides[i], dilations[i]});
  }

  void require_channels(std::int64_t channels) const {
    if (x.shape()[1] == channels) return;
    fail("{}: the input must have {} channels for a weight of shape {} in these groups, but has shape {}", op_,
         channels, to_string(weight_.shape()), to_string(input_.shape()));
  }

  [[nodiscard]] Tensor result(Expr y) const {
    if (bias_) {
      const Tensor bias = tensor_argument(op_, "bias", *bias_);
      check_same_dtype(op_, "bias", bias, input_);
      if (bias.dim() != 1) fail("{}: bias must be a vector, but has shape {}", op_, to_string(bias.shape()));
      y = y + placed(channel_parameter(op_, "bias", bias, input_, y.shape()[1]), y.shape(), 1);
    }
    Tensor result = from_image(y, input_);
    return result.is_contiguous() ? from_image(y, input_, input_.dtype(), weight_) : std::move(result);
  }

 private:
  const char* op_;
  const Tensor& input_;
  const Tensor& weight_;
  const std::optional<Operand>& bias_;

 public:
  const Expr x;
  const Shape sizes;
  Slides slides;
};

/// For both ends of each axis together.
Shape total_padding(const char* op, const ConvPadding& padding, const Slides& slides) {
  Shape totals(slides.size(), 0);
  if (padding.mode == "same") {
    if (std::ranges::any_of(slides, [](const Slide& slide) { return slide.stride != 1; })) {
      fail(R"({}: padding "same" needs a stride of 1)", op);
    }
    std::ranges::transform(slides, totals.begin(), [](const Slide& slide) { return slide.width() - 1; });
  } else if (!padding.mode) {
    std::ranges::transform(per_axis(op, "padding", padding.sizes, slides.size(), 0), totals.begin(),
                           [](std::int64_t size) { return 2 * size; });
  } else if (padding.mode != "valid") {
    fail(R"({}: padding must be sizes, "valid" or "same", but is "{}")", op, *padding.mode);
  }
  return totals;
}

Tensor convolution(const char* op, std::size_t rank, const Tensor& input, const Tensor& weight,
                   const ConvOptions& options) {
  Convolution call(op, rank, input, weight, options);
  call.require_channels(checked_mul(weight.size(1), options.groups));
  const Shape padding = total_padding(op, options.padding, call.slides);
  for (std::size_t i = 0; i < rank; ++i) {
    Slide& slide = call.slides[i];
    const std::int64_t padded = checked_add(call.sizes[i], padding[i]);
    if (padded < slide.width()) {
      fail("{}: the kernel spans {} elements, but the input of shape {} has only {} there, padding included", op,
           slide.width(), to_string(input.shape()), padded);
    }
    slide.before = padding[i] / 2;
    slide.count = (padded - slide.width()) / slide.stride + 1;
  }
  return call.result(convolved(call.x, wide_node(weight), {options.groups, call.slides, input.dtype()}));
}

Tensor transposed_convolution(const char* op, std::size_t rank, const Tensor& input, const Tensor& weight,
                              const ConvTransposeOptions& options) {
  Convolution call(op, rank, input, weight, options);
  call.require_channels(weight.size(0));
  const Shape padding = per_axis(op, "padding", options.padding, rank, 0);
  const Shape added = per_axis(op, "output_padding", options.output_padding, rank, 0);
  Shape sizes(rank);
  for (std::size_t i = 0; i < rank; ++i) {
    Slide& slide = call.slides[i];
    if (added[i] >= std::max(slide.stride, slide.dilation)) {
      fail("{}: output_padding must be below the stride or the dilation, but is {}", op, to_string(added));
    }
    slide.before = padding[i];
    slide.count = call.sizes[i];
    sizes[i] = checked_add(slide.span(), added[i] - 2 * padding[i]);
  }
  if (std::ranges::min(sizes) < 1) {
    fail("{}: padding {} leaves nothing of the result, whose sizes would be {}", op, to_string(padding),
         to_string(sizes));
  }
  check_shape(op, sizes);
  return call.result(deconvolved(call.x, wide_node(weight), {options.groups, call.slides, input.dtype()}, sizes));
}

}  // namespace

Tensor conv1d(const Tensor& input, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv1d", 1, input, weight, options);
}
Tensor conv2d(const Tensor& input, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv2d", 2, input, weight, options);
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose1d", 1, input, weight, options);
}
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose2d", 2, input, weight, options);
}

}  // namespace weft
