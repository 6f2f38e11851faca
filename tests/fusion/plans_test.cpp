// What the planner makes of common chains. Nothing here is run, so sizes are those of real work.
#include <engine/plan.h>
#include <frontend/tensor_access.h>
#include <runtime/backend.h>
#include <runtime/evaluate.h>

#include <algorithm>
#include <set>

#include "planning.h"
#include "support/workloads.h"

namespace weft::testing {
namespace {

std::int64_t bytes_of(const Tensor& tensor) { return tensor.numel() * size_of(tensor.dtype()); }

std::int64_t loads_in(const engine::Code& code) {
  return std::ranges::count_if(code.instructions, [](const auto& x) { return x.opcode == engine::Opcode::Load; });
}

std::size_t code_size(const Tensor& result) {
  const engine::KernelPlan plan = plan_of({result});
  // Cells that share a code count once for each nest, so that sharing cannot hide growth.
  std::size_t instructions = 0;
  for (const engine::Step& step : plan.steps) {
    for (const engine::Nest& nest : std::get<engine::Kernel>(step).nests) {
      std::set<std::size_t> codes;
      for (const engine::Cell& cell : nest.cells) codes.insert(cell.code);
      for (const std::size_t code : codes) instructions += plan.codes[code].instructions.size();
    }
  }
  return instructions;
}

}  // namespace

TEST_CASE("The ANOVA loop is one nest that reads x once and writes its table once") {
  const Tensor x = given({8192, 39, 64});
  const Tensor table = anova(x, GENERATE(1, 3, 12));
  const engine::Kernel kernel = only_kernel({table});
  CHECK(kernel.nests.size() == 1);
  CHECK(kernel.scratch_bytes == 0);
  CHECK(kernel.bytes_read == bytes_of(x));
  CHECK(kernel.bytes_written == bytes_of(table));
}

TEST_CASE("Chains of joins, differences and scans stay in registers") {
  const Tensor a = given({4096, 1365});
  const Tensor b = given({4096, 1365});
  CHECK(only_kernel({cat({a, b, a}, 1).diff({.n = 3, .dim = 1, .prepend = b[":, :1"]})}).nests.size() == 1);
  CHECK(only_kernel({a * cat({ones({4096, 1}), 1 - a}, 1).cumprod(1)[":, :-1"]}).nests.size() == 1);
  CHECK(only_kernel({a.flip({1}).cumsum(1).flip({1})}).nests.size() == 1);
  CHECK(only_kernel({linear_scan(a.sigmoid(), b, 0).exp().diff({.dim = 0})}).nests.size() == 1);
  CHECK(only_kernel({(a.t() + 1).flatten().exp()}).nests.size() == 1);
}

TEST_CASE("What registers cannot hold stays in the cache of one kernel") {
  const Tensor x = given({4096, 512});
  const Tensor index = given({4096, 7}, DType::Int64);
  only_kernel({anova(given({8192, 39, 64}))[":, -1, :"].sum(-1)});
  only_kernel({x.softmax(1).cumsum(1).gather(1, index)});
  only_kernel({(x * 2).layer_norm({512}).gelu()});
  only_kernel({searchsorted(x.exp().cumsum(1), given({4096, 100}))});
  only_kernel({x - x.mean(0)});
  only_kernel({x.cumsum(1) + x.flip({1}).cumsum(1).flip({1})});
}

TEST_CASE("Several outputs share their work and their inputs") {
  const Tensor x = given({4096, 512});
  const Tensor shared = x.exp().cumsum(1);
  const engine::KernelPlan plan = plan_of({shared + 1, shared * 2, shared.sum(1)});
  REQUIRE(plan.steps.size() == 1);
  std::size_t exps = 0;
  for (const engine::Code& code : plan.codes) {
    exps += static_cast<std::size_t>(
        std::ranges::count(code.instructions, engine::Op::Exp, &engine::BasicInstruction<engine::Parameter>::op));
  }
  CHECK(exps == 1);
  CHECK(only_kernel({x + 1, x * 2}).bytes_read == bytes_of(x));
}

TEST_CASE("Interleaved writes become one store") {
  const Tensor angle = given({8192, 1}) * given({512});
  const Tensor table = zeros({8192, 1024});
  table[":, 0::2"] = angle.sin();
  table[":, 1::2"] = angle.cos();
  const engine::KernelPlan plan = plan_of({table});
  REQUIRE(plan.codes.size() == 1);
  CHECK(plan.codes[0].instructions.back().operands.size() == 2);
  CHECK_THAT(engine::to_string(plan.codes[0]), !ContainsSubstring("where"));
}

TEST_CASE("A window that slides over padding tests for it only at the edge") {
  const engine::KernelPlan plan = plan_of({(given({16, 48'000}).pad({31, 0}).unfold(1, 32, 1) + given({32})).amax(-1)});
  const engine::Nest& sum = std::get<engine::Kernel>(plan.steps.at(0)).nests[0];
  CHECK(sum.axes.back().extent == 48'000);
  CHECK(sum.cells.back().axes.back().indices == engine::Interval{31, 48'000});
  CHECK_THAT(engine::to_string(plan.codes[sum.cells.back().code]), !ContainsSubstring("where"));
}

TEST_CASE("The first frame of a shifted clip is no edge, and gets a code with no choices") {
  const Tensor clip = given({2, 8, 800'000});
  Tensor shifted = zeros_like(clip);
  shifted[":, 1:"] = clip[":, :-1"];
  for (const engine::Code& code : plan_of({shifted}).codes) {
    CHECK(std::ranges::none_of(code.instructions, [](const auto& x) { return x.opcode == engine::Opcode::Within; }));
  }
}

TEST_CASE("Each piece of a stack of shifted images has its own edges, and none loads the others") {
  const Tensor image = given({8, 1, 384, 384});
  const Tensor padded = image.pad({2, 2, 2, 2});
  std::vector<Tensor> neighbours;
  neighbours.reserve(25);
  for (int k = 0; k < 25; ++k) neighbours.push_back(padded.narrow(2, k / 5, 384).narrow(3, k % 5, 384) - image);
  for (const Tensor& result : {cat(neighbours, 1), cat(neighbours, 1).amax(1)}) {
    for (const engine::Code& code : plan_of({result}).codes) CHECK(loads_in(code) <= 2);
  }
}

TEST_CASE("Large pieces get a code each, however many formulas they have") {
  std::vector<Tensor> powers{given({200'000})};
  while (powers.size() < 12) powers.push_back(powers.back() * given({200'000}));
  const engine::KernelPlan plan = plan_of({stack(powers)});
  for (const engine::Code& code : plan.codes) CHECK_THAT(engine::to_string(code), !ContainsSubstring("where"));
}

TEST_CASE("The shift of relative attention is a walk along diagonals, and copies nothing") {
  const Tensor scores = given({16, 300, 599});
  const Tensor skewed = scores.pad({1, 0}).view({16, 600, 300})[":, 1:"].reshape({16, 300, 599})["..., :300"];
  CHECK(only_kernel({skewed * 2}).nests.size() == 1);
}

TEST_CASE("A stack on the last dim writes whole rows in each tile") {
  std::vector<Tensor> columns;
  while (columns.size() < 8) columns.push_back(given({500'000}));
  const engine::Kernel kernel = only_kernel({stack(columns, -1)});
  for (const engine::NestAxis& axis : kernel.nests.at(0).axes) CHECK(axis.tile_size >= 8);
}

TEST_CASE("A small reader does not narrow the tiles of a large sum") {
  const Tensor sums = given({8, 3, 384, 384}).sum(2);
  const engine::KernelPlan plan = plan_of({cat({sums, sums[":2"]})});
  CHECK(std::get<engine::Kernel>(plan.steps.at(0)).nests.at(0).axes.back().tile_size == 384);
}

TEST_CASE("No tile takes a few pixels from each row of an image") {
  const Tensor images = given({8, 384, 384, 3});
  for (const Tensor& result : {images.cumsum(0).cumprod(1), images.sum(0).diff({.dim = 0})}) {
    for (const engine::Step& step : plan_of({result}).steps) {
      for (const engine::Nest& nest : std::get<engine::Kernel>(step).nests) CHECK(nest.axes.back().tile_size >= 256);
    }
  }
}

TEST_CASE("A permutation walks its input's rows next to its own, where blocks can be transposed") {
  const engine::KernelPlan plan = plan_of({given({16, 64, 56, 48}).permute({3, 2, 1, 0}).contiguous() * 2});
  const std::vector<engine::NestAxis> axes = std::get<engine::Kernel>(plan.steps.at(0)).nests.at(0).axes;
  CHECK(axes.back().extent == 16);
  CHECK(axes.at(axes.size() - 2).extent == 48);
}

TEST_CASE("One long scan has tiles for many threads") {
  const engine::KernelPlan plan = plan_of({given({1 << 22}).cumsum(0)});
  CHECK(element_count(std::get<engine::Kernel>(plan.steps.back()).tile_counts) >= 64);
  CHECK(plan.workspace_bytes < 1 << 16);
}

TEST_CASE("Narrow pieces are computed apart, with lanes across the rows") {
  const Tensor x = given({100'000, 3});
  std::vector<Tensor> bands(12);
  for (std::size_t k = 0; k < bands.size(); ++k) bands[k] = (x * (k + 2)).sin();
  const engine::Kernel kernel = only_kernel({cat(bands, 1)});
  CHECK(kernel.nests.at(0).cells.size() == bands.size());
  CHECK(kernel.nests.at(0).axes.back().extent == 100'000);
}

TEST_CASE("Short rows and small transforms run with lanes across the rows") {
  CHECK(only_kernel({given({100'000, 7}).cumsum(1)}).nests.at(0).axes.size() == 1);
  CHECK(only_kernel({given({100'000, 3}).matmul(given({3, 3})) + 1}).nests.back().axes.size() == 1);
}

TEST_CASE("Short rows that follow one another in memory are walked as one") {
  const Tensor x = given({100'000, GENERATE(2, 3, 9)});
  for (const Tensor& result : {x * 2, x.diff({.dim = 0}), cat({x, x[":1"], x})}) {
    const engine::Nest nest = only_kernel({result}).nests.at(0);
    CHECK(nest.axes.size() == 1);
    CHECK(nest.axes.back().extent == result.numel());
  }
}

TEST_CASE("A sum walks short rows that follow one another in memory as one") {
  const std::int64_t side = GENERATE(9, 14);
  CHECK(only_kernel({given({512, side, side}).sum({1, 2})}).nests.at(0).axes.back().extent == side * side);
  const Tensor channels_last = given({16, side, side, 256}).permute({0, 3, 1, 2});
  CHECK(only_kernel({channels_last.sum({2, 3})}).nests.at(0).axes.at(1).extent == side * side);
}

TEST_CASE("A loss and its gradient share one pass over a large input") {
  const Tensor x = given({8192, 39, 64}).requires_grad_();
  const Tensor loss = anova(x).square().mean();
  const engine::KernelPlan plan = plan_of({loss, grad({loss}, {x})[0]});
  INFO(engine::describe_plan(plan));
  CHECK(plan.steps.size() == 2);
  CHECK(plan.workspace_bytes < bytes_of(x) / 1000);
}

TEST_CASE("The gradient of a product along many short rows is a loop across them, in the kernel of its loss") {
  const Tensor x = given({65536, 192}).requires_grad_();
  const Tensor loss = x.cumprod(1).square().mean();
  const engine::KernelPlan plan = plan_of({loss, grad({loss}, {x})[0]});
  CHECK_THAT(engine::describe_plan(plan), ContainsSubstring("192 (steps of a loop) x 65536"));
  CHECK(plan.workspace_bytes < bytes_of(x) / 1000);
}

TEST_CASE("A costly value is stored, and not each cheap function of it that is read several times") {
  const Tensor costly = given({2000, 1000}).exp();
  const Tensor negative = -costly;
  const Tensor half = costly * 0.5;
  const engine::KernelPlan plan = plan_of({negative.sum(0), negative.amax(1), half.sum(0), half.amax(1)});
  INFO(engine::describe_plan(plan));
  CHECK(plan.workspace_bytes < bytes_of(costly) * 3 / 2);
}

TEST_CASE("A sum of a whole cat chooses a piece only where two meet, and keeps the totals of its rows in scratch") {
  const std::int64_t rows = GENERATE(2048, 100'000'000);
  const engine::KernelPlan plan = plan_of({cat({given({rows, 1000}), given({rows, 1003})}, 1).sum()});
  INFO(engine::describe_plan(plan));
  CHECK(plan.steps.size() == 2);
  CHECK(plan.workspace_bytes <= std::max<std::int64_t>(2048, rows / 1000));
  const std::vector<engine::Cell>& cells = std::get<engine::Kernel>(plan.steps.at(0)).nests.at(0).cells;
  REQUIRE(cells.size() == 3);
  CHECK(cells[1].axes.back().indices.size() == 16);
  for (const engine::Cell& cell : {cells[0], cells[2]}) {
    CHECK_THAT(engine::to_string(plan.codes[cell.code]), !ContainsSubstring("where"));
  }
}

TEST_CASE("A scan of which one position is read is not stored") {
  const Tensor x = given({64, 100'000}, GENERATE(DType::Float32, DType::Float64));
  for (const Tensor& scan : {x.cumsum(1), x.cumprod(1), x.cummax(1).values}) {
    CHECK(only_kernel({scan[":, -1"]}).scratch_bytes <= 64 * 8);
    CHECK(only_kernel({scan[":, 70000"]}).bytes_read == 64 * 70'001 * size_of(x.dtype()));
  }
}

TEST_CASE("A gather of a few elements computes no others") {
  const Tensor logits = given({512, 32'000});
  CHECK(plan_of({logits.log_softmax(1).gather(1, given({512, 1}, DType::Int64)).mean()}).workspace_bytes < 10'000);
  const Tensor rows = given({10}, DType::Int64);
  CHECK(only_kernel({(logits * 2).exp()[rows]}).bytes_read < bytes_of(logits) / 10);
}

TEST_CASE("An index that is expanded is checked and stored once") {
  const Tensor index = given({10'000, 1}, DType::Int64).expand({-1, 64});
  CHECK(plan_of({given({100, 64}).scatter_add(0, index, given({10'000, 64}))}).workspace_bytes <= 10'000 * 8);
}

TEST_CASE("Each step of a stencil is one pass") {
  const Tensor u = given({2048, 2048}).clone();
  for (int step = 0; step < 4; ++step) u["1:-1"] += 0.1 * (u["2:"] + u[":-2"] - 2 * u["1:-1"]).tanh();
  CHECK(plan_of({u}).workspace_bytes <= 2 * bytes_of(u));
  CHECK(plan_of({u}).steps.size() <= 4);
}

TEST_CASE("Small tables that a large kernel reads are made by one launch") {
  const Tensor rows = given({2000, 1}).exp();
  const Tensor columns = given({2000}).sin();
  CHECK(plan_of({rows * columns + given({100}).cumsum(0).sum()}).steps.size() == 2);
}

TEST_CASE("Like pieces share one code that has no choices") {
  std::vector<Tensor> tiles(static_cast<std::size_t>(GENERATE(16, 10'000)));
  for (Tensor& tile : tiles) tile = given({256, 256});
  const engine::KernelPlan plan = plan_of({concat_nd(tiles, {4, std::ssize(tiles) / 4})});
  REQUIRE(plan.codes.size() == 1);
  CHECK(plan.codes[0].instructions.size() == 2);
}

TEST_CASE("The simplifier removes what changes nothing") {
  const Tensor a = given({100, 100});
  const Tensor b = given({100, 100});
  const auto nodes = [](const Tensor& result) { return plan_of({result}).nodes.size(); };
  CHECK(nodes(a.exp() + a.exp()) == 3);
  CHECK(nodes(cat({a.exp(), b.sin()})["100:"].t().t()) == 2);
  CHECK(nodes(a["1:"][":, ::2"]["3"].exp()) == 2);
  const Tensor same = a.exp();
  same["1:"] = same["1:"];
  CHECK(nodes(same) == 2);
}

TEST_CASE("A plan says why fusion stopped") {
  const Tensor x = given({4096, 4096});
  CHECK_THAT(engine::describe_plan(plan_of({x.cumsum(0).cumsum(1)})),
             ContainsSubstring("does not walk along the scan") && ContainsSubstring("fusion stops here"));
  CHECK_THAT(engine::describe_plan(plan_of({x.exp().argsort()})), ContainsSubstring("a library routine reads"));
}

TEST_CASE("Code grows linearly with the order of a difference and the rounds of the loop") {
  const Tensor rows = given({512, 2000});
  const Tensor x = given({512, 300, 64});
  for (const int n : {4, 16, 64, 256}) {
    INFO("n = " << n);
    // An order takes a delay and a subtraction, and a round about eight instructions, in up to three codes.
    // Each code also settles the NaN that it stores.
    CHECK(code_size(rows.diff({.n = n})) <= static_cast<std::size_t>(8 * n + 3));
    CHECK(code_size(anova(x, n)) <= static_cast<std::size_t>(24 * n));
  }
}

TEST_CASE("A long unrolled loop is cut into pieces that share a few codes") {
  const auto plan_for = [](int steps) {
    const Tensor reward = given({steps, 64});
    const Tensor advantage = zeros_like(reward);
    Tensor carried = zeros({64});
    for (int t = steps - 1; t >= 0; --t) {
      carried = reward[t] + 0.9 * carried;
      advantage[t] = carried;
    }
    return plan_of({advantage});
  };
  CHECK(plan_for(4096).codes.size() == plan_for(512).codes.size());
  CHECK(plan_for(4096).steps.size() <= 2);
}

TEST_CASE("The ANOVA kernel multiplies whole vectors") {
  const engine::Graph graph = graph_of({anova(given({64, 39, 64}))});
  CHECK_THAT(runtime::cpu_backend().explain(graph, runtime::Emit::Llvm), ContainsSubstring("fmul <"));
  CHECK_THAT(runtime::cpu_backend().explain(graph, runtime::Emit::Asm), ContainsSubstring("mulps"));
}

}  // namespace weft::testing
