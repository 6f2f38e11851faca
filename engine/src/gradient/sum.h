// Adding up the terms of one value's gradient. They stay symbolic until all have arrived, so that N small ones cost
// their own size and not N times the value's.
//
//   x[0], x[1], ... x[n]             ->  one piecewise node
//   table[rows], table[other_rows]   ->  one scatter
//   h0 @ w, h1 @ w, ... hn @ w       ->  one matrix product
#pragma once

#include <engine/node.h>

#include <optional>

namespace weft::engine {

/// Zero but for a strided box.
struct Piece {
  NodePtr value;
  Placement at;
};

/// Zero in a strided box only.
struct Holed {
  NodePtr value;
  Placement at;
  Shape hole;
};

/// Zero but for what a scatter adds along `axis`, to the value with its axes in `order` and reshaped to `merged`.
struct Scattered {
  std::vector<std::size_t> order;
  Shape merged;
  std::size_t axis = 0;
  NodePtr index;
  NodePtr values;
};

/// transposed(left) @ right.
struct Product {
  NodePtr left;
  NodePtr right;
  /// See Matmul.
  std::optional<DType> narrow;
};

/// The first alternative is zero.
using Term = std::variant<std::monostate, NodePtr, Piece, Holed, Scattered, Product>;
using Terms = SmallVector<Term, 2>;

/// The same terms in the same order give the same nodes.
class GradientSum {
 public:
  void add(Term term);
  /// Null without any term. It leaves the sum empty.
  NodePtr take_total(DType dtype, const Shape& shape);

  /// Like terms of these two kinds are summed by joining their operands, which a loop does by stacking them.
  std::vector<Scattered> scatters;
  std::vector<Product> products;

 private:
  void add_dense(NodePtr term);
  void fill_hole(Holed holed);
  void add_pieces(DType dtype, const Shape& shape);
  void add_in_place(const Piece& piece);
  void add_products();
  void add_scatters(DType dtype, const Shape& shape);

  NodePtr dense_;
  std::vector<Holed> holed_;
  std::vector<Piece> pieces_;
};

NodePtr multiplied(const Product& product);

/// The elements of x that a piece of this shape covers.
NodePtr part_at(const NodePtr& x, const Placement& at, const Shape& shape);

}  // namespace weft::engine
