#include "support/random_program.h"

#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

namespace weft::testing {
namespace {

constexpr std::int64_t kMostElements = 400'000;
constexpr double kLargestValue = 2048;      // Sums of such values are exact in every accumulator.
constexpr double kLargestSmoothValue = 32;  // Larger ones make functions too steep for finite differences.
constexpr std::string_view kRounded = "rounded";

using Choices = std::initializer_list<const char*>;

// Calls as `OP ARGUMENTS | KEYWORDS`. In them X is a tensor, Y one of its shape, I indices for its dim D, M a mask of
// its shape, W a window on it, P a tensor of that window's shape, Q a positive one of its own shape, K a small number,
// T a dtype.
const Choices kFusionCalls = {
    R"(getitem X, "W")",
    R"(getitem X, "W")",
    R"(setitem X, "W", P)",
    R"(setitem X, "W", P)",
    R"(setitem X, "W", K)",
    "add_ X, Y",
    "cat [X, Y], D",
    "cat [Y, X, X], D",
    "stack [X, Y], D",
    R"(diff X | "n": K, "dim": D)",
    R"(diff X | "dim": D, "prepend": Y)",
    "cumsum X, D",
    "cumsum X, D",
    "mul X, Y",
    "sub X, Y",
    R"(pad X, [K, 1] | "value": 1)",
    "flip X, [D]",
    "roll X, K, D",
    "transpose X, D, -1",
    "flatten X, D",
    "sum X, D, true",
    "where M, X, Y",
};

const Choices kOtherCalls = {
    "zeros_like X",
    "full_like X, K",
    "to X, T",
    "to X, T",
    "unsqueeze X, D",
    "select X, D, -1",
    "unfold X, D, 2, K",
    "reshape X, [-1]",
    "view_as_real X",
    "repeat_interleave X, 2, D",
    "tril X, K",
    R"(pad X, [1, K], "replicate")",
    "copy_ X, Y",
    "neg X",
    "diagonal X, K, D, -1",
    "fill_diagonal_ X, K",
    "movedim X, D, 0",
    "fmod X, -3",
    "copysign X, Y",
    "hardtanh X",
    "abs X",
    "detach X",
    "sign X",
    "square X",
    "floor_divide X, 3",
    "remainder X, -3",
    "minimum X, Y",
    "clamp X, -2, K",
    "relu X",
    "masked_fill X, M, K",
    "lt X, Y",
    "eq X, K",
    "logical_and X, Y",
    "bitwise_xor X, Y",
    "bitwise_left_shift X, K",
    "cummax X, D",
    "cummin X, D",
    "linear_scan M, X, D",
    R"(linear_scan M, X, D | "reverse": true)",
    "amax X, D",
    "min X, D",
    "argmax X, D",
    "any X, D",
    "gather X, D, I",
    "scatter X, D, I, Y",
    "scatter_add X, D, I, Y",
    R"(getitem X, "M")",
    R"(setitem X, "M", K)",
    R"(getitem X, "..., [0, -1, 0]")",
    "nonzero X",
    R"(scatter_reduce X, D, I, Y, "amax")",
    R"(scatter_reduce X, D, I, Y, "sum" | "include_self": false)",
    "masked_scatter X, M, Y",
    "take_along_dim X, I, D",
    "count_nonzero X, D",
    "median X, D",
    "unique_consecutive X",
    R"(einsum "...i,...i->...", X, Y)",
    "sort X, D",
    "topk X, 1, D",
    "linear X, Y",
    "max_pool1d X, 2, K, 1",
    "avg_pool2d X, 2, K, 0, true, true, 1",
    R"(interpolate X | "scale_factor": 2)",
    R"(l1_loss X, Y | "reduction": "none")",
    "detach X",
};

const Choices kRoundingCalls = {
    "exp X",
    "expm1 X",
    "log X",
    "log1p X",
    "sin X",
    "cos X",
    "tanh X",
    "erf X",
    "exp2 X",
    "log10 X",
    "asinh X",
    "elu X",
    "logaddexp X, Y",
    "atan2 X, Y",
    "sigmoid X",
    "gelu X",
    "sqrt X",
    "div X, Y",
    "pow X, 1.5",
    "mean X, D",
    "var X, D",
    "norm X, 2, D",
    "softmax X, D",
    "silu X",
    "softplus X",
    "logsumexp X, D",
    "logcumsumexp X, D",
    "log_softmax X, D",
    "cumprod M, D",
    "fft_fft X, null, D",
    R"(fft_irfft X, 6, D, "ortho")",
};

const Choices kDifferentiableCalls = {
    "unsqueeze X, D",
    "select X, D, -1",
    "unfold X, D, 2, K",
    "reshape X, [-1]",
    "repeat_interleave X, 2, D",
    "tril X, K",
    R"(pad X, [1, K], "replicate")",
    R"(pad X, [K, 1], "reflect")",
    "copy_ X, Y",
    "mul_ X, Y",
    "tanh_ X",
    "abs X",
    "square X",
    "minimum X, Y",
    "clamp X, -1, K",
    "relu X",
    "lerp X, Y, Y",
    "max_pool1d X, 2, K, 1",
    "avg_pool1d X, 3, K, 1, true",
    "adaptive_avg_pool1d X, K",
    "conv1d X, Y, null, K, 1",
    "group_norm X, 1",
    R"(smooth_l1_loss X, Y | "reduction": "none")",
    "scaled_dot_product_attention X, Y, Y",
    "masked_fill X, M, K",
    "div X, Q",
    "pow Q, X",
    "pow X, 3",
    "atan2 X, Q",
    "diagonal X, K, D, -1",
    "fill_diagonal_ X, K",
    "atan X",
    "lgamma Q",
    "logaddexp X, Y",
    "elu X",
    "mish X",
    "exp X",
    "sin X",
    "erf X",
    "sigmoid X",
    "softplus X",
    "gelu X",
    "silu X",
    "cumprod X, D",
    "cummax X, D",
    "logcumsumexp X, D",
    "linear_scan Y, X, D",
    R"(linear_scan X, Y, D | "reverse": true)",
    "prod X, D",
    "mean X, D",
    "var X, D",
    "amax X, D",
    "min X, D",
    "norm X, K, D",
    "cdist X, Y, K",
    "median X, D",
    "masked_scatter X, M, Y",
    R"(scatter_reduce X, D, I, Y, "prod")",
    R"(scatter_reduce X, D, I, Y, "mean" | "include_self": false)",
    R"(einsum "...i,...j->...ji", X, Y)",
    "logsumexp X, D",
    "softmax X, D",
    "log_softmax X, D",
    "gather X, D, I",
    "scatter_add X, D, I, Y",
    R"(getitem X, "M")",
    R"(setitem X, "M", K)",
    R"(getitem X, "..., [0, -1, 0]")",
    "sort X, D",
    "topk X, 1, D",
    "linear X, Y",
    "fft_irfft X, 5, D",
};

bool gives_pair(std::string_view op) {
  return std::ranges::count(Choices{"cummax", "cummin", "median", "min", "sort", "topk"}, op) > 0;
}

std::vector<double> elements_of(const Tensor& tensor) {
  return (is_complex(tensor.dtype()) ? Tensor(tensor.view_as_real()) : tensor).to_vector<double>();
}

class Generator {
 public:
  Generator(std::uint64_t seed, Repertoire repertoire) : random_(seed), repertoire_(repertoire) {}

  RandomProgram run() && {
    Shape shape(1 + index(3));
    for (std::int64_t& size : shape) size = std::array{1, 2, 3, 5, 8, 9, 17, 33}[index(8)];
    // Now and then large enough to be cut into tiles and cells.
    if (index(6) == 0 && !is_differentiable())
      shape[index(shape.size())] *= 1 + 40'000 / std::max<std::int64_t>(zeros(shape).numel(), 1);
    const DType dtype = is_differentiable() ? DType::Float64
                        : repertoire_ == Repertoire::Fusion
                            ? std::array{DType::Int32, DType::Int64, DType::Float32, DType::Float64}[index(4)]
                            : any_dtype();
    pool_ = {new_input(shape, dtype, -3, 3), new_input(shape, dtype, -3, 3)};
    values_ = evaluate();
    for (std::size_t steps = 3 + index(12); steps > 0; --steps) {
      const Choices& others = is_differentiable() ? kDifferentiableCalls : kOtherCalls;
      attempt(pick(repertoire_ == Repertoire::Fusion || index(3) == 0 ? kFusionCalls : others), false);
    }
    std::vector<std::string> outputs{pool_.back(), pool_[index(pool_.size())]};
    if (repertoire_ == Repertoire::Everything && attempt(pick(kRoundingCalls), true)) outputs.emplace_back(kRounded);
    program_.json = graph_text(outputs);
    return std::move(program_);
  }

 private:
  [[nodiscard]] bool is_differentiable() const { return repertoire_ == Repertoire::Differentiable; }
  std::size_t index(std::size_t count) { return random_() % count; }
  std::string pick(Choices choices) { return std::data(choices)[index(choices.size())]; }
  DType any_dtype() { return static_cast<DType>(index(12)); }

  std::string new_input(const Shape& shape, DType dtype, std::int64_t least, std::int64_t most) {
    std::vector<double> values(static_cast<std::size_t>(zeros(shape).numel()));
    for (double& value : values) {
      value = static_cast<double>(least + static_cast<std::int64_t>(index(static_cast<std::size_t>(most - least + 1))));
      // At a tie, a function such as minimum has no derivative.
      if (is_differentiable() && is_floating(dtype)) value = (value + std::ldexp(random_(), -64) - 0.5) / 2;
    }
    std::string name = fmt::format("in{}", program_.inputs.size());
    program_.inputs[name] = tensor(std::move(values), shape, {.device = Device::reference()}).to(dtype).eval();
    return name;
  }

  /// Mostly a window on an earlier tensor.
  std::string shaped(const Shape& shape, DType dtype) {
    const std::string& source = pool_[index(pool_.size())];
    const Shape& room = values_.at(source).shape();
    if (room.size() != shape.size() || !std::ranges::equal(room, shape, std::greater_equal{})) {
      return new_input(shape, dtype, -3, 3);
    }
    std::vector<std::string> slices;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      const auto start = static_cast<std::int64_t>(index(static_cast<std::size_t>(room[dim] - shape[dim] + 1)));
      slices.push_back(fmt::format("{}:{}", start, start + shape[dim]));
    }
    std::string name = fmt::format("t{}", nodes_.size());
    nodes_.push_back(fmt::format(R"({{"id": "{}", "op": "getitem", "args": ["%{}", "{}"]}})", name, source,
                                 fmt::join(slices, ", ")));
    return name;
  }

  std::string filled_in(std::string_view pattern, const std::string& subject) {
    const Tensor& x = values_.at(subject);
    const auto dim = static_cast<std::int64_t>(index(static_cast<std::size_t>(x.dim())));
    std::vector<std::string> slices(x.shape().size());
    for (std::string& slice : slices) {
      slice = pick({"", "", "1", "2", "-3"}) + ":";
      slice += pick({"", "", "-1", "-2", "7"});
      slice += pick({"", "", "", ":2", ":3"});
    }
    const std::string window = fmt::format("{}", fmt::join(slices, ", "));
    std::string text;
    for (const char letter : pattern) {
      const auto add_tensor = [&](const std::string& name) {
        text += text.ends_with('"') ? "%" + name : fmt::format(R"("%{}")", name);
      };
      switch (letter) {
        case 'X':
          add_tensor(subject);
          break;
        case 'Y':
          add_tensor(shaped(x.shape(), x.dtype()));
          break;
        case 'P':
          add_tensor(shaped(x[runtime_index(window)].shape(), x.dtype()));
          break;
        case 'Q':
          add_tensor(new_input(x.shape(), x.dtype(), 2, 4));
          break;
        case 'I':
          add_tensor(new_input(x.shape(), DType::Int64, 0, x.size(dim) - 1));
          break;
        case 'M':
          add_tensor(new_input(x.shape(), DType::Bool, 0, 1));
          break;
        case 'W':
          text += window;
          break;
        case 'D':
          text += std::to_string(dim);
          break;
        case 'K':
          text += std::to_string(1 + index(3));
          break;
        case 'T':
          text += fmt::format(R"("{}")", name_of(any_dtype()));
          break;
        default:
          text += letter;
      }
    }
    return text;
  }

  /// Adds the call, unless Weft refuses it or its result is unfit to go on with.
  bool attempt(const std::string& call, bool rounds) {
    const std::string subject = index(4) > 0 ? pool_[pool_.size() - 1 - index(2)] : pool_[index(pool_.size())];
    const auto before = std::tuple(nodes_, pool_, program_.inputs);
    const std::string op = call.substr(0, call.find(' '));
    const std::string rest = filled_in(call.substr(op.size() + 1), subject);
    const std::string name = rounds ? std::string(kRounded) : fmt::format("t{}", nodes_.size());
    std::string id = fmt::format(R"("id": "{}", )", name);
    if (gives_pair(op)) {
      const bool takes_values = is_differentiable() || index(2) == 0;
      id = fmt::format(fmt::runtime(takes_values ? R"("id": ["{}", "_"], )" : R"("id": ["_", "{}"], )"), name);
    }
    if (op == "setitem") id.clear();
    const std::size_t bar = rest.find('|');
    nodes_.push_back(fmt::format(R"({{{}"op": "{}", "args": [{}], "kwargs": {{{}}}}})", id, op, rest.substr(0, bar),
                                 bar == std::string::npos ? "" : rest.substr(bar + 1)));
    pool_.push_back(op == "setitem" ? subject : name);
    if (!is_acceptable(rounds)) {
      std::tie(nodes_, pool_, program_.inputs) = before;
      return false;
    }
    program_.ops.insert(op);
    program_.dtypes.insert(values_.at(pool_.back()).dtype());
    return true;
  }

  bool is_acceptable(bool rounds) {
    try {
      NamedTensors values = evaluate();
      const Tensor& result = values.at(pool_.back());
      if (result.dim() == 0 || result.dim() > 5 || result.numel() == 0 || result.numel() > kMostElements) return false;
      const double largest = is_differentiable() ? kLargestSmoothValue : kLargestValue;
      if (!rounds && !std::ranges::all_of(elements_of(result), [&](double v) { return std::abs(v) <= largest; })) {
        return false;
      }
      values_ = std::move(values);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  [[nodiscard]] NamedTensors evaluate() const {
    return GraphFile::parse(graph_text(pool_)).build(program_.inputs, Device::reference());
  }

  [[nodiscard]] std::string graph_text(const std::vector<std::string>& results) const {
    std::vector<std::string> inputs;
    for (const auto& [name, value] : program_.inputs) {
      inputs.push_back(fmt::format(R"("{}": {{"dtype": "{}", "shape": [{}]}})", name, name_of(value.dtype()),
                                   fmt::join(value.shape(), ", ")));
    }
    std::set<std::string> outputs;
    for (const std::string& name : results) outputs.insert(fmt::format(R"("{0}": "%{0}")", name));
    return fmt::format("{{\"weft\": 1,\n\"inputs\": {{\n{}}},\n\"nodes\": [\n{}],\n\"outputs\": {{{}}}}}\n",
                       fmt::join(inputs, ",\n"), fmt::join(nodes_, ",\n"), fmt::join(outputs, ", "));
  }

  std::mt19937_64 random_;
  Repertoire repertoire_;
  RandomProgram program_;
  std::vector<std::string> nodes_;
  std::vector<std::string> pool_;
  NamedTensors values_;
};

/// As a share of the element's magnitude, which counts as at least 1 if another's is.
double precision_of(DType dtype) {
  if (dtype == DType::Float64 || dtype == DType::Complex128) return 1e-12;
  return dtype == DType::BFloat16 ? 1.6e-2 : dtype == DType::Float16 ? 2e-3 : 2e-6;
}

std::string first_difference(const Tensor& got, const Tensor& want, bool is_rounded) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) return "the dtype or the shape differs";
  const std::vector<double> ours = elements_of(got);
  const std::vector<double> theirs = elements_of(want);
  double largest = 0;
  for (const double value : theirs) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double share = is_rounded && want.dtype() > DType::Int64 ? precision_of(want.dtype()) : 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double bound = std::isfinite(theirs[i]) ? share * std::max(std::abs(theirs[i]), std::min(largest, 1.0)) : 0;
    if (ours[i] == theirs[i] || std::abs(ours[i] - theirs[i]) <= bound ||
        (std::isnan(ours[i]) && std::isnan(theirs[i])))
      continue;
    return fmt::format("element {} is {}, but should be {}", i, ours[i], theirs[i]);
  }
  return "";
}

std::string saved_for_reproduction(const RandomProgram& program, Device device) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("weft-program-{:x}", std::hash<std::string>{}(program.json));
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "graph.json") << program.json;
  std::string command = fmt::format("weft run {}/graph.json --device {}", folder.string(), device.name());
  for (const auto& [name, value] : program.inputs) {
    const bool fits_npy = value.dtype() != DType::BFloat16;
    const std::string path = (folder / (name + (fits_npy ? ".npy" : ".safetensors"))).string();
    fits_npy ? save_npy(path, value) : save_safetensors(path, {{name, value}});
    command += fmt::format(" -i {}{}", fits_npy ? name + "=" : "", path);
  }
  return program.json + command;
}

}  // namespace

RandomProgram random_program(std::uint64_t seed, Repertoire repertoire) { return Generator(seed, repertoire).run(); }

std::string disagreement(const RandomProgram& program, Device device) {
  const GraphFile graph = GraphFile::parse(program.json);
  NamedTensors inputs;
  for (const auto& [name, value] : program.inputs) inputs[name] = value.to(device);
  std::string fault;
  try {
    const NamedTensors results = graph.run(inputs, device);
    for (const auto& [name, expected] : graph.run(program.inputs, Device::reference())) {
      const std::string difference = first_difference(results.at(name), expected, name == kRounded);
      if (!difference.empty()) fault = fmt::format("in output {}, {}", name, difference);
    }
  } catch (const std::exception& error) {
    fault = error.what();
  }
  return fault.empty() ? fault : fault + "\n" + saved_for_reproduction(program, device);
}

}  // namespace weft::testing
