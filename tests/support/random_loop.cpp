#include "support/random_loop.h"

#include <engine/indexed_graph.h>
#include <engine/rolling.h>
#include <fmt/format.h>
#include <frontend/tensor_access.h>
#include <runtime/compile.h>
#include <runtime/variable.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>

namespace weft::testing {
namespace {

using Tensors = std::vector<Tensor>;
using Bytes = std::vector<std::vector<std::byte>>;

/// Where the values of a state are kept.
enum class Form : std::uint8_t { Names, InPlace, List, Assigned, Grown, Count };
enum class Source : std::uint8_t { Input, Computed, Planes, Count };
enum class Ends : std::uint8_t { Alike, FirstDiffers, LastDiffers, Count };
enum class Sequel : std::uint8_t { None, SameOrder, Opposite, Count };
enum class Mode : std::uint8_t { Lazy, EachStep, Scan };

/// Every value of a loop has one dtype and shape.
struct Operands {
  Tensor a;
  Tensor b;
  Tensor weight;
  /// Changes with the step.
  Operand number;
};

struct Formula {
  const char* name;
  std::function<Tensor(const Operands&)> apply;
  bool needs_floats = false;
  bool needs_axis = false;
};

Tensor with_inside(const Tensor& base, const Tensor& inside) {
  Tensor result = base.clone();
  result["..., 1:-1"] = inside;
  return result;
}

const std::vector<Formula>& formulas() {
  using X = const Operands&;
  static const std::vector<Formula> all{
      {"add", [](X x) { return x.a + x.b; }},
      {"sub", [](X x) { return x.a * 3 - x.b; }},
      {"mul", [](X x) { return x.a * x.b; }},
      {"maximum", [](X x) { return maximum(x.a, -x.b); }},
      {"where", [](X x) { return where(x.a > x.b, x.a - 1, x.b); }},
      {"number", [](X x) { return x.a + x.b * x.number; }},
      {"damp", [](X x) { return 0.5 * x.a + 0.25 * x.b; }, true},
      {"tanh", [](X x) { return tanh(x.a + x.b); }, true},
      {"divide", [](X x) { return x.a / (x.b.abs() + 1); }, true},
      {"sigmoid", [](X x) { return sigmoid(x.a) * x.b; }, true},
      {"weight", [](X x) { return x.a * (x.weight[0] + 1) + x.b; }, false, true},
      {"sum", [](X x) { return x.a - x.b.sum({.dim = -1, .keepdim = true}).to(x.a.dtype()); }, false, true},
      {"amax", [](X x) { return minimum(x.a, x.b.amax({.dim = 0, .keepdim = true})); }, false, true},
      {"softmax", [](X x) { return x.a.softmax(-1) + x.b; }, true, true},
      {"cumsum", [](X x) { return x.a.cumsum(-1).to(x.a.dtype()) - x.b; }, false, true},
      {"roll", [](X x) { return x.a.roll({1}, {-1}) + x.b; }, false, true},
      {"flip", [](X x) { return x.a.flip({-1}) - x.b; }, false, true},
      {"stencil", [](X x) { return with_inside(x.a, x.a["..., 2:"] - x.b["..., :-2"]); }, false, true},
      {"matmul", [](X x) { return tanh(x.a.matmul(x.weight)) + x.b; }, true, true},
      {"gather", [](X x) { return x.a.gather(-1, (x.b > 0).to(DType::Int64) * 2) + x.b; }, false, true},
      {"sort", [](X x) { return x.a.sort().values + x.b; }, false, true},
  };
  return all;
}

class RandomLoop {
 public:
  RandomLoop(std::uint64_t seed, Device device) : random_(seed), device_(device) {
    using enum DType;
    dtype_ = pick(std::array{Float32, Float32, Float32, Float64, Float16, BFloat16, Int32, Int64, Int8});
    shape_ =
        pick(std::array<Shape, 7>{Shape{}, Shape{5}, Shape{37}, Shape{3, 4}, Shape{2, 19}, Shape{21, 3}, Shape{70, 9}});
    steps_ = 24 + below(20);
    stride_ = 1 + below(4) / 3;
    time_ = below(2) == 0 ? 0 : std::ssize(shape_);
    is_reversed_ = below(3) == 0;
    source_ = one_of<Source>();
    ends_ = one_of<Ends>();
    sequel_ = one_of<Sequel>();
    const bool is_elementwise = shape_.empty() || below(2) == 0;

    std::int64_t values = kSequences;
    states_.resize(static_cast<std::size_t>(1 + below(3)));
    for (State& state : states_) {
      state.form = one_of<Form>();
      const std::int64_t lags = state.form == Form::InPlace || below(2) == 0 ? 1 : 1 + below(3);
      const bool starts_at_zero = below(3) == 0;
      for (std::int64_t lag = 0; lag < lags; ++lag) {
        state.firsts.push_back(starts_at_zero ? zeros(shape_, {.dtype = dtype_, .device = device_}) : data(shape_));
      }
      values += lags;
    }
    // Each op reads the one before, and the last ones give the next states. No step's value goes unread.
    const auto add_op = [&](std::int64_t operand) {
      const Formula* formula = nullptr;
      while (formula == nullptr || (formula->needs_floats && !is_floating(dtype_)) ||
             (formula->needs_axis && is_elementwise)) {
        formula = &pick(formulas());
      }
      ops_.push_back({formula, operand, ops_.empty() ? 0 : values - 1});
      ++values;
    };
    std::vector<std::int64_t> oldest{kSequences - 1};
    for (const State& state : states_) {
      if (state.firsts.size() > 1) add_op(oldest.back() + 1);
      oldest.push_back(oldest.back() + std::ssize(state.firsts));
    }
    for (std::int64_t more = below(4); more > 0; --more) add_op(below(values));
    std::for_each(oldest.begin() + 1, oldest.end(), add_op);
    Shape whole = shape_;
    whole.insert(whole.begin() + time_, steps_ * stride_);
    whole.insert(whole.begin(), kSequences);
    planes_ = data(whole);
    for (const Tensor& plane : planes_.unbind(0)) inputs_.push_back(plane.clone().eval());
    if (!shape_.empty()) weight_ = data({shape_.back(), shape_.back()});
  }

  [[nodiscard]] bool has_scan() const { return ends_ == Ends::Alike && sequel_ == Sequel::None; }

  /// For each state its values, stacked, or its last one. Then the stacked values of the sequel.
  [[nodiscard]] Tensors run(Mode mode) const {
    Tensors sequences;
    for (std::int64_t i = 0; i < kSequences; ++i) {
      const Tensor& input = inputs_[static_cast<std::size_t>(i)];
      sequences.push_back(source_ == Source::Planes  ? planes_[i]
                          : source_ == Source::Input ? input
                                                     : input * input - input);
    }
    if (mode == Mode::Scan) return scanned(sequences);

    std::vector<History> histories;
    histories.reserve(states_.size());
    for (const State& state : states_) histories.emplace_back(*this, state);
    std::vector<Tensors> kept;
    for (std::int64_t step = 0; step < steps_; ++step) {
      Tensors values;
      for (const Tensor& sequence : sequences) values.push_back(sequence.select(time_, place_of(step) * stride_));
      for (const History& history : histories) history.add_recent(values, step);
      if ((ends_ == Ends::FirstDiffers && step == 0) || (ends_ == Ends::LastDiffers && step == steps_ - 1)) {
        values[0] = values[0].abs();
      }
      apply_ops(values, number_of(step));
      if (sequel_ != Sequel::None) kept.push_back({values.back().clone(), values.end()[-std::ssize(ops_)].clone()});
      for (std::size_t i = 0; i < histories.size(); ++i) histories[i].add(next_of(values, i), step);
      if (mode == Mode::EachStep) eval(values);
    }
    Tensors results;
    for (const History& history : histories) results.push_back(history.result());
    if (sequel_ == Sequel::None) return results;

    if (sequel_ == Sequel::Opposite) std::ranges::reverse(kept);
    Tensors totals{states_[0].firsts[0]};
    for (const Tensors& values : kept) {
      totals.push_back(maximum(totals.back(), values[0]) - values[1]);
      if (mode == Mode::EachStep) totals.back().eval();
    }
    results.push_back(stack(totals, time_));
    return results;
  }

  [[nodiscard]] std::int64_t least_rolled_steps() const { return (steps_ - 8) * (sequel_ == Sequel::None ? 1 : 2); }

  [[nodiscard]] std::string text() const {
    std::string text = fmt::format(
        "{} steps of {} {}, stride {}, time {}, reversed {}, source {}, ends {}, sequel {}\n", steps_, name_of(dtype_),
        to_string(shape_), stride_, time_, is_reversed_, int(source_), int(ends_), int(sequel_));
    for (const State& state : states_)
      text += fmt::format("state: form {}, {} lags\n", int(state.form), state.firsts.size());
    for (const auto& [formula, a, b] : ops_) text += fmt::format("{} {} {}\n", formula->name, a, b);
    return text;
  }

 private:
  static constexpr std::int64_t kSequences = 2;

  struct State {
    Form form = Form::Names;
    /// The latest first.
    Tensors firsts;
  };
  /// Operands count the slices, then the states at each lag, and then the ops.
  struct Op {
    const Formula* formula;
    std::int64_t a;
    std::int64_t b;
  };

  /// The values of a state so far. Tensors of them run as the sequences do, and have the first values at their start.
  class History {
   public:
    History(const RandomLoop& loop, const State& state)
        : loop_(loop),
          form_(state.form),
          lags_(std::ssize(state.firsts)),
          list_(state.firsts.rbegin(), state.firsts.rend()) {
      if (form_ == Form::InPlace) list_[0] = list_[0].clone();
      if (form_ == Form::Grown) whole_ = loop.stacked(list_);
      if (form_ != Form::Assigned) return;
      Shape shape = loop.shape_;
      shape.insert(shape.begin() + loop.time_, lags_ + loop.steps_);
      whole_ = zeros(shape, {.dtype = loop.dtype_, .device = loop.device_});
      for (std::int64_t i = 0; i < lags_; ++i) row(i).copy_(list_[static_cast<std::size_t>(i)]);
    }

    void add_recent(Tensors& values, std::int64_t step) const {
      for (std::int64_t lag = 1; lag <= lags_; ++lag) {
        values.push_back((whole_.defined() ? row(lags_ + step - lag) : list_.end()[-lag]).clone());
      }
    }

    void add(const Tensor& value, std::int64_t step) {
      if (form_ == Form::InPlace) {
        list_[0].copy_(value);
      } else if (form_ == Form::Assigned) {
        row(lags_ + step).copy_(value);
      } else if (form_ == Form::Grown) {
        const Tensor more = value.unsqueeze(loop_.time_);
        whole_ = cat(loop_.is_reversed_ ? Tensors{more, whole_} : Tensors{whole_, more}, loop_.time_);
      } else {
        list_.push_back(value);
      }
    }

    [[nodiscard]] Tensor result() const {
      if (form_ == Form::List) return loop_.stacked({list_.begin() + lags_, list_.end()});
      return whole_.defined() ? whole_.narrow(loop_.time_, loop_.is_reversed_ ? 0 : lags_, loop_.steps_) : list_.back();
    }

   private:
    [[nodiscard]] Tensor row(std::int64_t i) const {
      return whole_.select(loop_.time_, loop_.is_reversed_ ? -1 - i : i);
    }

    const RandomLoop& loop_;
    Form form_;
    std::int64_t lags_;
    Tensors list_;
    Tensor whole_;
  };

  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(count));
  }
  template <class Items>
  const Items::value_type& pick(const Items& items) {
    return items[static_cast<std::size_t>(below(std::ssize(items)))];
  }
  template <class Choice>
  Choice one_of() {
    return static_cast<Choice>(below(static_cast<std::int64_t>(Choice::Count)));
  }

  Tensor data(const Shape& shape) {
    std::vector<double> values(static_cast<std::size_t>(element_count(shape)));
    for (double& value : values) {
      value = static_cast<double>(below(2001) - 1000) / (is_floating(dtype_) ? 999 : 100);
      if (is_floating(dtype_) && below(8000) == 0) value = pick(std::array<double, 4>{NAN, -NAN, INFINITY, -0.0});
    }
    return tensor(values, shape, {.dtype = DType::Float64}).to(dtype_).to(device_).eval();
  }

  [[nodiscard]] std::int64_t place_of(std::int64_t step) const { return is_reversed_ ? steps_ - 1 - step : step; }
  /// They repeat, and some are zero.
  [[nodiscard]] static std::int64_t number_of(std::int64_t step) { return step * step % 5 - 1; }

  [[nodiscard]] Tensor stacked(Tensors values) const {
    if (is_reversed_) std::ranges::reverse(values);
    return stack(values, time_);
  }

  void apply_ops(Tensors& values, const Operand& number) const {
    for (const auto& [formula, a, b] : ops_) {
      values.push_back(formula->apply({values.begin()[a], values.begin()[b], weight_, number}));
    }
  }
  [[nodiscard]] Tensor next_of(const Tensors& values, std::size_t state) const {
    return values[values.size() - states_.size() + state];
  }

  [[nodiscard]] Tensors scanned(Tensors sequences) const {
    for (Tensor& sequence : sequences) sequence = sequence.slice(time_, 0, steps_ * stride_, stride_);
    std::vector<std::int64_t> numbers(static_cast<std::size_t>(steps_));
    for (std::int64_t step = 0; step < steps_; ++step)
      numbers[static_cast<std::size_t>(place_of(step))] = number_of(step);
    Shape column(shape_.size() + 1, 1);
    column[static_cast<std::size_t>(time_)] = steps_;
    sequences.push_back(tensor(numbers).to(dtype_).to(device_).reshape(column));
    Tensors firsts;
    for (const State& state : states_) firsts.insert(firsts.end(), state.firsts.begin(), state.firsts.end());

    const auto step = [&](const Tensors& recent, const Tensors& slices) {
      Tensors values(slices.begin(), slices.end() - 1);
      values.insert(values.end(), recent.begin(), recent.end());
      apply_ops(values, slices.back());
      std::pair<Tensors, Tensors> next_and_outputs;
      auto& [next, outputs] = next_and_outputs;
      for (std::size_t i = 0; i < states_.size(); ++i) {
        const auto own = recent.begin() + std::ssize(next);
        next.push_back(outputs.emplace_back(next_of(values, i)));
        next.insert(next.end(), own, own + std::ssize(states_[i].firsts) - 1);
      }
      return next_and_outputs;
    };
    auto [last, results] = scan(step, firsts, sequences, {.dim = time_, .reverse = is_reversed_});
    for (std::size_t i = 0, latest = 0; i < states_.size(); latest += states_[i++].firsts.size()) {
      if (states_[i].form == Form::Names || states_[i].form == Form::InPlace) results[i] = last[latest];
    }
    return results;
  }

  std::mt19937_64 random_;
  Device device_;
  DType dtype_;
  Shape shape_;
  std::int64_t steps_;
  std::int64_t stride_;
  std::int64_t time_;
  bool is_reversed_;
  Source source_;
  Ends ends_;
  Sequel sequel_;
  std::vector<State> states_;
  std::vector<Op> ops_;
  Tensor planes_;
  Tensors inputs_;
  Tensor weight_;
};

Bytes room_for(const Tensors& results) {
  Bytes bytes;
  bytes.reserve(results.size());
  for (const Tensor& result : results) bytes.emplace_back(result.numel() * size_of(result.dtype()));
  return bytes;
}

Bytes bytes_of(const Tensors& results) {
  eval(results);
  Bytes bytes = room_for(results);
  for (std::size_t i = 0; i < results.size(); ++i) results[i].copy_to_host(bytes[i].data());
  return bytes;
}

Bytes run_on_reference(const engine::Graph& graph, const runtime::Arguments& arguments, Bytes bytes) {
  std::vector<const void*> inputs(arguments.inputs.size());
  std::vector<void*> outputs(bytes.size());
  std::ranges::transform(arguments.inputs, inputs.begin(), &runtime::Storage::address);
  std::ranges::transform(bytes, outputs.begin(), [](std::vector<std::byte>& output) { return output.data(); });
  const auto executable = runtime::compile(graph, {}, Device::reference());
  const std::shared_ptr<void> workspace = runtime::allocate_host(executable->workspace_bytes() + 1);
  executable->run({inputs, outputs, workspace.get(), nullptr, arguments.scalars});
  return bytes;
}

}  // namespace

runtime::Capture capture_of(const std::vector<Tensor>& results) {
  std::vector<engine::Output> roots;
  roots.reserve(results.size());
  for (const Tensor& result : results) roots.push_back({frontend::node_of(result)});
  return runtime::capture(roots);
}

std::vector<engine::NodePtr> loops_of(const engine::Graph& graph) {
  std::vector<engine::NodePtr> loops = engine::IndexedGraph(graph).nodes();
  std::erase_if(loops, [](const engine::NodePtr& node) { return node->as<engine::Loop>() == nullptr; });
  return loops;
}

std::string rolled_disagreement(std::uint64_t seed, Device device) {
  const RandomLoop loop(seed, device);
  const Bytes expected = bytes_of(loop.run(Mode::EachStep));
  const runtime::KeepPending whole;
  const Tensors lazy = loop.run(Mode::Lazy);
  const runtime::Capture captured = capture_of(lazy);
  engine::RollingReport report;
  const engine::Graph rolled = engine::roll_loops(captured.graph, &report);
  std::int64_t steps = 0;
  for (const engine::NodePtr& node : loops_of(rolled)) steps += node->as<engine::Loop>()->steps;
  const auto failure = [&](std::string_view what) {
    return fmt::format("{}\n{}{}", what, loop.text(), fmt::join(report.notes, "\n"));
  };
  engine::verify(engine::IndexedGraph(rolled));
  const bool is_reference = device == Device::reference();
  if ((is_reference ? run_on_reference(rolled, captured.arguments, room_for(lazy)) : bytes_of(lazy)) != expected) {
    return failure("the rolled loop gives other bits");
  }
  if (steps < loop.least_rolled_steps()) return failure("too few steps are rolled");
  if (loop.has_scan() && bytes_of(loop.run(Mode::Scan)) != expected) return failure("the scan gives other bits");
  return {};
}

}  // namespace weft::testing
