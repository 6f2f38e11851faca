// Plans of tensors without values, which are never run.
#pragma once

#include <engine/plan.h>
#include <frontend/tensor_access.h>
#include <runtime/evaluate.h>

#include "support/catch.h"

namespace weft::testing {

inline Tensor given(const Shape& shape, DType dtype = DType::Float32) {
  return frontend::make_tensor(runtime::placeholder(dtype, shape), dtype, Device::cpu());
}

inline engine::Graph graph_of(const std::vector<Tensor>& results) {
  std::vector<engine::Output> roots;
  roots.reserve(results.size());
  for (const Tensor& result : results) roots.push_back({frontend::node_of(result)});
  return runtime::capture(roots).graph;
}

inline engine::KernelPlan plan_of(const std::vector<Tensor>& results) {
  return engine::make_plan(graph_of(results), {});
}

inline engine::Kernel only_kernel(const std::vector<Tensor>& results) {
  const engine::KernelPlan plan = plan_of(results);
  INFO(engine::describe_plan(plan));
  REQUIRE(plan.steps.size() == 1);
  CHECK(plan.workspace_bytes == 0);
  return std::get<engine::Kernel>(plan.steps[0]);
}

}  // namespace weft::testing
