#include "program/rolling/symbolic_calls.h"

#include <engine/check.h>
#include <frontend/python_ops.h>
#include <weft/functions.h>

#include <algorithm>
#include <cmath>

#include "program/numbers.h"
#include "program/rolling/long_lists.h"
#include "program/rolling/varying.h"
#include "tensor/checks.h"
#include "tensor/dtypes.h"
#include "tensor/index_program.h"

namespace weft::frontend {
namespace {

bool is_tensor(const Value& value) { return std::holds_alternative<Tensor>(value); }
bool is_varying(const Value& value) { return symbol_in<Varying>(value) != nullptr; }

/// For an op that knows nothing of symbols.
Value plain(Value value) {
  if (const auto* list = symbol_in<LongList>(value)) return plain(plain_list(*list));
  if (const auto* sliding = symbol_in<Sliding>(value)) sliding->windows.back().miss({});
  if (auto* items = std::get_if<List>(&value)) {
    for (Value& item : *items) item = plain(std::move(item));
  }
  if (is_varying(value)) fail("it takes no number that changes with the round");
  return value;
}

void check_fits(const Value& number, DType dtype, const Round& round) {
  const auto [low, high] = bounds_of(number, round);
  if (!std::isfinite(low)) fail("a number that changes with the round may not fit {}", name_of(dtype));
  for (const double bound : {low, high}) fitting("a number that changes with the round", bound, dtype);
}

/// As a tensor of `dtype`, for ops that refuse a number that does not fit.
Tensor fitted(const Value& number, DType dtype, Round& round) {
  check_fits(number, dtype, round);
  return tensor_of_number(number, round).to(dtype);
}

class SymbolicCall {
 public:
  SymbolicCall(std::string op, List arguments, Keywords keywords, Round* round, Device device)
      : op_(std::move(op)), x_(std::move(arguments)), keywords_(std::move(keywords)), round_(round), device_(device) {}

  Value run() && {
    if (op_ == "py.value" && x_.size() == 1 && keywords_.empty()) return x_[0];
    if (op_ == "py.update") spell_update();
    if (std::optional<Value> result = on_list()) return std::move(*result);
    if (round_ != nullptr) {
      for (const auto rule : {&SymbolicCall::on_growing, &SymbolicCall::on_sizes, &SymbolicCall::on_part,
                              &SymbolicCall::on_numbers, &SymbolicCall::on_fill, &SymbolicCall::on_operands}) {
        if (std::optional<Value> result = (this->*rule)()) return std::move(*result);
      }
    }
    return call();
  }

 private:
  Value call() {
    for (Value& argument : x_) argument = plain(std::move(argument));
    for (auto& [key, argument] : keywords_) argument = plain(std::move(argument));
    return call_program_op(op_, x_, keywords_, device_);
  }

  /// The arguments in this order, with None for those left out. Empty if there are others.
  [[nodiscard]] List bound(std::initializer_list<std::string_view> names) const {
    if (x_.size() > names.size()) return {};
    List values = x_;
    values.resize(names.size());
    for (const auto& [key, value] : keywords_) {
      const auto position = static_cast<std::size_t>(std::ranges::find(names, key) - names.begin());
      if (position == names.size() || position < x_.size()) return {};
      values[position] = value;
    }
    return values;
  }

  [[nodiscard]] Value or_default(const Value& value, std::size_t position, std::string_view key) const {
    const bool is_given = position < x_.size() || std::ranges::count(keywords_, key, &Keywords::value_type::first) > 0;
    return is_given ? value : std::int64_t{0};
  }

  void spell_update() {
    const auto* name = x_.size() == 3 && keywords_.empty() ? std::get_if<std::string>(&x_[1]) : nullptr;
    if (name == nullptr || (*name != "div" && !is_operator(*name))) return;
    const bool writes = is_tensor(x_[0]) || symbol_in<Sliding>(x_[0]) != nullptr;
    op_ = writes ? *name + "_" : *name == "div" ? "py.truediv" : *name;
    x_.erase(x_.begin() + 1);
  }

  std::optional<Value> on_list() {
    if (op_ == "add" && x_.size() == 2 && keywords_.empty() && is_list(x_[0]) && is_list(x_[1])) {
      for (Value& list : x_) {
        if (symbol_in(list) == nullptr) list = plain(std::move(list));
      }
      return joined_lists(x_[0], x_[1]);
    }
    const auto* list = x_.empty() ? nullptr : symbol_in<LongList>(x_[0]);
    if (list == nullptr) return std::nullopt;
    if (op_ == "py.len" && !bound({""}).empty()) return value_of_linear(list->size());
    const List x = bound({"", "dim"});
    if ((op_ != "stack" && op_ != "cat") || x.empty()) return std::nullopt;
    return join_items(op_, *list, or_default(x[1], 1, "dim"), device_);
  }

  std::optional<Value> on_growing() {
    auto* parts = op_ == "cat" && !x_.empty() ? std::get_if<List>(x_.data()) : nullptr;
    const List x = bound({"", "dim"});
    if (parts == nullptr || parts->empty() || x.empty()) return std::nullopt;
    const bool is_at_front = symbol_in(parts->front()) == nullptr;
    Value& old = is_at_front ? parts->back() : parts->front();
    const auto* sliding = symbol_in<Sliding>(old);
    if (sliding == nullptr || !sliding->growth_axis || sliding->grows_at_front != is_at_front) return std::nullopt;
    Sliding grown = *sliding;
    const std::size_t axis = *grown.growth_axis;
    const Tensor before = grown.tensor;
    old = before;
    grown.tensor = std::get<Tensor>(call());
    if (axis_of("cat", to_integer(or_default(x[1], 1, "dim")), before) != axis ||
        grown.tensor.dtype() != before.dtype() || grown.tensor.dim() != before.dim()) {
      fail("it changes more of a growing tensor than its length");
    }
    round_->set_role(grown.tensor, Round::Role::Shared);
    const std::int64_t added = grown.tensor.size(axis) - before.size(axis);
    grown.sizes[axis] = grown.sizes[axis] + added;
    grown.windows[0].box[axis].count += added;
    return symbol(std::move(grown));
  }

  std::optional<Value> on_sizes() {
    const auto* sliding = x_.empty() || !keywords_.empty() ? nullptr : symbol_in<Sliding>(x_[0]);
    if (sliding == nullptr) return std::nullopt;
    if (op_ == "py.len" && x_.size() == 1) return value_of_linear(sliding->sizes.at(0));
    if (op_ == "size" && x_.size() == 2 && std::holds_alternative<std::int64_t>(x_[1])) {
      return value_of_linear(sliding->sizes[existing_axis("size", std::get<std::int64_t>(x_[1]), sliding->tensor)]);
    }
    return std::nullopt;
  }

  /// select, narrow and slice, as the index that does the same.
  std::optional<Value> on_part() {
    const List x = op_ == "select"   ? bound({"input", "dim", "index"})
                   : op_ == "narrow" ? bound({"input", "dim", "start", "length"})
                   : op_ == "slice"  ? bound({"input", "dim", "start", "end", "step"})
                                     : List();
    if (x.empty()) return std::nullopt;
    const Value dim = op_ == "slice" ? or_default(x[1], 1, "dim") : x[1];
    if (!std::holds_alternative<std::int64_t>(dim)) return std::nullopt;
    const std::vector<Linear> sizes = sizes_of(x[0]);
    const Linear axis = moving_position(std::get<std::int64_t>(dim), std::ssize(sizes), round_);
    std::vector<Term> index(static_cast<std::size_t>(axis.first), {Term::Kind::Slice});
    if (op_ == "slice") {
      index.push_back({Term::Kind::Slice, x[2], x[3], x[4]});
    } else if (op_ == "select") {
      if (!linear_in(x[2]) && !is_moving_position(x[2], *round_)) return std::nullopt;
      index.push_back({.value = x[2]});
    } else {
      const std::optional<Linear> start = linear_in(x[2]);
      const std::optional<Linear> length = linear_in(x[3]);
      if (!start || !length) return std::nullopt;
      const Linear first = moving_position(*start, sizes[index.size()], round_);
      const Linear end = first + *length;
      if (!round_->holds(*length) || !round_->holds(sizes[index.size()] - end)) fail("the length does not fit");
      index.push_back({Term::Kind::Slice, value_of_linear(first), value_of_linear(end)});
    }
    return read_moving(x[0], index, *round_);
  }

  std::optional<Value> on_numbers() {
    const bool is_pythons = is_operator(op_) || op_.starts_with("py.") || op_.starts_with("math.");
    const auto is_number = [](const Value& value) {
      return is_varying(value) || (operand_of(value) && !is_tensor(value));
    };
    if (!is_pythons || !keywords_.empty() || !std::ranges::all_of(x_, is_number)) return std::nullopt;
    return compute_varying(op_, x_, *round_);
  }

  /// An op that fills a tensor with the number does so with 0 first.
  std::optional<Value> on_fill() {
    const std::size_t position = op_ == "tensor" ? 0 : 1;
    const bool fills = op_ == "tensor" || op_ == "full" || op_ == "full_like" || op_ == "fill_" || op_ == "copy_";
    if (!fills || x_.size() <= position || !is_varying(x_[position])) return std::nullopt;
    const Value number = x_[position];
    x_[position] = value_of(load(&kZero, symbol_in<Varying>(number)->kind()));
    const Tensor target = std::get<Tensor>(call());
    return target.copy_(fitted(number, target.dtype(), *round_));
  }

  /// The elementwise ops that treat a number and a tensor of rank 0 alike, but for promotion.
  std::optional<Value> on_operands() {
    if (op_ == "py.truediv" && x_.size() == 2 && keywords_.empty()) {
      if (const auto* divisor = std::get_if<Tensor>(&x_[1])) {
        if (!is_varying(x_[0])) return std::nullopt;
        return mul(divisor->reciprocal(),
                   operand_of_number(compute_varying("py.float", {x_.data(), 1}, *round_), *round_));
      }
      op_ = "div";
    }
    const bool is_in_place = op_.ends_with('_');
    const std::string_view name = std::string_view(op_).substr(0, op_.size() - (is_in_place ? 1 : 0));
    const bool must_fit = name == "where" || name == "clamp" || name == "masked_fill";
    if (name == "pow" || (!must_fit && name != "div" && !is_operator(name))) return std::nullopt;
    // As mul itself does, since it keeps its second factor in float32.
    if (op_ == "mul" && !x_.empty() && is_varying(x_[0])) {
      if (x_.size() != 2) return std::nullopt;
      std::swap(x_[0], x_[1]);
    }

    List numbers;
    const auto replace = [&](Value& argument) {
      if (is_varying(argument)) argument = operand_of_number(numbers.emplace_back(argument), *round_);
    };
    const std::size_t first = name == "masked_fill" ? 2 : must_fit || is_in_place ? 1 : 0;
    for (std::size_t position = first; position < x_.size(); ++position) replace(x_[position]);
    for (auto& [key, argument] : keywords_) {
      if (key == "other" || key == "min" || key == "max" || key == "value") replace(argument);
    }
    Value result = call();
    if (!must_fit) return result;
    for (const Value& number : numbers) check_fits(number, std::get<Tensor>(result).dtype(), *round_);
    return result;
  }

  static constexpr std::uint64_t kZero = 0;

  std::string op_;
  List x_;
  Keywords keywords_;
  Round* round_;
  Device device_;
};

Value index_list(const LongList& list, std::span<const Term> terms, Round* round) {
  if (terms.size() != 1) fail("a list takes one integer or one slice as its index");
  if (terms[0].kind == Term::Kind::Slice) return slice_of(list, terms[0]);
  const std::optional<Linear> position = linear_in(terms[0].value);
  return item_of(list, position ? *position : to_integer(terms[0].value), round);
}

Value index(const Statement& call, const Expression::Resolver& resolve, Round* round) {
  Value subject = symbolic_value(call.arguments[0], resolve, round);
  const auto& text = std::get<Expression>(call.arguments[1]);
  const bool reads = call.op == "getitem";
  if (const auto* list = symbol_in<LongList>(subject); list != nullptr && reads) {
    return index_list(*list, terms_of(text, resolve, round), round);
  }
  Value value = reads ? Value() : symbolic_value(call.arguments[2], resolve, round);
  const auto* sliding = symbol_in<Sliding>(subject);
  if (sliding == nullptr && !is_tensor(subject)) fail("it takes a moving part of {}", describe(subject));
  const Tensor& tensor = sliding != nullptr ? sliding->tensor : std::get<Tensor>(subject);
  value = is_varying(value) ? fitted(value, tensor.dtype(), *round) : plain(std::move(value));
  const std::optional<Operand> operand = operand_of(value);
  if (!reads && !operand) fail("setitem: the value must be a tensor or a number, but is {}", describe(value));

  const auto plain_names = [&](std::string_view name) { return plain(resolve(name)); };
  const auto moves = [&](std::string_view name) {
    return round != nullptr && is_moving_position(resolve(name), *round);
  };
  if (sliding == nullptr && std::ranges::none_of(text.names(), moves)) {
    if (reads) return text.getitem(tensor, plain_names);
    text.setitem(tensor, value, plain_names);
    return subject;
  }
  const std::vector<Term> terms = terms_of(text, resolve, round);
  if (terms.size() == 1 && std::holds_alternative<List>(terms[0].value)) fail("its index is a list");
  if (reads) return read_moving(subject, terms, *round);
  write_moving(subject, terms, operand.value(), *round);
  return subject;
}

}  // namespace

Value symbolic_value(const Argument& argument, const Expression::Resolver& resolve, Round* round) {
  if (const auto* literal = std::get_if<Value>(&argument)) return *literal;
  if (const auto* items = std::get_if<Arguments>(&argument)) {
    List values(items->size());
    std::ranges::transform(*items, values.begin(),
                           [&](const Argument& x) { return symbolic_value(x, resolve, round); });
    return values;
  }
  const auto& expression = std::get<Expression>(argument);
  if (std::ranges::none_of(expression.names(), [&](std::string_view name) { return is_varying(resolve(name)); })) {
    return expression.evaluate(resolve);
  }
  std::vector<Term> terms = terms_of(expression, resolve, round);
  if (expression.steps().back().kind == detail::IndexStep::Kind::Tuple || terms[0].kind != Term::Kind::Value) {
    fail("expected a value, not an index");
  }
  return std::move(terms[0].value);
}

bool needs_symbols(const Statement& call, const Expression::Resolver& resolve, const Round* round) {
  const bool takes_positions = round != nullptr && (call.takes_index() || call.op == "select");
  bool does = false;
  call.for_each_name_read([&](std::string_view name) {
    const Value value = resolve(name);
    does = does || symbol_in(value) != nullptr || (takes_positions && is_moving_position(value, *round));
  });
  return does;
}

Value call_with_symbols(const Statement& call, const Expression::Resolver& resolve, Round* round, Device device) {
  Value result;
  if (call.takes_index()) {
    result = index(call, resolve, round);
  } else {
    Keywords keywords;
    keywords.reserve(call.keywords.size());
    for (const auto& [key, value] : call.keywords) keywords.emplace_back(key, symbolic_value(value, resolve, round));
    List arguments = std::get<List>(symbolic_value(call.arguments, resolve, round));
    result = SymbolicCall(call.op, std::move(arguments), std::move(keywords), round, device).run();
  }
  // So no list holds a symbol, and a statement shows by its names alone whether it reads one.
  return call.unpacks || std::holds_alternative<List>(result) ? plain(std::move(result)) : result;
}

}  // namespace weft::frontend
