#include "cases.h"

#include <engine/loop.h>
#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "support/random_graph.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

using namespace engine;
using enum DType;

constexpr double kInfinity = INFINITY;
constexpr double kNan = NAN;

NodePtr product(const NodePtr& x, std::size_t axis) { return scan(Combiner::Product, {x}, axis); }
NodePtr sum(const NodePtr& x, const std::vector<std::size_t>& axes) { return reduce(Combiner::Sum, x, axes); }

NodePtr position_encoding(const NodePtr& position, const NodePtr& frequency) {
  const Shape half{position->shape[0], frequency->shape[0]};
  const NodePtr angle = apply(Op::Mul, broadcast(position, half), frequency);
  return piecewise(Float32, {half[0], 2 * half[1]}, {elementwise(Op::Sin, {angle}), elementwise(Op::Cos, {angle})},
                   {{{0, 0}, {1, 2}}, {{0, 1}, {1, 2}}});
}

NodePtr transmittance(const NodePtr& alpha) {
  const NodePtr clear = apply(Op::Add, apply(Op::Sub, filled(alpha, 1), alpha), filled(alpha, 1e-10));
  const NodePtr padded = concatenate({filled(slice(alpha, 1, 0, 1), 1), clear}, 1);
  return apply(Op::Mul, alpha, slice(product(padded, 1), 1, 0, alpha->shape[1]));
}

NodePtr merge_tiles(Inputs& in, std::int64_t rows) {
  Nodes strips;
  for (int strip = 0; strip < 4; ++strip) {
    Nodes tiles(4);
    for (NodePtr& tile : tiles) tile = in.real(Float32, {rows, 1024});
    strips.push_back(concatenate(tiles, 1));
  }
  const NodePtr merged = slice(slice(concatenate(strips, 0), 0, 0, 4 * rows - 3), 1, 0, 4091);
  return apply(Op::Add, apply(Op::Mul, merged, filled(merged, 2)), filled(merged, 1));
}

/// One result for each op that takes the dtype, on every pair of some awkward values.
NodePtr all_ops(Inputs& in, DType dtype, bool exact) {
  const std::vector<double> values{0,    -0.0, 1,  -1,    2,    -2.5,      0.5,        3,   7,
                                   -128, 31,   64, 1e-40, 1e30, kInfinity, -kInfinity, kNan};
  const Shape square{std::ssize(values), std::ssize(values)};
  const NodePtr x = broadcast(in.repeating(dtype, {square[0], 1}, values), square);
  const NodePtr y = broadcast(in.repeating(dtype, {square[1]}, values), square);
  const NodePtr divisor = elementwise(Op::Where, {apply(Op::Equal, y, filled(y, 0)), filled(y, 5), y});
  Nodes results;
  for (Op op = Op::Neg; op <= Op::LessEqual; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    const bool rounds = traits_of(op).kind == OpTraits::Kind::Function && is_floating(dtype);
    if (!accepts(op, dtype) || rounds == exact) continue;
    const NodePtr result = arity(op) == 1 ? elementwise(op, {x}) : apply(op, x, can_fault(op, dtype) ? divisor : y);
    results.push_back(cast(result, dtype));
  }
  for (DType via = Bool; exact && via <= Float64; via = static_cast<DType>(static_cast<int>(via) + 1)) {
    results.push_back(cast(cast(x, via), dtype));
  }
  return concatenate(results, 0);
}

}  // namespace

NodePtr anova(const NodePtr& x, std::int64_t order) {
  const std::int64_t fields = x->shape[1];
  NodePtr previous = constant(x->dtype, {x->shape[0], fields + 1, x->shape[2]}, bits_from_double(1, x->dtype));
  for (std::int64_t t = 0; t < order; ++t) {
    const NodePtr term = apply(Op::Mul, slice(x, 1, t, fields - t), slice(previous, 1, t, fields - t));
    const NodePtr updated = apply(Op::Add, filled(term, 0), term);
    previous = cumsum(overwrite(filled(previous, 0), updated, {{0, t + 1, 0}, {1, 1, 1}}), 1);
  }
  return previous;
}

std::vector<Case> headline_cases(std::int64_t scale) {
  const Shape fields{std::max<std::int64_t>(8192 / scale, 1024), scale == 1 ? 39 : 6, 64};
  return {
      {"anova", [&](Inputs& in) -> Nodes { return {anova(in.real(Float32, fields), 3)}; }},
      {"anova_score",
       [&](Inputs& in) -> Nodes { return {sum(slice(anova(in.real(Float32, fields), 3), 1, fields[1], 1), {2})}; }, 1},
      {"position_encoding",
       [&](Inputs& in) -> Nodes {
         return {position_encoding(in.whole(Float32, {8192 / scale, 1}, 0, 8191), in.real(Float32, {512}, 0, 1))};
       },
       2},
      {"cat_diff",
       [&](Inputs& in) -> Nodes {
         Nodes parts(4);
         for (std::size_t k = 1; k < parts.size(); ++k) parts[k] = in.real(Float32, {4096 / scale, 1365});
         parts[0] = slice(parts[1], 1, 0, 1);
         return {diff(diff(diff(concatenate(parts, 1), 1), 1), 1)};
       }},
      {"transmittance",
       [&](Inputs& in) -> Nodes { return {transmittance(in.real(Float32, {65536 / scale, 192}, 0, 0.1))}; }, 1},
      {"merge_tiles", [&](Inputs& in) -> Nodes { return {merge_tiles(in, 1024 / scale)}; }},
  };
}

std::vector<Case> arithmetic_cases() {
  std::vector<Case> cases;
  for (const DType dtype : {Bool, UInt8, Int8, Int16, Int32, Int64, Float16, BFloat16, Float32, Float64}) {
    cases.emplace_back(fmt::format("exact ops of {}", name_of(dtype)),
                       [&](Inputs& in) -> Nodes { return {all_ops(in, dtype, true)}; });
    if (!is_floating(dtype)) continue;
    cases.emplace_back(
        fmt::format("math of {}", name_of(dtype)), [&](Inputs& in) -> Nodes { return {all_ops(in, dtype, false)}; }, 4);
  }
  cases.emplace_back("no contraction", [](Inputs& in) -> Nodes {
    const NodePtr a = in.repeating(Float32, {40}, {1 + 0x1p-12});
    const NodePtr b = in.repeating(Float32, {40}, {1 + 0x1p-12});
    return {apply(Op::Sub, apply(Op::Mul, a, a), apply(Op::Mul, b, b))};
  });
  return cases;
}

std::vector<Case> fold_cases() {
  std::vector<Case> cases;
  // Teams within a warp, across warps and around their neighbours; threads alone; and scans that are split.
  const std::vector<std::pair<Shape, std::size_t>> walks{{{700, 3}, 1},    {{300, 61}, 1},    {{5, 4000}, 1},
                                                         {{3, 900, 5}, 1}, {{600, 40}, 0},    {{40, 20, 70}, 1},
                                                         {{70001}, 0},     {{2, 9000, 4}, 1}, {{700, 1500}, 0}};
  for (const auto& walk : walks) {
    const Shape& shape = walk.first;
    const std::size_t axis = walk.second;
    const std::string where = fmt::format(" along {} of {}", axis, to_string(shape));
    cases.emplace_back("chained sums" + where, [&](Inputs& in) -> Nodes {
      const NodePtr x = in.whole(Float32, shape);
      return {diff(cumsum(apply(Op::Mul, cumsum(x, axis), x), axis), axis, std::min<std::int64_t>(shape[axis] - 1, 7))};
    });
    cases.emplace_back("reductions" + where, [&](Inputs& in) -> Nodes {
      const NodePtr x = in.whole(Float32, shape, -999, 999);
      return {apply(Op::Sub, x, reduce(Combiner::Max, x, {axis})), sum(x, {axis})};
    });
  }
  for (const std::int64_t rows : {2, 150}) {
    const Shape shape{rows, 3000 / rows + 41};
    cases.emplace_back(
        fmt::format("every combiner on {} rows", rows),
        [&](Inputs& in) -> Nodes {
          const NodePtr a = in.real(Float32, shape, 0.99, 1.01);
          const NodePtr b = in.real(Float32, shape, -0.02, 0.02);
          return {product(a, 1),
                  reduce(Combiner::Product, a, {1}),
                  scan(Combiner::Min, {b}, 1),
                  scan(Combiner::LogSumExp, {b}, 1),
                  scan(Combiner::Linear, {a, b}, 1),
                  scan(Combiner::ComplexProductReal, {a, b}, 1),
                  scan(Combiner::ComplexProductImaginary, {a, b}, 1)};
        },
        1);
    cases.emplace_back(fmt::format("products that overflow out of order on {} rows", rows), [&](Inputs& in) -> Nodes {
      const NodePtr huge =
          concatenate({in.repeating(Float64, {rows, 1}, {0}), in.repeating(Float64, shape, {1e200})}, 1);
      const NodePtr swings = in.repeating(Float64, {rows, 400}, {0x1p900, 0x1p-900, 0x1p-900, 0x1p900});
      return {product(huge, 1), reduce(Combiner::Product, huge, {1}), product(swings, 1),
              scan(Combiner::Linear, {huge, filled(huge, 0)}, 1)};
    });
    cases.emplace_back(fmt::format("zeros of masks and of underflows on {} rows", rows), [&](Inputs& in) -> Nodes {
      const NodePtr masked = in.repeating(Float64, shape, {2, -1, 0.5, 1, 1, 1, 1, 1, 1, 0, 0x1p400, 0x1p400, 0x1p400});
      const NodePtr sinking = in.repeating(Float64, {rows, 400}, {1, 1, 1, 0x1p-400, 0x1p-700, 0x1p700, 0x1p400, 1});
      const NodePtr pulse =
          concatenate({in.repeating(Float64, {rows, 1}, {1}), in.repeating(Float64, {rows, 399}, {0})}, 1);
      return {product(masked, 1), product(sinking, 1), scan(Combiner::Linear, {sinking, pulse}, 1),
              scan(Combiner::Linear, {in.whole(Float64, shape, 0, 1), in.whole(Float64, shape, -1, 1)}, 1)};
    });
  }
  cases.emplace_back("special values and narrow types", [](Inputs& in) -> Nodes {
    const NodePtr special =
        in.repeating(Float32, {4, 75}, {1, -kInfinity, -kInfinity, 2, 3, kInfinity, 5, kNan, 1, 1, 1});
    return {cumsum(special, 1), scan(Combiner::Max, {special}, 1), cumsum(in.repeating(Float16, {4096}, {1}), 0),
            diff(cumsum(in.whole(Int8, {9, 333}, -99, 99), 1), 1),
            reduce(Combiner::Max, in.whole(Bool, {50, 4}, 0, 1), {1})};
  });
  cases.emplace_back("wide accumulators in a split scan", [](Inputs& in) -> Nodes {
    return {cumsum(concatenate({in.repeating(Float32, {1}, {0x1p24}), in.repeating(Float32, {65535}, {1})}, 0), 0)};
  });
  cases.emplace_back("reductions over several axes and across a scan", [](Inputs& in) -> Nodes {
    const NodePtr x = in.whole(Int32, {37, 50, 41});
    return {sum(x, {0, 2}), sum(x, {0, 1, 2}), sum(cumsum(x, 1), {2})};
  });
  return cases;
}

std::vector<Case> layout_cases() {
  const auto pieces = [](Inputs& in, std::int64_t count, const Shape& shape, std::size_t axis) {
    Nodes parts(static_cast<std::size_t>(count));
    for (NodePtr& part : parts) part = in.whole(Int32, shape, -999, 999);
    return concatenate(parts, axis);
  };
  return {
      {"cat of 3000 inputs", [&](Inputs& in) -> Nodes { return {pieces(in, 3000, {7}, 0)}; }},
      {"cat of 300 columns", [&](Inputs& in) -> Nodes { return {pieces(in, 300, {90, 3}, 1)}; }},
      {"overlapping strided writes",
       [](Inputs& in) -> Nodes {
         NodePtr x = in.whole(Int16, {120, 500});
         for (std::int64_t k = 0; k < 40; ++k)
           x = overwrite(x, in.whole(Int16, {15, 60}, 0, 999), {{k, 3 * k}, {5, 1 + k % 6}});
         return {x};
       }},
      {"packs of every width",
       [](Inputs& in) -> Nodes {
         const Shape shape{20003};
         return {cast(in.real(Float16, shape), Float64), cast(in.whole(Int64, shape), Bool),
                 elementwise(Op::Neg, {in.whole(Int8, shape)}), diff(in.real(Float32, shape), 0)};
       }},
      {"short and transposed rows",
       [](Inputs& in) -> Nodes {
         return {slice(in.real(Float32, {3000, 9}), 1, 1, 7), slice(in.real(Float32, {40, 30, 21}), 2, 19, 19, -1),
                 permute(in.real(Float32, {170, 131}), {1, 0})};
       }},
      {"gathers",
       [](Inputs& in) -> Nodes {
         const NodePtr index = in.whole(Int64, {600, 1}, -50, 49);
         const NodePtr rows = broadcast(apply(Op::WrapIndex, index, filled(index, 50)), {600, 64});
         return {gather(in.real(Float32, {50, 64}), {Gather::kIndexed, 1}, {rows})};
       }},
      {"more tiles than the stand-in's grid",
       [](Inputs& in) -> Nodes { return {sum(broadcast(in.whole(UInt8, {1100, 1}), {1100, 8192}), {1})}; }},
  };
}

std::vector<Case> library_cases() {
  const auto scatters = [](Inputs& in, DType dtype, const Shape& base, const NodePtr& index,
                           std::size_t axis) -> Nodes {
    const NodePtr values = in.real(dtype, index->shape, -99, 99);
    const NodePtr into = in.real(dtype, base);
    Nodes results{scatter(into, axis, index, values)};
    for (const Op op : {Op::Add, Op::Mul, Op::Min, Op::Max}) results.push_back(scatter(into, axis, index, values, op));
    return results;
  };
  const auto products = [](Inputs& in, std::int64_t depth) -> Nodes {
    const NodePtr a = in.whole(Float32, {2, 3, 17, depth});
    const NodePtr b = in.whole(Float32, {2, 3, depth, 5});
    const NodePtr wide = in.whole(Float64, {depth + 3, depth + 3});
    return {matmul(a, b), matmul(permute(b, {0, 1, 3, 2}), permute(a, {0, 1, 3, 2})),
            matmul(a, broadcast(slice(b, 1, 0, 1), b->shape)),
            matmul(slice(wide, 0, 11, 12, -1), slice(wide, 1, 0, 6, 2)),
            matmul(slice(wide, 0, 3, 1), slice(wide, 1, 5, 1))};
  };
  return {
      {"small matmul, which is generated", [&](Inputs& in) { return products(in, 9); }},
      {"matmul", [&](Inputs& in) { return products(in, 513); }},
      {"matmul in half precision",
       [](Inputs& in) -> Nodes {
         const auto widened = [&](DType dtype, const Shape& shape) { return cast(in.whole(dtype, shape), Float32); };
         return {matmul(widened(Float16, {9, 515}), permute(widened(Float16, {20, 515}), {1, 0}), Float16),
                 matmul(widened(BFloat16, {2, 9, 520}), in.whole(Float32, {2, 520, 8}), BFloat16)};
       }},
      {"matmul without TF32",
       [](Inputs& in) -> Nodes {
         return {matmul(in.repeating(Float32, {256, 256}, {1 + 0x1p-14}), in.repeating(Float32, {256, 256}, {1}))};
       }},
      {"sort of short rows",
       [](Inputs& in) -> Nodes {
         const NodePtr x =
             in.repeating(Float32, {90, 23}, {3, kNan, -0.0, 0, -kInfinity, 1e-40, -2, 3, kInfinity, -kNan});
         return {argsort(x, 23, false), argsort(x, 5, true), argsort(permute(x, {1, 0}), 90, true)};
       }},
      {"sort of long rows",
       [](Inputs& in) -> Nodes {
         return {argsort(in.whole(Int64, {2, 9001}, -500, 500), 9001, false),
                 argsort(in.real(BFloat16, {1025}), 10, true), argsort(in.whole(Bool, {3, 1}, 0, 1), 1, false)};
       }},
      {"the first few of long rows",
       [](Inputs& in) -> Nodes {
         return {argsort(in.whole(Int64, {2, 9001}, -500, 500), 256, false),
                 argsort(in.repeating(Float32, {3, 2050}, {kNan}), 7, false)};
       }},
      {"scatter into a few bins",
       [](Inputs& in) -> Nodes {
         const NodePtr many = in.repeating(Int64, {70'000}, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0});
         const NodePtr index = in.whole(Int64, {2, 900, 3}, 0, 2);
         return {scatter(in.whole(Float32, {2}), 0, many, in.whole(Float32, many->shape), Op::Add),
                 scatter(in.real(Float32, {2, 3, 3}), 1, index, in.real(Float32, index->shape), Op::Max),
                 scatter(in.whole(Float32, {2, 3, 3}), 1, index, in.whole(Float32, index->shape), Op::Add)};
       }},
      {"nonzero", [](Inputs& in) -> Nodes { return {true_positions(in.repeating(Bool, {50001}, {1, 0, 1}), 33334)}; }},
      {"scatter along rows",
       [&](Inputs& in) { return scatters(in, Float32, {9, 20}, in.whole(Int64, {7, 1500}, 0, 19), 1); }},
      {"scatter of whole rows",
       [&](Inputs& in) {
         return scatters(in, Int16, {2, 11, 40}, broadcast(in.whole(Int64, {200, 1}, 0, 10), {2, 200, 33}), 1);
       }},
  };
}

std::vector<Case> fourier_cases() {
  using enum Fourier::Kind;
  // Each kind from a buffer that is read again afterwards, from one that is not aligned, and with a window.
  const auto transforms = [](Inputs& in, DType dtype, std::int64_t length) {
    Nodes results;
    for (const Fourier::Kind kind : {Forward, Backward, FromReal, ToReal}) {
      const Fourier transform{kind, length};
      Shape shape = transform.input_row();
      const NodePtr window = in.real(dtype, shape);
      shape.insert(shape.begin(), 3);
      const NodePtr x = in.real(dtype, shape);
      const NodePtr shifted = slice(in.real(dtype, {element_count(shape) + 1}), 0, 1, element_count(shape));
      results.insert(results.end(), {fourier(transform, {x}), fourier(transform, {reshape(shifted, shape)}),
                                     fourier(transform, {apply(Op::Mul, x, broadcast(window, shape))})});
    }
    return results;
  };
  const auto looped = [](Inputs& in) -> Nodes {
    const NodePtr row = stand_in(Float32, {5});
    const NodePtr state = stand_in(Float32, {5});
    const NodePtr spectrum = fourier({FromReal, 5}, {row});
    const NodeList results = loop({7,
                                   false,
                                   {{in.real(Float32, {5}), state, fourier({ToReal, 5}, {spectrum})}},
                                   {{in.real(Float32, {7, 5}), row}},
                                   {spectrum, state}});
    return {results.begin(), results.end()};
  };
  return {{"transforms of an even length", [&](Inputs& in) { return transforms(in, Float32, 6); }, 16},
          {"transforms of an odd length", [&](Inputs& in) { return transforms(in, Float64, 7); }, 16},
          {"transforms of a loop's slices", looped, 16}};
}

std::vector<Case> loop_cases() {
  using Step = std::function<NodePtr(const NodePtr&)>;
  // The next state is clamp(step(state), -3, 3) + slice, in whole numbers, so that no order of terms matters.
  const auto looped = [](const NodePtr& first, const NodePtr& slices, bool is_reversed, const Step& step) -> Nodes {
    const NodePtr state = stand_in(first->dtype, first->shape);
    const NodePtr slice = stand_in(first->dtype, first->shape);
    const NodePtr bounded = apply(Op::Max, apply(Op::Min, step(state), filled(first, 3)), filled(first, -3));
    const NodePtr next = apply(Op::Add, bounded, slice);
    const NodeList results =
        loop({slices->shape[0], is_reversed, {{first, state, next}}, {{slices, slice}}, {bounded}});
    return {results.begin(), results.end()};
  };
  const Step negate = [](const NodePtr& x) { return elementwise(Op::Neg, {x}); };
  return {
      {"pointwise, in packs",
       [&](Inputs& in) {
         return looped(in.whole(Float16, {1 << 16}), in.whole(Float16, {11, 1 << 16}), false, negate);
       }},
      {"pointwise, with time last",
       [&](Inputs& in) {
         return looped(in.whole(Int32, {70}), permute(in.whole(Int32, {70, 301}), {1, 0}), true, negate);
       }},
      {"one channel",
       [&](Inputs& in) { return looped(in.whole(Float64, {}), in.whole(Float64, {1001}), false, negate); }},
      {"a reduction and a small product, within tiles",
       [&](Inputs& in) {
         const NodePtr weight = in.whole(Float32, {33, 33});
         return looped(in.whole(Float32, {90, 33}), in.whole(Float32, {7, 90, 33}), true, [&](const NodePtr& x) {
           return apply(Op::Sub, matmul(x, weight), broadcast(sum(x, {1}), x->shape));
         });
       }},
      {"a state in shared memory, cut along its columns",
       [&](Inputs& in) {
         return looped(in.whole(Float16, {3, 20, 1501}), in.whole(Float16, {4, 3, 20, 1501}), false,
                       [](const NodePtr& x) { return concatenate({slice(x, 1, 1, 19), slice(x, 1, 0, 1)}, 1); });
       }},
      {"a state in shared memory, in many cells",
       [&](Inputs& in) {
         return looped(in.whole(Int32, {70, 1200}), in.whole(Int32, {5, 70, 1200}), true, [](const NodePtr& x) {
           Nodes pieces;
           for (std::int64_t k = 0; k < 40; ++k) pieces.push_back(slice(x, 1, k * k % 39 * 30, 30));
           return concatenate(pieces, 1);
         });
       }},
      {"a library's product, on slices that are not aligned",
       [&](Inputs& in) {
         const NodePtr weight = in.whole(Float32, {515, 515});
         return looped(in.whole(Float32, {3, 515}), in.whole(Float32, {4, 3, 515}), false,
                       [&](const NodePtr& x) { return matmul(x, weight); });
       }},
      {"a scan that is split among blocks",
       [&](Inputs& in) {
         return looped(in.whole(Float32, {70'001}), in.whole(Float32, {3, 70'001}), false,
                       [](const NodePtr& x) { return cumsum(x, 0); });
       }},
  };
}

std::vector<Case> random_cases() {
  std::vector<Case> cases;
  for (const std::uint64_t seed : seeds(40)) {
    RandomGraph random = random_graph(seed, seed % 2 == 0 ? 2500 : 150'000);
    std::vector<Bytes> inputs;
    for (const std::vector<std::int64_t>& values : random.inputs) {
      Bytes& bytes = inputs.emplace_back(values.size() * sizeof(std::int64_t));
      std::memcpy(bytes.data(), values.data(), bytes.size());
    }
    cases.emplace_back(fmt::format("seed {}", seed), std::move(random.graph), std::move(inputs));
  }
  return cases;
}

std::vector<RandomProgram> random_programs() {
  std::vector<RandomProgram> programs;
  for (const std::uint64_t seed : seeds(40)) {
    programs.push_back(random_program(seed, seed % 4 == 0 ? Repertoire::Fusion : Repertoire::Everything));
  }
  return programs;
}

}  // namespace weft::testing
