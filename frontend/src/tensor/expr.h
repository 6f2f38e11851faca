// Formulas over nodes, for composite ops. Nothing here promotes or checks; shapes broadcast.
#pragma once

#include <engine/node.h>
#include <weft/operand.h>

#include <span>

namespace weft::frontend {

using engine::Combiner;
using engine::NodePtr;
using engine::Op;

class Expr {
 public:
  Expr(NodePtr node) : node_(std::move(node)) {}
  operator NodePtr() const& { return node_; }
  operator NodePtr() && { return std::move(node_); }

  [[nodiscard]] DType dtype() const { return node_->dtype; }
  [[nodiscard]] const Shape& shape() const { return node_->shape; }
  [[nodiscard]] std::size_t rank() const { return node_->rank(); }
  [[nodiscard]] Expr to(DType dtype) const& { return engine::cast(node_, dtype); }
  [[nodiscard]] Expr to(DType dtype) && { return engine::cast(std::move(node_), dtype); }

 private:
  NodePtr node_;
};

/// A constant with the dtype and the shape of x.
Expr like(const Expr& x, const Number& value);
Expr compute(Op op, Expr x);
Expr compute(Op op, Expr a, Expr b);
Expr choose(const Expr& condition, const Expr& if_true, const Expr& if_false);

#define WEFT_EXPR_OPERATOR(sign, op, first, second)                                                      \
  inline Expr operator sign(Expr a, Expr b) { return compute(op, std::move(first), std::move(second)); } \
  inline Expr operator sign(const Expr& a, const Number& b) { return a sign like(a, b); }                \
  inline Expr operator sign(const Number& a, const Expr& b) { return like(b, a) sign b; }
WEFT_EXPR_OPERATOR(+, Op::Add, a, b)
WEFT_EXPR_OPERATOR(-, Op::Sub, a, b)
WEFT_EXPR_OPERATOR(*, Op::Mul, a, b)
WEFT_EXPR_OPERATOR(/, Op::Div, a, b)
WEFT_EXPR_OPERATOR(%, Op::Rem, a, b)
WEFT_EXPR_OPERATOR(&, Op::And, a, b)
WEFT_EXPR_OPERATOR(|, Op::Or, a, b)
WEFT_EXPR_OPERATOR(^, Op::Xor, a, b)
WEFT_EXPR_OPERATOR(>>, Op::ShiftRight, a, b)
WEFT_EXPR_OPERATOR(==, Op::Equal, a, b)
WEFT_EXPR_OPERATOR(!=, Op::NotEqual, a, b)
WEFT_EXPR_OPERATOR(<, Op::Less, a, b)
WEFT_EXPR_OPERATOR(<=, Op::LessEqual, a, b)
WEFT_EXPR_OPERATOR(>, Op::Less, b, a)
WEFT_EXPR_OPERATOR(>=, Op::LessEqual, b, a)
#undef WEFT_EXPR_OPERATOR

inline Expr operator-(const Expr& x) { return compute(Op::Neg, x); }
inline Expr operator~(const Expr& x) { return compute(Op::Not, x); }
inline Expr is_nan(const Expr& x) { return compute(Op::NotEqual, x, x); }

/// One axis of a view: it walks along `source` by `step`. A step of 0 is a new or a broadcast axis.
struct ViewAxis {
  std::int64_t size = 1;
  std::size_t source = 0;
  std::int64_t step = 0;
};
using ViewAxes = PerAxis<ViewAxis>;

ViewAxes whole_axes(const Shape& shape);
Shape shape_of(const ViewAxes& axes);
/// `starts` has one position for each axis of the source.
engine::IndexMap map_of(const ViewAxes& axes, const PerAxis<std::int64_t>& starts);
/// The view from one shape to another, if they differ only in axes of size 1.
std::optional<ViewAxes> regrouping(const Shape& from, const Shape& to);

Expr view_node(const Expr& x, const ViewAxes& axes);
/// A reshape, or a view where that will do.
Expr reshaped(const Expr& x, const Shape& shape);
/// Broadcasts x to `shape`, with its own axes starting at axis `first`.
Expr placed(const Expr& x, const Shape& shape, std::size_t first);
Expr reversed(const Expr& x, std::size_t axis);
Expr moved_axis(const Expr& x, std::size_t from, std::size_t to);
/// Each element's position along an axis, in int64.
Expr positions(const Shape& shape, std::size_t axis);
/// Like engine::reduce, but makes no reduction where there is nothing to fold.
Expr fold(Combiner combiner, const Expr& x, const std::vector<std::size_t>& axes);
/// source[..., index, ...] on one axis. The index is in range and has the result's shape.
Expr pick(const Expr& source, std::size_t axis, const Expr& index);

struct Parts {
  Expr real;
  Expr imag;
};

Parts parts_of(const Expr& z);
Expr join(const Parts& z);
/// Repeats x for both parts, if it is to go with the node of a complex tensor.
Expr for_each_part(const Expr& x, DType dtype);

}  // namespace weft::frontend
