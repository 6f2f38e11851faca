// What contractions and writes by index cost, and their forms in C++.
#include <weft/weft.h>

#include "planning.h"

namespace {

using namespace weft;
using testing::given;
using testing::plan_of;
using Tensors = std::vector<Tensor>;
using Integers = std::vector<std::int64_t>;

Integers integers(const Tensor& x) { return x.to_vector<std::int64_t>(); }

TEST_CASE("einsum contracts in an order that keeps its intermediates small", "[selection]") {
  constexpr std::int64_t kLong = 4096;
  constexpr std::int64_t kSquareBytes = kLong * kLong * 4;
  const Tensor tall = given({kLong, 16});
  const Tensor wide = given({16, kLong});
  CHECK(plan_of({einsum("ij,jk,kl->il", {tall, wide, given({kLong, 16})})}).workspace_bytes < kSquareBytes / 16);
  CHECK(plan_of({einsum("ij,kl,jk->il", {wide, given({16, kLong}), tall})}).workspace_bytes < kSquareBytes / 16);
  // Too many operands to try every order.
  Tensors chain;
  for (int i = 0; i < 11; ++i) chain.push_back(i % 2 == 0 ? given({kLong, 16}) : given({16, kLong}));
  CHECK(plan_of({einsum("ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl", chain)}).workspace_bytes < kSquareBytes / 16);
}

TEST_CASE("einsum of one operand is a view", "[selection]") {
  const Tensor x = zeros({2, 2}, {.dtype = DType::Int64});
  einsum("ii->i", {x}).fill_(1);
  einsum("ij->ji", {x})[0] += 2;
  CHECK(integers(x) == Integers{3, 0, 2, 1});
}

TEST_CASE("cdist stores no differences, nor does its gradient", "[selection]") {
  constexpr std::int64_t kRows = 512;
  const Tensor a = given({kRows, 64}).requires_grad_();
  const Tensor b = given({kRows, 64}).requires_grad_();
  const Tensor distances = cdist(a, b, {.p = GENERATE(1.0, 2.0, 3.0)});
  CHECK(plan_of({distances}).workspace_bytes <= 2 * kRows * kRows * 4);
  CHECK(plan_of(grad({distances.sum()}, {a, b})).workspace_bytes <= 8 * kRows * kRows * 4);
}

TEST_CASE("A scatter of one value stores no copies of it", "[selection]") {
  const Tensor rows = given({4096}, DType::Int64);
  CHECK(plan_of({given({8192, 256}).index_fill(0, rows, 1)}).workspace_bytes < 2 * 4096 * 8);
}

TEST_CASE("unique_all gives the values, the way back and the counts", "[selection]") {
  const Tensor x = tensor({3, 3, 1, 3});
  const auto [values, inverse, counts] = x.unique_all();
  CHECK(integers(values) == Integers{1, 3});
  CHECK(integers(inverse) == Integers{1, 1, 0, 1});
  CHECK(integers(counts) == Integers{1, 3});
  CHECK(integers(x.unique_consecutive_all().counts) == Integers{2, 1, 1});
}

TEST_CASE("out_dtype keeps a product of half precision unrounded", "[selection]") {
  const Tensor row = ones({1, 257}, {.dtype = DType::BFloat16});
  CHECK(mm(row, row.t()).item<float>() == 256);
  CHECK(mm(row, row.t(), {.out_dtype = DType::Float32}).item<float>() == 257);
  CHECK(addmm(ones({1}), row, row.t(), {.out_dtype = DType::Float32}).item<float>() == 258);
  CHECK_THROWS_WITH(mm(row, row.t(), {.out_dtype = DType::Int32}), ContainsSubstring("out_dtype"));
}

TEST_CASE("masked_scatter says when its source runs out", "[selection]") {
  const Tensor x = zeros({3});
  for (const std::int64_t supply : {0, 2}) {
    CHECK_THROWS_WITH(x.masked_scatter(x == 0, ones({supply})).eval(), ContainsSubstring("fewer elements"));
  }
}

TEST_CASE("Writes by index need no values, and so work in a scan's body and in a recording", "[selection]") {
  const auto step = [](const Tensor& state, const Tensor& at) {
    const Tensor place = at.view({1});
    Tensor next = state.index_put({at}, state.median(), {.accumulate = true});
    next = next.masked_scatter(one_hot(at, 4) == 0, next.flip(0)).index_add(0, place, state.narrow(0, 0, 1));
    for (const char* reduce : {"prod", "amin", "amax", "mean"}) next = next.scatter_reduce(0, place, state, reduce);
    return std::pair{next.index_fill(0, place - 1, 3) % 11, next};
  };
  const Tensor start = tensor({1, 5, 2, 7});
  const Tensor places = tensor({2, 0, 3, 3, 1});
  Tensor expected = start.to(Device::reference());
  for (const Tensor& at : places.to(Device::reference()).unbind()) expected = step(expected, at).first;
  const Function scanned = [&](const Tensor& state, const Tensor& at) { return scan(step, state, at).first; };
  CHECK(integers(scanned({start, places})[0]) == integers(expected));

  const GraphFile graph = record(scanned, {{DType::Int64, {4}}, {DType::Int64, {5}}}).graph();
  const NamedTensors results = graph.run({{graph.input_names()[0], start}, {graph.input_names()[1], places}});
  CHECK(integers(results.at(graph.output_names()[0])) == integers(expected));
}

}  // namespace
