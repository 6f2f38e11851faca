// How each cell's code is compiled. These choices depend on sizes alone, and none changes a result.
#pragma once

#include <codegen/cpu.h>
#include <engine/plan.h>

#include "cpu/product.h"

namespace weft::runtime::cpu {

struct TunedCell {
  /// A matrix product has this, and no source.
  std::shared_ptr<const Product> product;
  /// A position in TunedPlan::sources.
  std::size_t source = 0;
  /// For Frame::lookaheads.
  std::vector<std::int64_t> lookaheads;
  std::int64_t panel_bytes = 0;
};

struct TunedPlan {
  /// A loop's body repays a longer compile.
  TunedPlan(const engine::KernelPlan& plan, codegen::cpu::Isa isa, bool is_body);

  /// Each once. They point into the plan.
  std::vector<codegen::cpu::Source> sources;
  /// For each step, its cells, nest after nest.
  std::vector<std::vector<TunedCell>> steps;
};

/// About how long one vector of points takes.
double cycles_per_vector(const engine::Code& code);

}  // namespace weft::runtime::cpu
