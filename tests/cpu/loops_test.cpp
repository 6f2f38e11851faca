// Strides, pieces, scans and reductions, at sizes that leave every loop a remainder.
#include <weft/resources.h>

#include <algorithm>
#include <cmath>

#include "harness.h"
#include "support/process.h"

using namespace weft;
using namespace weft::test;
using namespace weft::engine;

namespace {

constexpr std::array kOneOfEachWidth = {DType::Bool, DType::Int8, DType::Float16, DType::Float32, DType::Int64};

NodePtr add(NodePtr x, NodePtr y) { return elementwise(Op::Add, {std::move(x), std::move(y)}); }
NodePtr multiply(NodePtr x, NodePtr y) { return elementwise(Op::Mul, {std::move(x), std::move(y)}); }

NodePtr lagged_difference(const NodePtr& x, std::size_t axis, std::int64_t lag) {
  const std::int64_t count = x->shape[axis] - lag;
  return elementwise(Op::Sub, {slice(x, axis, lag, count), slice(x, axis, 0, count)});
}

NodePtr anova(const NodePtr& x, std::size_t axis) {
  Shape shape = x->shape;
  const std::int64_t fields = shape[axis]++;
  NodePtr table = constant(x->dtype, shape, bits_from_double(1, x->dtype));
  for (std::int64_t t = 0; t < 3; ++t) {
    Placement placement = {Shape(shape.size(), 0), Shape(shape.size(), 1)};
    placement.starts[axis] = t + 1;
    const NodePtr terms = multiply(slice(x, axis, t, fields - t), slice(table, axis, t, fields - t));
    table = scan(Combiner::Sum, {overwrite(constant(x->dtype, shape, 0), terms, placement)}, axis);
  }
  return table;
}

}  // namespace

TEST_CASE("strided loads and stores touch only their own elements") {
  for (const DType dtype : kOneOfEachWidth) {
    for (const std::int64_t step : {-9, -7, -3, -1, 2, 3, 4, 7, 9}) {
      for (const std::int64_t count : {32, 37}) {
        INFO("step " << step);
        const std::int64_t span = (count - 1) * std::abs(step) + 1;
        Inputs inputs;
        const NodePtr x = inputs.whole(dtype, {3, span});
        inputs.check(slice(x, 1, step < 0 ? span - 1 : 0, count, step));
        if (step > 0) inputs.check(overwrite(x, inputs.whole(dtype, {3, count}), {{0, 0}, {1, step}}));
      }
    }
  }
}

TEST_CASE("a few neighbouring elements of far-apart points move together, and no others do") {
  for (const DType dtype : kOneOfEachWidth) {
    for (const std::int64_t run : {2, 3, 4, 7}) {
      Inputs inputs;
      const NodePtr x = inputs.whole(dtype, {1003, 3, 9});
      const NodePtr last_columns = slice(x, 2, 9 - run, run);
      inputs.check(reduce(Combiner::Max, last_columns, {2}));
      inputs.check(permute(inputs.whole(dtype, {3, 1003, run}), {1, 0, 2}));
      inputs.check(reduce(Combiner::Max, inputs.whole(dtype, {1003, run}), {1}));
    }
  }
}

TEST_CASE("pieces that take turns are interleaved") {
  for (const DType dtype : kOneOfEachWidth) {
    for (const std::int64_t turns : {2, 3, 4, 7}) {
      Inputs inputs;
      NodeList pieces;
      std::vector<Placement> placements;
      for (std::int64_t k = 0; k < turns; ++k) {
        pieces.push_back(inputs.whole(dtype, {3, 37}));
        placements.push_back({{0, k}, {1, turns}});
      }
      inputs.check(piecewise(dtype, {3, 37 * turns}, pieces, placements));
    }
  }
}

TEST_CASE("gathers read rows and single elements") {
  for (const DType dtype : kOneOfEachWidth) {
    Inputs inputs;
    const NodePtr table = inputs.whole(dtype, {9, 37});
    inputs.check(gather(table, {Gather::kIndexed, 1}, {broadcast(inputs.whole(DType::Int64, {5, 1}, 0, 8), {5, 37})}));
    inputs.check(gather(table, {0, Gather::kIndexed}, {inputs.whole(DType::Int64, {9, 21}, 0, 36)}));
  }
}

TEST_CASE("a join of many pieces reaches every tile") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {300, 700});
  for (const std::size_t axis : {0U, 1U}) {
    std::vector<NodePtr> pieces;
    pieces.reserve(200);
    for (std::int64_t k = 0; k < 200; ++k) pieces.push_back(slice(x, axis, k * 7 % 250, 1 + k % 5));
    inputs.check(concatenate(pieces, axis));
    inputs.check(scan(Combiner::Sum, {concatenate(pieces, axis)}, 0));
  }
}

TEST_CASE("a stack of shifted copies, each with edges of its own, is right under any fold") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {1, 41, 150});
  const auto rolled = [](const NodePtr& y, std::size_t axis, std::int64_t by) {
    return concatenate({slice(y, axis, y->shape[axis] - by, by), slice(y, axis, 0, y->shape[axis] - by)}, axis);
  };
  std::vector<NodePtr> copies;
  copies.reserve(12);
  for (std::int64_t k = 0; k < 12; ++k) copies.push_back(rolled(rolled(x, 1, k % 3), 2, k));
  const NodePtr stack = concatenate(copies, 0);
  inputs.check(stack);
  for (const std::size_t axis : {0U, 1U, 2U}) {
    inputs.check(scan(Combiner::Sum, {stack}, axis));
    inputs.check(reduce(Combiner::Sum, stack, {axis}));
    inputs.check(reduce(Combiner::Max, stack, {axis}));
  }
}

TEST_CASE("rows that are reshaped to another length and back are read along diagonals") {
  Inputs inputs;
  const NodePtr scores = inputs.whole(DType::Float32, {3, 40, 79}, -99, 99);
  const NodePtr padded = concatenate({constant(DType::Float32, {3, 40, 1}, 0), add(scores, scores)}, 2);
  const NodePtr shifted = reshape(slice(reshape(padded, {3, 80, 40}), 1, 1, 79), {3, 40, 79});
  for (const std::int64_t columns : {40, 41, 79}) inputs.check(slice(shifted, 2, 0, columns));
}

TEST_CASE("lanes tell their pieces apart past position 2^31") {
  constexpr std::int64_t kLong = (std::int64_t{1} << 31) + 5;
  Inputs inputs;
  const auto repeated = [&](double value, std::int64_t count) {
    return broadcast(inputs.of(DType::Float32, {1}, {value}), {count});
  };
  const NodePtr total =
      reduce(Combiner::Sum, concatenate({repeated(0, kLong), repeated(3, 7), repeated(100, 2)}, 0), {0});
  CHECK(inputs.run(total) == inputs.run(repeated(221, 1)));
}

TEST_CASE("scans and reductions are exact on whole numbers") {
  for (const DType dtype : kRealDTypes) {
    for (const Combiner combiner : {Combiner::Sum, Combiner::Product, Combiner::Max, Combiner::Min}) {
      if (dtype == DType::Bool && combiner < Combiner::Max) continue;
      INFO(name_of(combiner));
      Inputs inputs;
      const Shape shape = {3, 11, 37};
      const NodePtr x = combiner == Combiner::Product
                            ? inputs.of(dtype, shape, {1, -1, 1, 1, 1, 2, 1, -1, 1, 1, 1, 1, 1})
                            : inputs.whole(dtype, shape, -20, 20);
      for (const std::size_t axis : {1U, 2U}) {
        inputs.check(scan(combiner, {x}, axis));
        inputs.check(reduce(combiner, x, {axis}));
      }
    }
  }
}

TEST_CASE("reductions take any set of axes") {
  for (const Shape& shape : {Shape{5, 7, 19}, Shape{70, 33, 131}, Shape{3, 2, 50'001}, Shape{20'001, 3, 2}}) {
    Inputs inputs;
    const NodePtr x = inputs.whole(DType::Float32, shape);
    const NodePtr joined = concatenate({x, slice(x, 2, 0, 1), x}, 2);
    for (const std::vector<std::size_t>& axes :
         {std::vector<std::size_t>{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}, {0, 1, 2}}) {
      inputs.check(reduce(Combiner::Sum, x, axes));
      inputs.check(reduce(Combiner::Sum, joined, axes));
    }
  }
}

TEST_CASE("scans that round stay close to the reference") {
  for (const auto& [dtype, tolerance] : {std::pair(DType::Float32, 2e-7), std::pair(DType::Float64, 1e-14)}) {
    for (const std::size_t axis : {0U, 1U}) {
      Inputs inputs;
      const NodePtr a = inputs.uniform(dtype, {23, 53}, -1, 1);
      const NodePtr b = inputs.uniform(dtype, {23, 53}, -1, 1);
      inputs.check_near(scan(Combiner::LogSumExp, {a}, axis), tolerance);
      inputs.check_near(scan(Combiner::Linear, {a, b}, axis), tolerance);
      inputs.check(scan(Combiner::ComplexProductReal, {a, b}, axis));
      inputs.check(scan(Combiner::ComplexProductImaginary, {a, b}, axis));
    }
  }
}

TEST_CASE("a log-sum-exp along the lanes takes infinities, NaN and terms of any size") {
  for (const double odd : {-HUGE_VAL, HUGE_VAL, std::nan(""), 900.0, -900.0, 1e-30}) {
    for (const std::size_t count : {1U, 5U, 21U}) {
      std::vector<double> terms(count, odd);
      for (const double usual : {0.5, -40.0, 3.0, 3.0, odd, -1e4, 700.0, 2.0}) terms.insert(terms.end(), 3, usual);
      Inputs inputs;
      inputs.check(scan(Combiner::LogSumExp, {inputs.of(DType::Float32, {std::ssize(terms)}, terms)}, 0), 1);
    }
  }
}

TEST_CASE("regrouping never changes where a scan overflows or underflows") {
  const auto check = [](Combiner combiner, const std::vector<double>& pattern) {
    for (std::size_t before = 0; before < 18; ++before) {
      std::vector<double> values(before, combiner == Combiner::Sum ? 0 : 1);
      values.insert(values.end(), pattern.begin(), pattern.end());
      values.resize(40, combiner == Combiner::Sum ? 0 : 1);
      Inputs inputs;
      NodeList operands = {inputs.of(DType::Float64, {40}, values)};
      if (combiner == Combiner::Linear)
        operands.push_back(inputs.of(DType::Float64, {40},
                                     {0x1p900, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
      INFO(name_of(combiner) << " from " << pattern[0] << " after " << before);
      inputs.check(scan(combiner, operands, 0));
    }
  };
  check(Combiner::Product, {0x1p-1000, 0x1p1000, 0x1p1000, 0x1p-1000});
  check(Combiner::Product, {0x1p1000, 0x1p-1000, 0x1p-1000, 0x1p1000});
  check(Combiner::Product, {0x1p1000, 0x1p100, 0x1p-100, 0x1p-1000});
  check(Combiner::Product, {0x1p-1000, 0x1p-100, 0x1p100, 0x1p1000});
  check(Combiner::Product, {0, 0x1p1000, 0x1p1000});
  check(Combiner::Sum, {-0x1p1023, 0x1p1023, 0x1p1023, -0x1p1023});
  check(Combiner::Sum, {0x1p1023, 0x1p1023, -0x1p1023, -0x1p1023});
  check(Combiner::Linear, {1, 0x1p-600, 0x1p-600, 0x1p600, 0x1p600});
  check(Combiner::Linear, {1, 0, 0x1p600, 0x1p600});
  for (const Combiner combiner : {Combiner::Max, Combiner::Min, Combiner::Sum})
    check(combiner, {2, -HUGE_VAL, HUGE_VAL, std::nan(""), 3});
}

TEST_CASE("states pass from cell to cell") {
  for (const Shape& shape : {Shape{3, 13, 21}, Shape{40, 39, 150}}) {
    for (const std::size_t axis : {1U, 2U}) {
      Inputs inputs;
      const NodePtr x = inputs.whole(DType::Float32, shape);
      inputs.check(anova(x, axis));
      const NodePtr joined = concatenate({x, slice(x, 2, 1, 3), x}, 2);
      for (const std::int64_t lag : {1, 3, 8}) {
        inputs.check(lagged_difference(lagged_difference(scan(Combiner::Sum, {joined}, axis), axis, lag), axis, 1));
      }
    }
  }
}

TEST_CASE("the states of a tall tile take little room") {
  Inputs inputs;
  const NodePtr table = anova(inputs.whole(DType::Float32, {2001, 9, 64}), 1);
  const NodePtr score = reduce(Combiner::Sum, slice(table, 1, 9, 1), {2});
  inputs.check(score);
  CHECK(runtime::cpu_backend().compile({{{score}}})->workspace_bytes() < 1 << 20);
}

TEST_CASE("large outputs are right at any alignment") {
  for (const auto& [dtype, width] : {std::pair(DType::Float32, 1024),
                                     {DType::Float32, 1029},
                                     {DType::Float64, 515},
                                     {DType::Int16, 2051},
                                     {DType::Int8, 4098}}) {
    Inputs inputs;
    const Shape shape = {7701, width};
    inputs.check(add(broadcast(inputs.whole(dtype, {7701, 1}, -50, 50), shape),
                     broadcast(inputs.whole(dtype, {width}, -50, 50), shape)));
  }
}

TEST_CASE("large reductions over an outer axis, which fold several rows at a time, leave none out") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {50, 143, 151});
  const NodePtr scale = broadcast(inputs.whole(DType::Float32, {143, 1}), x->shape);
  inputs.check(reduce(Combiner::Sum, elementwise(Op::Mul, {x, scale}), {1}));
  inputs.check(reduce(Combiner::Sum, x, {0, 1}));
  inputs.check(reduce(Combiner::Sum, permute(x, {2, 1, 0}), {1}));
}

TEST_CASE("transposed inputs are read in blocks") {
  for (const DType dtype : kOneOfEachWidth) {
    Inputs inputs;
    const NodePtr x = permute(inputs.whole(dtype, {2, 301, 211}), {0, 2, 1});
    const NodePtr y = permute(inputs.whole(dtype, {2, 301, 211}), {0, 2, 1});
    inputs.check(elementwise(Op::Max, {x, y}));
    inputs.check(scan(Combiner::Max, {x}, 2));
    inputs.check(elementwise(Op::Max, {slice(x, 1, 210, 211, -1), y}));
  }
}

TEST_CASE("long kernels, which interleave their vectors, give the same results") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {300, 39, 151});
  for (const std::size_t axis : {1U, 2U}) {
    const NodePtr table = anova(x, axis);
    inputs.check(table);
    inputs.check(reduce(Combiner::Max, lagged_difference(table, axis, 2), {axis}));
  }
}

TEST_CASE("large scans down short rows, whose states stay in registers, give the same results") {
  for_each_target([] {
    for (const std::int64_t columns : {8, 13, 64}) {
      Inputs inputs;
      const NodePtr table = anova(inputs.whole(DType::Float32, {(1 << 15) / columns, 39, columns}), 1);
      inputs.check(table);
      inputs.check(slice(table, 1, 39, 1));
    }
  });
  Inputs inputs;
  inputs.check(scan(Combiner::Max, {inputs.whole(DType::Int32, {4100, 39, 32}, -999, 999)}, 1));
  inputs.check(scan(Combiner::Sum, {inputs.whole(DType::Float32, {4100, 39, 32})}, 1));
}

TEST_CASE("many rows of about a vector, which go several at a time or as a loop, give the same results") {
  for_each_target([] {
    for (const std::int64_t length : {8, 9, 16, 17}) {
      Inputs inputs;
      const NodePtr x = inputs.whole(DType::Float32, {(1 << 20) / length + 3, length}, -2, 2);
      inputs.check(scan(Combiner::Product, {x}, 1));
      inputs.check(lagged_difference(scan(Combiner::Sum, {x}, 1), 1, 2));
    }
  });
}

TEST_CASE("a scan that is cut into chunks for the threads carries all that came before") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {1 << 20});
  inputs.check(scan(Combiner::Sum, {scan(Combiner::Max, {scan(Combiner::Sum, {x}, 0)}, 0)}, 0));
  inputs.check(scan(Combiner::Sum, {inputs.whole(DType::Int32, {400'000, 3})}, 0));
}

TEST_CASE("a permutation of four axes gives each element its place") {
  Inputs inputs;
  const NodePtr x = inputs.whole(DType::Float32, {17, 9, 21, 35}, -999, 999);
  for (std::vector<std::size_t> order{0, 1, 2, 3}; std::ranges::next_permutation(order).found;) {
    inputs.check(add(permute(x, order), permute(scan(Combiner::Sum, {x}, 3), order)));
  }
}

TEST_CASE("one thread gives the same bits as several") {
  Inputs inputs;
  const NodePtr x = inputs.uniform(DType::Float64, {301, 517}, -1, 1);
  const NodePtr flat = reshape(x, {301 * 517});
  for (const NodePtr& result :
       {reduce(Combiner::Sum, x, {0}), reduce(Combiner::Sum, x, {0, 1}), scan(Combiner::Sum, {flat}, 0),
        scan(Combiner::Sum, {x}, 1), matmul(x, permute(x, {1, 0}))}) {
    const std::string in_parallel = inputs.run(result);
    CHECK(testing::holds_in_child([&] {
      set_num_threads(1);
      return inputs.run(result) == in_parallel;
    }));
  }
}

TEST_CASE("the code uses the target's widest vectors, and never contracts") {
  Inputs inputs;
  const Graph graph = {{{anova(inputs.whole(DType::Float32, {64, 39, 64}), 1)}}};
  for_each_target([&] {
    const std::string target = std::getenv("WEFT_CPU_TARGET");
    const std::string registers = target == "sse2" ? "xmm" : target == "avx2" ? "ymm" : "zmm";
    const std::string assembly = runtime::cpu_backend().explain(graph, runtime::Emit::Asm);
    for (const char* instruction : {"mulps", "addpd"}) {
      const std::size_t start = assembly.find(instruction);
      REQUIRE(start != std::string::npos);
      CHECK_THAT(assembly.substr(start, assembly.find('\n', start) - start), ContainsSubstring(registers));
    }
    CHECK_THAT(assembly, !ContainsSubstring("fmadd"));
    if (target != "sse2") CHECK_THAT(assembly, ContainsSubstring(target == "avx2" ? "vmaskmovps" : "{z}"));
  });
}

TEST_CASE("an unknown target is refused") {
  const Variable target("WEFT_CPU_TARGET", "neon");
  CHECK_THROWS_WITH(Inputs().run(iota(3)), ContainsSubstring("must be sse2, avx2 or avx512, but it is 'neon'"));
}
