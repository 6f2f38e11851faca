#include "support/read_orders.h"

#include <engine/ops.h>
#include <engine/shape.h>
#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace weft::testing {
namespace {

using Tensors = std::vector<Tensor>;

constexpr std::array kFloats{DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

/// The standard distributions differ between libraries, and a seed should mean the same everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::uint64_t seed() { return random_(); }
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(random_() >> 1) % count; }
  bool chance(std::int64_t percent) { return below(100) < percent; }
  double real() { return 0x1p-63 * static_cast<double>(random_()) - 1; }
  template <class Items>
  auto pick(const Items& items) {
    return items[static_cast<std::size_t>(below(std::ssize(items)))];
  }
  Dims order(std::int64_t count) {
    Dims dims;
    for (std::int64_t dim = 0; dim < count; ++dim) dims.insert(dims.begin() + below(dim + 1), dim);
    return dims;
  }

 private:
  std::mt19937_64 random_;
};

/// Plain, wide-ranged, cancelling, near 1, strewn with zeros of both signs and terms that overflow, or not all finite.
Tensor random_values(Dice& dice, const Shape& shape, DType dtype) {
  const double huge = dtype == DType::Float64 ? 1e308 : dtype == DType::Float16 ? 6e4 : 1e30;
  const std::int64_t sort = dice.below(6);
  std::vector<double> values(static_cast<std::size_t>(element_count(shape)));
  for (double& value : values) {
    value = dice.real();
    if (sort == 1) value *= std::exp2(dice.real() * (dtype == DType::Float16 ? 10 : 50));
    if (sort == 2 && dice.chance(20)) value = std::copysign(dtype == DType::Float16 ? 512 : 0x1p60, value);
    if (sort == 3) value = 1 + value / 16;
    if (sort == 4 && dice.chance(50)) value = std::copysign(dice.chance(3) ? huge : 0, value);
    if (sort == 5 && dice.chance(3)) value = std::copysign(dice.chance(50) ? NAN : INFINITY, value);
    if (sort == 4 && value > 0 && value < 1) value = -value;
  }
  std::string bytes;
  for (const double value : values) {
    const engine::Bits bits = engine::bits_from_double(value, dtype);
    bytes.append(reinterpret_cast<const char*>(&bits), static_cast<std::size_t>(size_of(dtype)));
  }
  return from_bytes(bytes.data(), dtype, shape);
}

/// The same values, stored with the axes in any order.
Tensor in_any_layout(Dice& dice, const Tensor& x) {
  const Dims order = dice.order(x.dim());
  Dims back = order;
  for (std::size_t i = 0; i < order.size(); ++i) back[static_cast<std::size_t>(order[i])] = std::int64_t(i);
  return x.permute(order).contiguous().eval().permute(back);
}

/// A part of it, or all in another order. It never loses a dim.
Tensor any_view(Dice& dice, const Tensor& x, std::string& text) {
  const std::int64_t dim = dice.below(x.dim());
  const std::int64_t size = x.size(dim);
  const std::int64_t start = dice.below(dice.chance(60) ? std::min<std::int64_t>(size, 3) : size);
  const std::int64_t end = size - dice.below(dice.chance(50) ? 1 : size - start);
  const std::int64_t kind = dice.below(7);
  text += fmt::format(" view {} on dim {} with {}:{}", kind, dim, start, end);
  if (kind == 0) return x.slice(dim, -1);
  if (kind == 1) return x.slice(dim, start, end, 2);
  if (kind == 2) return x.flip({dim});
  if (kind <= 4) return x.permute(dice.order(x.dim()));
  return x.slice(dim, start, end);
}

Tensor any_fold(Dice& dice, const Tensor& x, std::int64_t dim, std::string& text) {
  Dims dims;
  for (std::int64_t other = 0; other < x.dim(); ++other) {
    if (other == dim || dice.chance(25)) dims.push_back(other);
  }
  const std::int64_t kind = dice.below(16);
  text += fmt::format(" fold {} over {}", kind, fmt::join(dims, " "));
  if (kind <= 3) return x.cumsum(dim);
  if (kind == 4) return x.cumprod(dim);
  if (kind == 5) return dice.chance(50) ? x.cummax(dim).values : x.logcumsumexp(dim);
  if (kind == 6) return linear_scan(x * 0.75, x, dim, {.reverse = dice.chance(30)});
  if (kind == 7) return x.softmax(dim);
  if (kind == 8) return x.prod(dim, {.keepdim = true});
  if (kind == 9) return dice.chance(50) ? x.amax(dims, {.keepdim = true}) : (-x).amin(dims, {.keepdim = true});
  if (kind == 10) return x.var(dims, {.correction = 0, .keepdim = true});
  const Tensor total = x.sum(dims, {.keepdim = true});
  return dice.chance(50) ? x - total : total;
}

Tensor any_function(Dice& dice, const Tensor& x, std::string& text) {
  const std::int64_t kind = dice.below(10);
  text += fmt::format(" function {}", kind);
  const auto results = std::to_array<Tensor>({x.sin(), x.cos() * x.sin(), x.exp(), x.abs().pow(1.7), x.erf(), x.tanh(),
                                              x.abs().log1p(), x.atan2(x + 1), x * x + x, x.remainder(0.3)});
  return results.at(static_cast<std::size_t>(kind));
}

/// With itself, so that either factor can have any layout. One row of it makes a product with a vector.
Tensor any_product(Dice& dice, const Tensor& x) {
  if (x.dim() < 2) return x * x.dot(x);
  const Tensor other = x.transpose(-1, -2);
  const std::int64_t rows = std::min<std::int64_t>(x.size(-2), dice.chance(60) ? 1 : 9);
  return dice.chance(50) ? x.narrow(-2, 0, rows).matmul(other) : x.matmul(other.narrow(-1, 0, rows));
}

Tensor any_step(Dice& dice, const Tensor& x, const Tensor& other, std::string& text) {
  // Short folds have few orders to choose from, and folds along one dim share a loop.
  const std::int64_t longest = std::ranges::max_element(x.shape()) - x.shape().begin();
  const std::int64_t dim = dice.chance(50) ? longest : dice.chance(30) ? x.dim() - 1 : dice.below(x.dim());
  const std::int64_t size = x.size(dim);
  const std::int64_t kind = dice.below(22);
  text += fmt::format(" step {} on dim {}", kind, dim);
  if (kind <= 7) return any_fold(dice, x, dim, text);
  if (kind <= 10) return any_view(dice, x, text);
  if (kind == 11) return any_function(dice, x, text);
  if (kind == 12) return any_product(dice, x);
  if (kind == 13) return cat({x.narrow(dim, 0, 1 + dice.below(dice.chance(60) ? 1 : size)) * 3, x}, dim);
  if (kind == 14 && size > 1) return x.diff({.dim = dim});
  if (kind == 15 && dim > 0) return (x * 0.3).flatten(dim - 1, dim);
  if (kind == 16) return x.to(dice.pick(kFloats));
  if (kind == 17) {
    const Tensor copy = x.clone();
    copy.slice(dim, dice.below(size), {}, 1 + dice.below(3)) *= 1.1;
    return copy;
  }
  if (kind == 18) return x.index_select(dim, arange(size / 9 + 1, {.device = x.device()}) * 5 % size);
  if (kind == 19 && size > 20) return x.unfold(dim, 8 + dice.below(12), 1 + dice.below(3)).sum(-1);
  if (kind == 20 && size > 1) return x.narrow(dim, 1, size - 1) * 0.9 + x.narrow(dim, 0, size - 1);
  return other.shape() == x.shape() ? x * other + other : x + x.flip({dim});
}

class Program {
 public:
  Program(Dice& dice, Device device, std::int64_t most_elements) : seed_(dice.seed()), most_elements_(most_elements) {
    Shape shape;
    do {
      shape.resize(static_cast<std::size_t>(1 + dice.below(4)));
      for (std::int64_t& size : shape)
        size = dice.pick(std::array{2, 3, 5, 8, 9, 16, 21, 48, 70, 150, 700, 9001, 40000});
    } while (element_count(shape) > most_elements ||
             element_count(shape) < std::min<std::int64_t>(most_elements / 64, 8000));
    // The others have wider accumulators, which hide most changes of order.
    const DType dtype = dice.chance(60) ? DType::Float64 : dice.pick(kFloats);
    for (Tensor& input : inputs_) input = random_values(dice, shape, dtype).to(device);
  }

  [[nodiscard]] const std::array<Tensor, 2>& inputs() const { return inputs_; }
  [[nodiscard]] const std::string& text() const { return text_; }

  /// The inputs and then each step's result. `after_step` sees each as soon as it exists.
  Tensors build(Tensors tensors, const std::function<void(const Tensor&)>& after_step) {
    Dice dice(seed_);
    text_ = fmt::format("inputs {}{}", name_of(tensors[0].dtype()), to_string(tensors[0].shape()));
    for (std::int64_t steps = 2 + dice.below(6); steps > 0; --steps) {
      const bool has_shrunk = tensors.back().numel() < tensors[0].numel() / 8;
      const std::int64_t source =
          dice.chance(has_shrunk ? 30 : 90) ? std::ssize(tensors) - 1 : dice.below(std::ssize(tensors));
      const std::int64_t other = dice.below(std::ssize(tensors));
      std::string step = fmt::format("\n{}: of {} and {},", tensors.size(), source, other);
      Tensor result = any_step(dice, tensors[std::size_t(source)], tensors[std::size_t(other)], step);
      if (result.numel() > 2 * most_elements_) continue;
      text_ += fmt::format("{} gives {}", step, to_string(result.shape()));
      after_step(tensors.emplace_back(std::move(result)));
    }
    return tensors;
  }

 private:
  std::uint64_t seed_;
  std::int64_t most_elements_;
  std::array<Tensor, 2> inputs_;
  std::string text_;
};

std::string bytes_of(const Tensor& x) {
  std::string bytes(static_cast<std::size_t>(x.numel() * size_of(x.dtype())), 0);
  x.copy_to_host(bytes.data());
  return bytes;
}

/// Describes the first element whose bits differ.
std::string difference(const Tensor& got, const Tensor& wanted) {
  const std::string ours = bytes_of(got);
  const std::string theirs = bytes_of(wanted);
  if (ours == theirs) return {};
  const auto at =
      std::size_t(std::ranges::mismatch(ours, theirs).in1 - ours.begin()) / std::size_t(size_of(got.dtype()));
  return fmt::format("element {} is {}, and not {}", at, got.to_vector<double>()[at], wanted.to_vector<double>()[at]);
}

/// Builds the program anew, with some steps evaluated, and reads a view of one tensor and then of any.
std::string read_lazily(Program& program, const Tensors& wanted, std::size_t which, Dice& dice) {
  const std::int64_t eagerness = dice.pick(std::array{0, 0, 30});
  Tensors inputs;
  for (const Tensor& input : program.inputs()) inputs.push_back(dice.chance(50) ? in_any_layout(dice, input) : input);
  const Tensors tensors = program.build(inputs, [&](const Tensor& x) {
    if (dice.chance(eagerness)) x.eval();
  });
  if (dice.chance(15)) eval({tensors[which], dice.pick(tensors)});
  for (const std::size_t read : {which, static_cast<std::size_t>(dice.below(std::ssize(tensors)))}) {
    std::string text;
    const auto view_of = [&text, seed = dice.seed()](const Tensor& x) {
      Dice same(seed);
      return same.chance(30) ? x : any_view(same, x, text = "");
    };
    const std::string fault = difference(view_of(tensors[read]), view_of(wanted[read]));
    if (!fault.empty()) return fmt::format("tensor {}{}: {}", read, text, fault);
  }
  return {};
}

std::string read_from_plan(Program& program, const Tensor& wanted) {
  const Tensor& x = program.inputs()[0];
  const Function last = [&](const Tensors& inputs) { return Tensors{program.build(inputs, [](auto&) {}).back()}; };
  const Plan plan(last, {{x.dtype(), x.shape()}, {x.dtype(), x.shape()}});
  const std::array inputs{bytes_of(x), bytes_of(program.inputs()[1])};
  std::string output = bytes_of(wanted);
  std::ranges::fill(output, 'x');
  std::vector<std::byte> workspace(plan.workspace_bytes());
  plan.run({{inputs[0].data(), x.dtype(), x.shape()}, {inputs[1].data(), x.dtype(), x.shape()}},
           {{output.data(), wanted.dtype(), wanted.shape()}}, {workspace.data(), workspace.size()});
  const std::string fault = difference(from_bytes(output.data(), wanted.dtype(), wanted.shape()), wanted);
  return fault.empty() ? fault : "a plan: " + fault;
}

}  // namespace

std::string second_value(std::uint64_t seed, Device device, std::int64_t most_elements) {
  Dice dice(seed);
  Program program(dice, device, most_elements);
  const Tensors wanted = program.build({program.inputs()[0], program.inputs()[1]}, [](const Tensor& x) { x.eval(); });
  std::string fault = device == Device::cpu() ? read_from_plan(program, wanted.back()) : "";
  for (std::size_t which = program.inputs().size(); which < wanted.size() && fault.empty(); ++which) {
    fault = read_lazily(program, wanted, which, dice);
  }
  return fault.empty() ? fault : fault + "\n" + program.text();
}

}  // namespace weft::testing
