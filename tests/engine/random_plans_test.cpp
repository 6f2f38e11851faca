#include "plan_interpreter.h"
#include "support/catch.h"
#include "support/random_graph.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

/// Tiny limits make small graphs meet every decision that large ones meet on a real device.
engine::Target odd_target(std::uint64_t seed) {
  const auto pick = [&](std::initializer_list<std::int64_t> options) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return std::data(options)[(seed >> 33) % options.size()];
  };
  const std::int64_t lanes = pick({2, 4, 8});
  return {.lanes = lanes,
          .tile_points = pick({8, 64, 512}),
          .min_tiles = pick({1, 2, 8, 64}),
          .min_row = lanes * pick({1, 2}),
          .good_row = lanes * pick({2, 8}),
          .scratch_bytes = pick({256, 4096, 1 << 20}),
          .small_points = pick({4, 64, 1024}),
          .enough_rows = pick({1, 1, 16}),
          .cells_carry_state = pick({0, 1, 1}) != 0,
          .sweeps_across_reductions = pick({0, 1}) != 0,
          .good_columns = pick({1, 16}),
          .has_thread_blocks = pick({0, 1}) != 0};
}

}  // namespace

TEST_CASE("Plans of random graphs give the reference evaluator's results on any target") {
  for (const std::uint64_t seed : seeds(1500)) {
    INFO("seed " << seed);
    const RandomGraph graph = random_graph(seed, 2500);
    const engine::Target target = odd_target(seed);
    const engine::KernelPlan plan =
        engine::make_plan(graph.graph, target, [](auto, const auto& rewritten) { verify(rewritten); });
    const std::vector<Buffer> expected = run_on(graph, Device::reference());
    std::vector<Buffer> outputs = expected;
    CHECK_NOTHROW(interpret(plan, target, graph.inputs, outputs));
    if (outputs != expected) FAIL(engine::describe_plan(plan) << engine::describe_loops(plan));
    CHECK(engine::draw_plan(plan).starts_with("digraph"));
  }
}

}  // namespace weft::testing
