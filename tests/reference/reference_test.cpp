// The reference evaluator judges the other back ends, so here it meets values that are worked out without it.
#include <engine/graph.h>
#include <runtime/backend.h>
#include <runtime/counters.h>
#include <runtime/evaluate.h>
#include <weft/stats.h>

#include <cmath>
#include <limits>

#include "support/catch.h"

namespace weft::engine {
namespace {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

constexpr Device kDevice = Device::reference();
constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();

NodePtr integers(const Integers& values, DType dtype = DType::Int64) {
  return cast(runtime::upload(DType::Int64, {std::ssize(values)}, values.data(), kDevice), dtype);
}

NodePtr reals(const Reals& values, DType dtype = DType::Float64) {
  return cast(runtime::upload(DType::Float64, {std::ssize(values)}, values.data(), kDevice), dtype);
}

NodePtr counting(const Shape& shape) { return reshape(iota(element_count(shape)), shape); }

template <class Values>
Values download(const NodePtr& node, DType dtype) {
  Values values(static_cast<std::size_t>(element_count(node->shape)));
  runtime::download(cast(node, dtype), kDevice, values.data());
  return values;
}

Integers as_integers(const NodePtr& node) { return download<Integers>(node, DType::Int64); }
Reals as_reals(const NodePtr& node) { return download<Reals>(node, DType::Float64); }

Integers on_integers(Op op, const Integers& a, const Integers& b, DType dtype = DType::Int64) {
  return as_integers(elementwise(op, {integers(a, dtype), integers(b, dtype)}));
}

TEST_CASE("casts saturate, round once, and take NaN to 0") {
  CHECK(as_integers(reals({1.9, -1.9, 300, -300, kNan, kInf}, DType::Int8)) == Integers{1, -1, 127, -128, 0, 127});
  CHECK(as_integers(reals({-5, 255.9, 1e30}, DType::UInt8)) == Integers{0, 255, 255});
  CHECK(as_integers(reals({1e30, -1e30}, DType::Int64)) == Integers{kHighest, kLowest});
  CHECK(as_integers(reals({0.1, -0.0, kNan}, DType::Bool)) == Integers{1, 0, 1});
  CHECK(as_integers(integers({256, 257, -1}, DType::UInt8)) == Integers{0, 1, 255});
  CHECK(as_integers(integers({256, 0}, DType::Bool)) == Integers{1, 0});
  CHECK(as_reals(reals({2049, 2051, 70000}, DType::Float16)) == Reals{2048, 2052, kInf});
  CHECK(as_reals(integers({257, 259}, DType::BFloat16)) == Reals{256, 260});
  // By way of float64, this would round twice and give 2^60.
  CHECK(as_reals(integers({(1LL << 60) + (1LL << 36) + 1}, DType::Float32)) == Reals{0x1p60 + 0x1p37});
}

TEST_CASE("integers wrap at their own width") {
  CHECK(on_integers(Op::Add, {127}, {1}, DType::Int8) == Integers{-128});
  CHECK(on_integers(Op::Sub, {0}, {1}, DType::UInt8) == Integers{255});
  CHECK(on_integers(Op::Mul, {kHighest}, {2}) == Integers{-2});
  CHECK(on_integers(Op::Div, {7, -7, kLowest}, {2, 2, -1}) == Integers{3, -3, kLowest});
  CHECK(on_integers(Op::Rem, {7, -7, kLowest}, {-2, 2, -1}) == Integers{1, -1, 0});
  CHECK(on_integers(Op::Pow, {3, 2, -1, -1, 1, 0}, {5, -1, -3, -2, -9, 0}, DType::Int8) ==
        Integers{-13, 0, -1, 1, 1, 1});
  CHECK(on_integers(Op::ShiftLeft, {1, 1, 1}, {7, 8, -1}, DType::Int8) == Integers{-128, 0, 0});
  CHECK(on_integers(Op::ShiftRight, {-8, -8, 8}, {1, 100, -1}, DType::Int8) == Integers{-4, -1, 0});
  CHECK(as_integers(elementwise(Op::Abs, {integers({-128, -3}, DType::Int8)})) == Integers{-128, 3});
  CHECK(as_integers(elementwise(Op::Not, {integers({0, 1}, DType::Bool)})) == Integers{1, 0});
  CHECK(as_integers(elementwise(Op::Not, {integers({0, 1}, DType::UInt8)})) == Integers{255, 254});
}

TEST_CASE("floats round to their dtype after each op") {
  const auto sum_in = [](DType dtype, double a, double b) {
    return as_reals(elementwise(Op::Add, {reals({a}, dtype), reals({b}, dtype)}))[0];
  };
  CHECK(sum_in(DType::Float32, 0x1p24, 1) == 0x1p24);
  CHECK(sum_in(DType::Float16, 2048, 1) == 2048);
  CHECK(as_reals(elementwise(Op::Round, {reals({0.5, 1.5, -2.5})})) == Reals{0, 2, -2});
  CHECK(as_reals(elementwise(Op::Exp, {reals({1}, DType::Float32)})) == Reals{2.71828182845904523536F});
  for (const Op op : {Op::Min, Op::Max}) {
    for (const double x : as_reals(elementwise(op, {reals({kNan, 1}), reals({1, kNan})}))) CHECK(std::isnan(x));
  }
  CHECK(as_integers(elementwise(Op::LessEqual, {reals({1, kNan, 2}), reals({1, 1, 1})})) == Integers{1, 0, 0});
  CHECK(as_reals(elementwise(Op::Where, {integers({1, 0}, DType::Bool), reals({1, kNan}), reals({3, 4})})) ==
        Reals{1, 4});
}

TEST_CASE("faults name their values") {
  CHECK(on_integers(Op::WrapIndex, {-3, 2}, {3, 3}) == Integers{0, 2});
  CHECK_THROWS_WITH(on_integers(Op::WrapIndex, {-4}, {3}), ContainsSubstring("-4") && ContainsSubstring("size 3"));
  CHECK_THROWS_AS(on_integers(Op::CheckIndex, {-1}, {3}), FaultError);
  CHECK_THROWS_AS(on_integers(Op::Div, {1}, {0}), FaultError);
  CHECK_THROWS_AS(on_integers(Op::Rem, {1}, {0}), FaultError);
}

TEST_CASE("views, reshapes and pieces move elements") {
  const NodePtr x = counting({2, 3});
  CHECK(as_integers(reshape(permute(x, {1, 0}), {6})) == Integers{0, 3, 1, 4, 2, 5});
  CHECK(as_integers(slice(x, 1, 2, 2, -2)) == Integers{2, 0, 5, 3});
  CHECK(as_integers(broadcast(counting({2, 1}), {2, 2})) == Integers{0, 0, 1, 1});
  CHECK(as_integers(concatenate({x, counting({2, 1})}, 1)) == Integers{0, 1, 2, 0, 3, 4, 5, 1});
  CHECK(as_integers(overwrite(x, constant(DType::Int64, {1, 2}, 9), {{1, 0}, {1, 2}})) == Integers{0, 1, 2, 9, 4, 9});
  // Rows longer than one run of the walk.
  const Integers flipped = as_integers(slice(counting({3, 1200}), 1, 1199, 1200, -1));
  CHECK(Integers{flipped[0], flipped[600], flipped[1200], flipped[3599]} == Integers{1199, 599, 2399, 2400});
}

TEST_CASE("scans") {
  CHECK(as_integers(scan(Combiner::Sum, {counting({2, 2, 2})}, 1)) == Integers{0, 1, 2, 4, 4, 5, 10, 12});
  CHECK(as_integers(scan(Combiner::Product, {integers({16, 8, 3}, DType::Int8)}, 0)) == Integers{16, -128, -128});
  CHECK(as_integers(scan(Combiner::Min, {integers({1, 0, 1}, DType::Bool)}, 0)) == Integers{1, 0, 0});
  CHECK(as_reals(scan(Combiner::Linear, {reals({5, 2, 3}), reals({1, 1, 1})}, 0)) == Reals{1, 3, 10});
  CHECK(as_reals(scan(Combiner::LogSumExp, {reals({-kInf, 0, 0, kInf, kInf})}, 0)) ==
        Reals{-kInf, 0, std::log(2.0), kInf, kInf});
  CHECK(as_reals(scan(Combiner::ComplexProductReal, {reals({1, 3}), reals({2, 4})}, 0)) == Reals{1, -5});
  CHECK(as_reals(scan(Combiner::ComplexProductImaginary, {reals({1, 3}), reals({2, 4})}, 0)) == Reals{2, 10});
  // The state is wider than the results.
  CHECK(as_reals(scan(Combiner::Sum, {reals({0x1p24, 1, 1}, DType::Float32)}, 0)) == Reals{0x1p24, 0x1p24, 0x1p24 + 2});
  CHECK(as_reals(scan(Combiner::Sum, {reals({2048, 1, 1}, DType::Float16)}, 0)) == Reals{2048, 2048, 2050});
}

TEST_CASE("reductions") {
  CHECK(as_integers(reduce(Combiner::Sum, counting({2, 3, 2}), {0, 2})) == Integers{14, 22, 30});
  CHECK(as_integers(reduce_blocks(Combiner::Max, counting({3, 5}), {2, 2})) == Integers{6, 8, 9, 11, 13, 14});
  CHECK(as_integers(reduce(Combiner::Product, constant(DType::Int64, {}, 7), {})) == Integers{7});
  CHECK(as_reals(reduce(Combiner::Sum, reals({1, kInf, 1}), {0})) == Reals{kInf});
  CHECK(std::isnan(as_reals(reduce(Combiner::Min, reals({1, kNan, 0}), {0}))[0]));
  // Adding these one by one gives 100000.00000133288.
  CHECK(as_reals(reduce(Combiner::Sum, broadcast(reals({0.1}), {1'000'000}), {0})) == Reals{100000});
}

TEST_CASE("gathers and calls") {
  const NodePtr x = counting({2, 3});
  const NodePtr picks = reshape(integers({2, 2, 1, 0}), {2, 2});
  CHECK(as_integers(gather(x, {0, Gather::kIndexed}, {picks})) == Integers{2, 2, 4, 3});
  CHECK(as_integers(gather(x, {Gather::kIndexed, Gather::kIndexed}, {integers({1, 0}), integers({0, 2})})) ==
        Integers{3, 2});
  const NodePtr values = reshape(integers({10, 20, 30, 40}), {2, 2});
  CHECK(as_integers(scatter(x, 1, picks, values)) == Integers{0, 1, 20, 40, 30, 5});
  CHECK(as_integers(scatter(x, 1, picks, values, Op::Add)) == Integers{0, 1, 32, 43, 34, 5});
  CHECK(as_integers(scatter(x, 1, picks, values, Op::Mul)) == Integers{0, 1, 400, 120, 120, 5});
  CHECK(as_integers(scatter(x, 1, picks, values, Op::Max)) == Integers{0, 1, 20, 40, 30, 5});
  CHECK(as_integers(scatter(x, 1, picks, values, Op::Min)) == Integers{0, 1, 2, 3, 4, 5});
  CHECK(as_integers(argsort(reals({2, kNan, 1, 2}), 4, false)) == Integers{2, 0, 3, 1});
  CHECK(as_integers(argsort(reals({2, kNan, 1, 2}), 3, true)) == Integers{1, 0, 3});
  CHECK(as_integers(true_positions(integers({0, 1, 1, 0, 1}, DType::Bool), 3)) == Integers{1, 2, 4});
  const NodePtr batch = cast(counting({2, 2, 2}), DType::Float32);
  CHECK(as_reals(matmul(batch, permute(batch, {0, 2, 1}))) == Reals{1, 3, 3, 13, 41, 59, 59, 85});
}

TEST_CASE("a run takes strided inputs, and strided, repeated and empty outputs") {
  const Integers memory{9, 1, 9, 2, 9, 3, 9, 4};
  const NodePtr negated = elementwise(Op::Neg, {input(DType::Int64, {2, 2}, {0, 1, {4, 2}})});
  const Graph graph{{{negated, {1, 2}}, {negated}, {constant(DType::Int64, {0, 3}, 0)}}};
  Integers columns(4);
  Integers rows(4);
  const std::vector<const void*> inputs{memory.data()};
  const std::vector<void*> outputs{columns.data(), rows.data(), nullptr};
  runtime::reference_backend().compile(graph)->run({inputs, outputs});
  CHECK(columns == Integers{-1, -3, -2, -4});
  CHECK(rows == Integers{-1, -2, -3, -4});
}

TEST_CASE("a long chain counts one kernel a node, and frees as it goes") {
  constexpr std::int64_t kLength = 100'000;
  NodePtr x = integers({1, 2});
  for (std::int64_t i = 0; i < kLength; ++i) x = elementwise(Op::Neg, {slice(x, 0, 1, 2, -1)});
  const std::int64_t kernels = stats().kernels;
  const std::int64_t memory = runtime::memory_in_use();
  runtime::take_memory_peak();
  CHECK(as_integers(x) == Integers{1, 2});
  CHECK(stats().kernels - kernels == kLength);
  CHECK(runtime::take_memory_peak() - memory < kLength);
}

}  // namespace
TEST_CASE("A loop carries its states through the slices, in either direction") {
  const bool is_reversed = GENERATE(false, true);
  const NodePtr total = stand_in(DType::Int64, {2});
  const NodePtr older = stand_in(DType::Int64, {2});
  const NodePtr row = stand_in(DType::Int64, {2});
  const NodePtr next = elementwise(Op::Add, {elementwise(Op::Mul, {total, integers({10, 100})}), row});
  const NodeList results = runtime::loop({.steps = 3,
                                          .is_reversed = is_reversed,
                                          .states = {{integers({0, 0}), total, next}, {integers({7, 8}), older, total}},
                                          .sequences = {{permute(counting({2, 3}), {1, 0}), row}},
                                          .outputs = {older}});
  const auto values = [&](std::size_t which) { return download<Integers>(results[which], DType::Int64); };
  CHECK(values(0) == (is_reversed ? Integers{210, 50403} : Integers{12, 30405}));
  CHECK(values(1) == (is_reversed ? Integers{21, 504} : Integers{1, 304}));
  CHECK(values(2) == (is_reversed ? Integers{2, 5, 0, 0, 7, 8} : Integers{7, 8, 0, 0, 0, 3}));
}

}  // namespace weft::engine
