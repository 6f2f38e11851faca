#include "gradient/adjoints.h"

#include <engine/check.h>
#include <engine/traits.h>

#include <cmath>
#include <numbers>

#include "gradient/formulas.h"
#include "gradient/index_adjoints.h"

namespace weft::engine {
namespace {

/// The gradient of y = f(a, b), and those of the three that a formula reads.
struct At {
  NodePtr g;
  NodePtr a;
  NodePtr b;
  NodePtr y;
  /// Of a scan, or those that a reduction folds.
  std::vector<std::size_t> axes = {};
};

struct Formula {
  unsigned reads = kNone;
  /// Null for zero.
  NodePtr (*gradient)(const At&) = nullptr;
};

NodePtr is_below(const NodePtr& a, const NodePtr& b) { return compute(Op::Less, a, b); }
NodePtr as_number(const NodePtr& truth, const NodePtr& model) { return cast(truth, model->dtype); }
NodePtr sign(const NodePtr& x) { return as_number(is_below(like(x, 0), x), x) - as_number(is_below(x, like(x, 0)), x); }

/// Nothing for the loser, and half at a tie.
NodePtr share(const NodePtr& g, const NodePtr& rival, const NodePtr& own) {
  return unless(is_below(own, rival), compute(Op::Where, compute(Op::Equal, own, rival), g * like(g, 0.5), g));
}

NodePtr square_plus(const NodePtr& x, double term) { return x * x + like(x, term); }
NodePtr one_minus_square(const NodePtr& x) { return like(x, 1) - x * x; }
NodePtr bell(const NodePtr& x) { return like(x, 2 * std::numbers::inv_sqrtpi) * compute(Op::Exp, -(x * x)); }

/// Reflects a negative argument, and steps up to where the asymptotic series is as exact as float64.
NodePtr digamma(const NodePtr& x) {
  constexpr int kSteps = 10;
  const NodePtr one = like(x, 1);
  const NodePtr is_negative = is_below(x, like(x, 0));
  const NodePtr start = compute(Op::Where, is_negative, one - x, x);
  const NodePtr far = start + like(x, kSteps);
  const NodePtr inverse_square = one / (far * far);
  NodePtr series = like(x, 0);
  for (const double term : {1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12}) {
    series = (series + like(x, term)) * inverse_square;
  }
  series = series + like(x, 0.5) / far;
  for (int step = kSteps; step-- > 1;) series = series + one / (start + like(x, step));
  const NodePtr positive = compute(Op::Log, far) - series - one / start;

  // The branch that is not taken has no pole, which would make the next derivative NaN.
  const NodePtr turn = compute(Op::Where, is_negative, x - compute(Op::Round, x), like(x, 0.25));
  const NodePtr pi = like(x, std::numbers::pi);
  const NodePtr reflected =
      compute(Op::Where, is_zero(turn), like(x, NAN), positive - pi / compute(Op::Tan, pi * turn));
  return compute(Op::Where, is_negative, reflected, positive);
}

NodePtr over_squares(const NodePtr& x, const At& at) {
  const NodePtr squares = at.a * at.a + at.b * at.b;
  return x * unless(is_zero(squares), like(x, 1) / squares);
}

/// Zero at zero, and so is its own derivative, as nothing divides by zero.
NodePtr over_length(const NodePtr& x, const NodePtr& length) {
  return unless(is_zero(length), x / compute(Op::Where, is_zero(length), like(x, 1), length));
}

NodePtr for_base(const At& at) {
  return unless(is_zero(at.b), at.g * (at.b * compute(Op::Pow, at.a, at.b - like(at.b, 1))));
}

NodePtr for_exponent(const At& at) {
  const NodePtr is_flat = compute(Op::And, is_zero(at.a), compute(Op::LessEqual, like(at.b, 0), at.b));
  return at.g * unless(is_flat, at.y * compute(Op::Log, at.a));
}

/// Each element's neighbour before it, or with `is_ahead` after it, and `edge` where there is none.
NodePtr shifted(const NodePtr& x, std::size_t axis, bool is_ahead, double edge) {
  const NodePtr rest = slice(x, axis, is_ahead ? 1 : 0, x->shape[axis] - 1);
  const NodePtr end = like(slice(x, axis, 0, 1), edge);
  return is_ahead ? concatenate({rest, end}, axis) : concatenate({end, rest}, axis);
}

NodePtr before(const At& at, const NodePtr& x, double edge) { return shifted(x, at.axes[0], false, edge); }

NodePtr scanned_backwards(Combiner combiner, NodeList inputs, std::size_t axis) {
  for (NodePtr& input : inputs) input = flipped(input, axis);
  return flipped(scan(combiner, std::move(inputs), axis), axis);
}

/// The gradient of a scan's states, given the derivative of each by the one before.
NodePtr carried_back(const At& at, const NodePtr& slopes) {
  const NodeList steps{shifted(slopes, at.axes[0], true, 0), cast(at.g, slopes->dtype)};
  return cast(scanned_backwards(Combiner::Linear, steps, at.axes[0]), at.g->dtype);
}

/// NaN attains NaN.
NodePtr attains(const NodePtr& x, const NodePtr& extreme) {
  return compute(Op::Or, compute(Op::Equal, x, extreme), compute(Op::NotEqual, x, x));
}

NodePtr for_latest_extreme(const At& at) {
  const NodePtr takes_over = attains(at.a, at.y);
  return only_if(takes_over, carried_back(at, as_number(compute(Op::Not, takes_over), at.g)));
}

/// The slopes lie near 1, and over a long row their rounding would add up, so they get the accumulator's dtype.
NodePtr for_log_sum_exp(const At& at) {
  const NodePtr y = cast(at.y, accumulator_dtype(Combiner::LogSumExp, at.y->dtype));
  return compute(Op::Exp, at.a - at.y) * carried_back(at, compute(Op::Exp, before(at, y, -HUGE_VAL) - y));
}

NodePtr among_extremes(const At& at) {
  const Shape& shape = at.a->shape;
  const NodePtr is_extreme = attains(at.a, broadcast(at.y, shape));
  return only_if(is_extreme, broadcast(at.g / reduce(Combiner::Sum, as_number(is_extreme, at.g), at.axes), shape));
}

/// The product of the factors before, times that of those after, so that a zero needs no division.
NodePtr for_factor(const At& at) {
  std::vector<std::size_t> order;
  Shape rows;
  for (std::size_t axis = 0; axis < at.a->rank(); ++axis) {
    if (std::ranges::count(at.axes, axis) == 0) rows.push_back(at.a->shape[order.emplace_back(axis)]);
  }
  const std::size_t last = rows.size();
  rows.push_back(element_count(at.a->shape) / element_count(rows));
  order.insert(order.end(), at.axes.begin(), at.axes.end());
  const NodePtr moved = permute(at.a, order);
  const NodePtr x = reshape(moved, rows);
  const NodePtr others = scan(Combiner::Product, {shifted(x, last, false, 1)}, last) *
                         scanned_backwards(Combiner::Product, {shifted(x, last, true, 1)}, last);
  return broadcast(at.g, at.a->shape) * permute(reshape(others, moved->shape), inverse_of(order));
}

NodePtr refuse_complex_product(const At&) { fail("backward: cumprod of complex numbers has no gradient in Weft"); }

/// Scales the frequencies of half a spectrum that also stand for their mirror images.
NodePtr with_images_scaled(const NodePtr& half, std::int64_t length, double scale) {
  const NodePtr k = iota(length / 2 + 1);
  const NodePtr images = constant(DType::Int64, k->shape, static_cast<Bits>(length)) - k;
  const NodePtr has_image = compute(Op::And, is_below(like(k, 0), k), is_below(k, images));
  const NodePtr ones = constant(half->dtype, k->shape, bits_from_integer(1, half->dtype));
  const NodePtr scales = compute(Op::Where, has_image, like(ones, scale), ones);
  return half * broadcast(reshape(scales, {k->shape[0], 1}), half->shape);
}

/// The transform in the other direction.
NodePtr for_signal(const Fourier& transform, const NodePtr& g) {
  using enum Fourier::Kind;
  const auto [kind, length] = transform;
  if (kind == FromReal) return fourier({ToReal, length}, {with_images_scaled(g, length, 0.5)});
  if (kind == ToReal) return with_images_scaled(fourier({FromReal, length}, {g}), length, 2);
  return fourier({kind == Forward ? Backward : Forward, length}, {g});
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WEFT_FORMULA(reads, expression) Formula(reads, [](const At& at) -> NodePtr { return expression; })

// clang-format off
Formula formula_of(const Elementwise& map, std::size_t input) {
  using enum Op;
  const bool is_first = input == 0;
  switch (map.op) {
    case Cast:
    case Add:   return WEFT_FORMULA(kNone, at.g);
    case Neg:   return WEFT_FORMULA(kNone, -at.g);
    case Sub:   return is_first ? WEFT_FORMULA(kNone, at.g) : WEFT_FORMULA(kNone, -at.g);
    case Mul:   return is_first ? WEFT_FORMULA(kB, at.g * at.b) : WEFT_FORMULA(kA, at.g * at.a);
    case Div:   return is_first ? WEFT_FORMULA(kB, at.g / at.b) : WEFT_FORMULA(kB | kY, -at.g * (at.y / at.b));
    case Rem:   return is_first ? WEFT_FORMULA(kNone, at.g) : WEFT_FORMULA(kA | kB, -at.g * compute(Trunc, at.a / at.b));
    case Pow:   return is_first ? Formula(kA | kB, for_base) : Formula(kA | kB | kY, for_exponent);
    case Abs:   return WEFT_FORMULA(kA, at.g * sign(at.a));
    case Sqrt:  return WEFT_FORMULA(kY, at.g / (at.y + at.y));
    case Exp:   return WEFT_FORMULA(kY, at.g * at.y);
    case Expm1: return WEFT_FORMULA(kY, at.g * (at.y + like(at.g, 1)));
    case Log:   return WEFT_FORMULA(kA, at.g / at.a);
    case Log1p: return WEFT_FORMULA(kA, at.g / (at.a + like(at.g, 1)));
    case Sin:   return WEFT_FORMULA(kA, at.g * compute(Cos, at.a));
    case Cos:   return WEFT_FORMULA(kA, at.g * -compute(Sin, at.a));
    case Tanh:  return WEFT_FORMULA(kY, at.g * one_minus_square(at.y));
    case Erf:   return WEFT_FORMULA(kA, bell(at.a) * at.g);
    case Erfc:  return WEFT_FORMULA(kA, -bell(at.a) * at.g);
    case Exp2:  return WEFT_FORMULA(kY, at.g * at.y * like(at.g, std::numbers::ln2));
    case Log2:  return WEFT_FORMULA(kA, at.g / (at.a * like(at.g, std::numbers::ln2)));
    case Log10: return WEFT_FORMULA(kA, at.g / (at.a * like(at.g, std::numbers::ln10)));
    case Tan:   return WEFT_FORMULA(kY, at.g * square_plus(at.y, 1));
    case Asin:  return WEFT_FORMULA(kA, at.g / compute(Sqrt, one_minus_square(at.a)));
    case Acos:  return WEFT_FORMULA(kA, -at.g / compute(Sqrt, one_minus_square(at.a)));
    case Atan:  return WEFT_FORMULA(kA, at.g / square_plus(at.a, 1));
    case Sinh:  return WEFT_FORMULA(kA, at.g * compute(Cosh, at.a));
    case Cosh:  return WEFT_FORMULA(kA, at.g * compute(Sinh, at.a));
    case Asinh: return WEFT_FORMULA(kA, at.g / compute(Sqrt, square_plus(at.a, 1)));
    case Acosh: return WEFT_FORMULA(kA, at.g / compute(Sqrt, square_plus(at.a, -1)));
    case Atanh: return WEFT_FORMULA(kA, at.g / one_minus_square(at.a));
    case Lgamma: return WEFT_FORMULA(kA, at.g * digamma(at.a));
    case Atan2: return is_first ? WEFT_FORMULA(kA | kB, over_squares(at.g * at.b, at))
                                : WEFT_FORMULA(kA | kB, over_squares(at.g * -at.a, at));
    case Hypot: return is_first ? WEFT_FORMULA(kA | kY, at.g * over_length(at.a, at.y))
                                : WEFT_FORMULA(kB | kY, at.g * over_length(at.b, at.y));
    case Max:   return is_first ? WEFT_FORMULA(kA | kB, share(at.g, at.b, at.a))
                                : WEFT_FORMULA(kA | kB, share(at.g, at.a, at.b));
    case Min:   return formula_of(Elementwise{Max}, 1 - input);
    case Where: return input == 1 ? WEFT_FORMULA(kA, only_if(at.a, at.g)) : WEFT_FORMULA(kA, unless(at.a, at.g));
    // Steps, and ops that give no float.
    case Floor: case Ceil: case Trunc: case Round: case Not: case And: case Or: case Xor: case ShiftLeft:
    case ShiftRight: case Equal: case NotEqual: case Less: case LessEqual: case CheckIndex: case WrapIndex: break;
  }
  return {};
}

Formula formula_of(const Scan& fold, std::size_t input) {
  using enum Combiner;
  switch (fold.combiner) {
    case Sum:       return WEFT_FORMULA(kNone, scanned_backwards(Sum, {at.g}, at.axes[0]));
    case Product:   return WEFT_FORMULA(kA | kY, before(at, at.y, 1) * carried_back(at, at.a));
    case Max:
    case Min:       return {kA | kY, for_latest_extreme};
    case LogSumExp: return {kA | kY, for_log_sum_exp};
    case Linear:    return input == 0 ? WEFT_FORMULA(kA | kY, before(at, at.y, 0) * carried_back(at, at.a))
                                      : WEFT_FORMULA(kA, carried_back(at, at.a));
    default:        return {kNone, refuse_complex_product};
  }
}

Formula formula_of(const Reduce& fold) {
  switch (fold.combiner) {
    case Combiner::Sum:     return WEFT_FORMULA(kNone, at.g);
    case Combiner::Product: return {kA, for_factor};
    default:                return {kA | kY, among_extremes};
  }
}
// clang-format on

#undef WEFT_FORMULA

/// For the primitives that do arithmetic.
std::optional<Formula> formula_of(const Primitive& primitive, std::size_t input) {
  if (const auto* map = std::get_if<Elementwise>(&primitive)) return formula_of(*map, input);
  if (const auto* fold = std::get_if<Scan>(&primitive)) return formula_of(*fold, input);
  if (const auto* fold = std::get_if<Reduce>(&primitive)) return formula_of(*fold);
  return std::nullopt;
}

class Table {
 public:
  Table(const Origin& origin, const RuleArguments& arguments)
      : origin_(origin), arguments_(arguments), g_(arguments.gradients[0]), shown_(g_) {}

  /// Ask for the later inputs first.
  Term adjoint(std::size_t input) {
    input_ = input;
    return std::visit(*this, std::get<Primitive>(origin_.kind));
  }

  Term operator()(const Elementwise& map) const { return applied(formula_of(map, input_), {}); }
  Term operator()(const Scan& fold) const { return applied(formula_of(fold, input_), {fold.axis}); }
  Term operator()(const Reduce& fold) const {
    std::vector<std::size_t> axes;
    for (std::size_t axis = 0; axis < fold.blocks.size(); ++axis) {
      ensure(fold.blocks[axis] == 1 || origin_.shape[axis] == 1, "only passes reduce by blocks");
      if (fold.blocks[axis] > 1) axes.push_back(axis);
    }
    return broadcast(applied(formula_of(fold), std::move(axes)), shape());
  }
  Term operator()(const View& window) const { return view_adjoint(g_, window.map, shape()); }
  Term operator()(const Reshape&) const { return reshape(g_, shape()); }
  Term operator()(const Piecewise& pieces) { return of_piece(pieces.placements); }
  Term operator()(const Gather& picks) const {
    return gather_adjoint(g_, picks.axes, std::span(arguments_.inputs).subspan(1), shape());
  }
  Term operator()(const Call& call) const { return std::visit(*this, call); }
  Term operator()(const Matmul& forward) const {
    // Where the result was rounded at once, its gradient has just been widened.
    const Node& source = source_of(*g_);
    const auto* map = source.as<Elementwise>();
    const bool is_exact = map != nullptr && map->op == Op::Cast && source.inputs[0]->dtype == forward.narrow;
    const std::optional<DType> narrow = is_exact ? forward.narrow : std::nullopt;
    return input_ == 0 ? product(transposed(g_), transposed(x(1)), narrow) : product(x(0), g_, narrow);
  }
  /// As in PyTorch, a value that a later one replaces gets the gradient too.
  Term operator()(const Scatter& write) const {
    ensure(!write.op || write.op == Op::Add, "a scatter that multiplies or compares comes with a rule");
    if (input_ == 0) return write.op ? g_ : scatter(g_, write.axis, x(1), constant(g_->dtype, x(1)->shape, 0));
    return gathered_along(g_, write.axis, x(1));
  }
  Term operator()(const Fourier& transform) const { return for_signal(transform, g_); }
  /// A sort is recorded as a gather, and a loop as a rule (loop_adjoint.cpp). The rest have no floats as inputs.
  Term operator()(const auto&) const { throw_internal_error("a primitive has no adjoint"); }

 private:
  [[nodiscard]] const NodePtr& x(std::size_t input) const { return arguments_.inputs[input]; }
  [[nodiscard]] const Shape& shape() const { return origin_.inputs[input_].shape; }

  [[nodiscard]] NodePtr applied(const Formula& formula, std::vector<std::size_t> axes) const {
    if (formula.gradient == nullptr) return nullptr;
    At at{formula.reads == kNone ? g_ : widened(g_), {}, {}, {}, std::move(axes)};
    if ((formula.reads & kA) != 0) at.a = widened(x(0));
    if ((formula.reads & kB) != 0) at.b = widened(x(1));
    if ((formula.reads & kY) != 0) at.y = widened(arguments_.outputs[0]);
    return cast(formula.gradient(at), origin_.inputs[input_].origin->dtype);
  }

  /// A product of few terms is mostly the writing of its result, so it waits for others.
  static Term product(NodePtr left, NodePtr right, std::optional<DType> narrow) {
    const std::int64_t terms = left->shape[left->rank() - 2];
    const bool waits = terms < std::min(left->shape.back(), right->shape.back());
    const Product term{std::move(left), std::move(right), narrow};
    return waits ? Term(term) : Term(multiplied(term));
  }

  Term of_piece(const std::vector<Placement>& placements) {
    if (unhidden_ == 0) {
      std::int64_t elements = 0;
      for (const Origin::Input& piece : origin_.inputs) elements = checked_add(elements, element_count(piece.shape));
      unhidden_ = elements == element_count(origin_.shape) ? 1 : placements.size();
    }
    const bool is_base = input_ == 0 && shape() == origin_.shape;
    for (; unhidden_ > input_ + 1; --unhidden_) {
      const Shape& hole = origin_.inputs[unhidden_ - 1].shape;
      if (is_base && unhidden_ == 2) return Holed{shown_, placements[1], hole};
      shown_ = overwrite(shown_, constant(g_->dtype, hole, 0), placements[unhidden_ - 1]);
    }
    return part_at(shown_, placements[input_], shape());
  }

  const Origin& origin_;
  const RuleArguments& arguments_;
  const NodePtr& g_;
  std::size_t input_ = 0;
  /// The gradient of a piecewise node, with zeros where the pieces from `unhidden_` on hide earlier ones.
  NodePtr shown_;
  std::size_t unhidden_ = 0;
};

}  // namespace

unsigned reads_of(const Primitive& primitive, std::size_t input) {
  if (const std::optional<Formula> formula = formula_of(primitive, input)) return formula->reads;
  if (std::holds_alternative<Gather>(primitive)) return kB | kRest;
  const auto* call = std::get_if<Call>(&primitive);
  if (call == nullptr || std::holds_alternative<Fourier>(*call)) return kNone;
  return std::holds_alternative<Matmul>(*call) ? input_at(1 - input) : kB;
}

Terms adjoints(const Origin& origin, const RuleArguments& arguments, std::span<const bool> is_needed) {
  Table table(origin, arguments);
  Terms terms(is_needed.size());
  for (std::size_t input = terms.size(); input-- > 0;) {
    if (is_needed[input]) terms[input] = table.adjoint(input);
  }
  return terms;
}

}  // namespace weft::engine
