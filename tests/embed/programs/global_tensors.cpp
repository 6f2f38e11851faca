// Tensors and plans with static storage: made before main, and used and freed after it.
#include <weft/c_api.h>
#include <weft/weft.h>

#include <cstdlib>
#include <thread>

namespace {

using weft::Tensor;

bool runs_a_graph_file() {
  const auto graph = weft::GraphFile::parse(R"({"weft": 1, "outputs": {"y": "%y"},
    "nodes": [{"id": "x", "op": "arange", "args": [5]}, {"id": "y", "op": "sum", "args": ["%x"]}]})");
  return graph.run({}).at("y").item<int>() == 10;
}

/// Made first, so it is destroyed after all that Weft sets up on first use.
struct LastUser {
  ~LastUser() {
    const bool is_right = pending.cumsum(1).eval().amax().item<int>() == 2'000'000 && runs_a_graph_file();
    if (!is_right || weft_synchronize(-1) != WEFT_INVALID) std::abort();
  }
  Tensor pending;
} last_user;

const Tensor kEvaluated = weft::ones({2000, 1000}).eval();
const Tensor kNeverEvaluated = kEvaluated.exp();
const weft::Plan kPlan([](const Tensor& x) { return x + kEvaluated; }, {{weft::DType::Float32, {1000}}});
thread_local Tensor per_thread;

}  // namespace

int main() {
  last_user.pending = kEvaluated.cumsum(0);
  per_thread = (kEvaluated * 2).eval();
  std::thread([] { per_thread = (kEvaluated * 3).eval() + 1; }).join();
  return runs_a_graph_file() ? 0 : 1;
}
