#include "tensor/index_program.h"

#include <frontend/errors.h>
#include <frontend/index.h>
#include <weft/functions.h>

#include <algorithm>
#include <complex>
#include <limits>

#include "tensor/dtypes.h"

namespace weft {

void detail::malformed_index(std::string_view text, std::size_t position, const char* reason) {
  constexpr std::size_t kShown = 120;
  fail("\"{}{}\", column {}: {}", text.substr(0, kShown), text.size() > kShown ? "..." : "", position + 1, reason);
}

namespace frontend {
namespace {

using detail::IndexStep;
using Kind = IndexStep::Kind;

/// Stands for a value that is kept beside the stack, so that the usual terms cost nothing to move.
struct Boxed {
  std::size_t position;
};

/// The parser allows a slice only at the top of an index, and an ellipsis means nothing deeper.
using Term = std::variant<NewAxis, std::int64_t, Ellipsis, Slice, Boxed>;

class Machine {
 public:
  Machine(const IndexProgram& program, std::span<const IndexStep> steps) : program_(program) {
    for (const IndexStep& step : steps) {
      position_ = step.position;
      stack_.push_back(result_of(step));
    }
  }

  /// What the steps leave on the stack.
  [[nodiscard]] std::span<const Term> terms() const { return stack_; }

  /// Each term gives its value once.
  std::optional<Value> take(const Term& term) {
    if (const auto* integer = std::get_if<std::int64_t>(&term)) return Value(*integer);
    if (const auto* boxed = std::get_if<Boxed>(&term)) return std::move(boxes_[boxed->position]);
    return std::holds_alternative<NewAxis>(term) ? std::optional(Value()) : std::nullopt;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    detail::malformed_index(program_.text, position_, reason.c_str());
  }

  Term term_of(Value value) {
    if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
    if (std::holds_alternative<std::monostate>(value)) return NewAxis{};
    boxes_.push_back(std::move(value));
    return Boxed{boxes_.size() - 1};
  }

  Value pop() {
    std::optional<Value> value = take(stack_.back());
    if (!value) refuse("... may stand only between the commas of an index");
    stack_.pop_back();
    return std::move(*value);
  }

  Term result_of(const IndexStep& step) {
    switch (step.kind) {
      case Kind::Integer:
        return step.value;
      case Kind::Bool:
        return term_of(step.value != 0);
      case Kind::None:
        return NewAxis{};
      case Kind::Ellipsis:
        return Ellipsis{};
      case Kind::Placeholder:
      case Kind::Name:
        return term_of(program_.resolve(step));
      case Kind::Negate:
        return term_of(arithmetic(Kind::Multiply, pop(), std::int64_t{-1}));
      case Kind::Slice:
        return pop_slice();
      case Kind::List:
      case Kind::Tuple:
        return term_of(pop_list(static_cast<std::size_t>(step.value)));
      default:
        const Value right = pop();
        return term_of(arithmetic(step.kind, pop(), right));
    }
  }

  Value pop_list(std::size_t count) {
    List items(count);
    for (auto item = items.rbegin(); item != items.rend(); ++item) *item = pop();
    return items;
  }

  [[nodiscard]] std::int64_t bound_of(const Value& bound) const {
    if (const std::optional<Operand> operand = operand_of(bound)) {
      const bool single = !operand->is_tensor() || operand->tensor().numel() == 1;
      const Number number = !single ? 0.0 : operand->is_tensor() ? operand->tensor().item() : operand->number();
      if (is_integral(number.kind())) return number.as_integer();
    }
    refuse("a slice takes integers, but got " + describe(bound));
  }

  std::optional<std::int64_t> pop_bound() {
    const auto* const integer = std::get_if<std::int64_t>(&stack_.back());
    if (integer == nullptr && !std::holds_alternative<NewAxis>(stack_.back())) return bound_of(pop());
    const std::optional<std::int64_t> bound = integer != nullptr ? std::optional(*integer) : std::nullopt;
    stack_.pop_back();
    return bound;
  }

  Slice pop_slice() {
    const std::int64_t step = pop_bound().value_or(1);
    const std::optional<std::int64_t> end = pop_bound();
    return {pop_bound(), end, step};
  }

  [[nodiscard]] Operand arithmetic_operand(const Value& value) const {
    const std::optional<Operand> operand = operand_of(value);
    if (operand && (operand->is_tensor() || is_integral(operand->number().kind()))) return *operand;
    refuse("arithmetic takes integers, but got " + describe(value));
  }

  [[nodiscard]] Value arithmetic(Kind kind, const Value& left, const Value& right) const {
    const Operand a = arithmetic_operand(left);
    const Operand b = arithmetic_operand(right);
    if (!a.is_tensor() && !b.is_tensor()) return arithmetic(kind, a.number().as_integer(), b.number().as_integer());
    if (kind == Kind::FloorDivide) return floor_divide(a, b);
    return kind == Kind::Add ? add(a, b) : kind == Kind::Subtract ? sub(a, b) : mul(a, b);
  }

  [[nodiscard]] std::int64_t arithmetic(Kind kind, std::int64_t a, std::int64_t b) const {
    if (kind == Kind::FloorDivide && b == 0) refuse("division by zero");
    if (kind == Kind::FloorDivide && b != -1) return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    std::int64_t result = 0;
    // Division by -1 is a product too.
    const bool overflow = kind == Kind::Add        ? __builtin_add_overflow(a, b, &result)
                          : kind == Kind::Subtract ? __builtin_sub_overflow(a, b, &result)
                                                   : __builtin_mul_overflow(a, b, &result);
    if (overflow) refuse("the result does not fit 64 bits");
    return result;
  }

  const IndexProgram& program_;
  SmallVector<Term, 8> stack_;
  std::vector<Value> boxes_;
  std::size_t position_ = 0;
};

/// PyTorch reads a short list that holds more than numbers, such as x[[rows, columns]], as the items of an index.
bool acts_as_tuple(const List& list) {
  constexpr std::size_t kLongest = 31;
  return list.size() <= kLongest && std::ranges::any_of(list, [](const Value& item) {
           return std::holds_alternative<List>(item) || std::holds_alternative<Tensor>(item) ||
                  std::holds_alternative<std::monostate>(item);
         });
}

}  // namespace

IndexItem item_of(const Value& value, Device device) {
  if (std::holds_alternative<std::monostate>(value)) return NewAxis{};
  if (const auto* index = std::get_if<std::int64_t>(&value)) return *index;
  if (const auto* index = std::get_if<Tensor>(&value)) return *index;
  if (!std::holds_alternative<bool>(value) && !std::holds_alternative<List>(value)) {
    fail_with<IndexError>("an index holds integers, slices, lists, bools, tensors, None and ..., but got {}",
                          describe(value));
  }
  const Literal literal = literal_of("index", value);
  if (literal.values.empty()) return zeros(literal.shape, {.dtype = DType::Int64, .device = device});
  return tensor(literal, {.device = device});
}

Tensor read_items(const Tensor& x, std::span<const IndexItem> items) {
  return read_selection(select_items("getitem", x, items));
}

void write_items(const Tensor& x, std::span<const IndexItem> items, const Value& value) {
  const Selection selection = select_items("setitem", x, items);
  const std::optional<Operand> operand = operand_of(value);
  if (!operand) fail_with<ArgumentError>("setitem: the value must be a tensor or a number, but is {}", describe(value));
  write_selection(selection, *operand);
}

IndexSteps parse_index(std::string_view text) {
  IndexSteps steps;
  detail::IndexParser(text, [&](IndexStep step) { steps.push_back(step); }).parse();
  return steps;
}

Value value_of(const IndexProgram& program) {
  Machine machine(program, program.steps);
  std::optional<Value> value = machine.take(machine.terms().front());
  if (!value) detail::malformed_index(program.text, 0, "expected a value, not an index");
  return std::move(*value);
}

PerAxis<IndexItem> items_of(const IndexProgram& program, Device device) {
  const bool is_tuple = program.steps.back().kind == Kind::Tuple;
  Machine machine(program, program.steps.first(program.steps.size() - (is_tuple ? 1 : 0)));
  PerAxis<IndexItem> items;
  for (const Term& term : machine.terms()) {
    if (const auto* slice = std::get_if<Slice>(&term)) {
      items.emplace_back(*slice);
    } else if (const std::optional<Value> value = machine.take(term); !value) {
      items.emplace_back(Ellipsis{});
    } else if (const auto* list = std::get_if<List>(&*value); list != nullptr && !is_tuple && acts_as_tuple(*list)) {
      for (const Value& item : *list) items.push_back(item_of(item, device));
    } else {
      items.push_back(item_of(*value, device));
    }
  }
  return items;
}

Literal literal_of(const char* op, const Value& value) {
  if (const auto* list = std::get_if<List>(&value)) {
    std::vector<Literal> rows;
    rows.reserve(list->size());
    for (const Value& row : *list) rows.push_back(literal_of(op, row));
    return Literal(rows.data(), rows.data() + rows.size());
  }
  const std::optional<Operand> operand = operand_of(value);
  if (!operand || (operand->is_tensor() && operand->tensor().numel() != 1)) {
    fail("{}: expected a number or a list of numbers, but got {}", op, describe(value));
  }
  return operand->is_tensor() ? operand->tensor().item() : operand->number();
}

Value value_of(const Number& number) {
  if (number.kind() == DType::Bool) return number.as_integer() != 0;
  if (number.kind() == DType::Int64) return number.as_integer();
  return number.real();
}

std::optional<Operand> operand_of(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* number = std::get_if<bool>(&value)) return *number;
  if (const auto* number = std::get_if<Complex>(&value)) return std::complex(number->real, number->imag);
  return std::nullopt;
}

std::string describe(const Value& value) {
  if (const auto* x = std::get_if<Tensor>(&value)) {
    return fmt::format("a tensor of {} with shape {}", name_of(x->dtype()), to_string(x->shape()));
  }
  if (const auto* text = std::get_if<std::string>(&value)) return fmt::format("the text \"{}\"", *text);
  if (const auto* dtype = std::get_if<DType>(&value)) return fmt::format("the dtype {}", name_of(*dtype));
  if (const auto* list = std::get_if<List>(&value)) {
    if (list->empty()) return "an empty list";
    return fmt::format("a list of {} that starts with {}", list->size(), describe(list->front()));
  }
  if (const auto* symbol = std::get_if<std::shared_ptr<const Symbol>>(&value)) return (*symbol)->text();
  const std::optional<Operand> number = operand_of(value);
  if (!number) return "None";
  return (std::holds_alternative<double>(value) ? "the float " : "") + to_text(number->number());
}

namespace {

IndexProgram with_names(std::string_view text, std::span<const IndexStep> steps, const Expression::Resolver& resolve) {
  return {text, steps, [text, &resolve](const IndexStep& name) {
            return resolve(text.substr(name.position, static_cast<std::size_t>(name.value)));
          }};
}

}  // namespace

Expression::Expression(std::string text) : text_(std::move(text)) {
  const IndexSteps steps = parse_index(text_);
  steps_.assign(steps.begin(), steps.end());
  for (const IndexStep& step : steps_) {
    if (step.kind == Kind::Placeholder) detail::malformed_index(text_, step.position, "{} is for C++; write %name");
  }
}

std::vector<std::string_view> Expression::names() const {
  std::vector<std::string_view> names;
  for (const IndexStep& step : steps_) {
    if (step.kind == Kind::Name) names.push_back(name_at(step));
  }
  return names;
}

Value Expression::evaluate(const Resolver& resolve) const { return value_of(with_names(text_, steps_, resolve)); }

Tensor Expression::getitem(const Tensor& input, const Resolver& resolve) const {
  return read_items(input, items_of(with_names(text_, steps_, resolve), input.device()));
}

void Expression::setitem(const Tensor& input, const Value& value, const Resolver& resolve) const {
  write_items(input, items_of(with_names(text_, steps_, resolve), input.device()), value);
}

}  // namespace frontend
}  // namespace weft
