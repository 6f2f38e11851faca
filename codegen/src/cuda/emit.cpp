#include "cuda/emit.h"

#include <algorithm>
#include <array>
#include <functional>

#include "cuda/cell_function.h"
#include "cuda/table.h"
#include "cuda/tuning.h"
#include "device_code.h"

namespace weft::codegen::cuda {
namespace {

using When = engine::Nest::When;

bool can_fault(const engine::Code& code) {
  return std::ranges::any_of(code.instructions, [&](const auto& instruction) {
    return instruction.opcode == engine::Opcode::Compute &&
           engine::can_fault(instruction.op, code.instructions[instruction.operands[0]].dtype);
  });
}

void write_functions(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule,
                     SourceWriter& out) {
  out.paste(kArithmeticCode);
  out.line("using Index = {};", schedule.is_wide ? "int64" : "int32");
  out.line("constexpr int kTileRank = {};", tile_rank(kernel));
  out.line("constexpr int kMaxLag = {};\n", engine::kMaxLag);
  out.paste(kTilesCode);
  out.paste(kFoldsCode);
  for (std::size_t k = 0; k < schedule.functions.size(); ++k) {
    write_cell_function(plan.codes[schedule.functions[k].code], schedule.functions[k], k, out);
  }
}

void open_entry_point(std::string_view table_parameter, SourceWriter& out) {
  out.open(fmt::format(R"(extern "C" __global__ void __launch_bounds__({}) {}({}, Fault* fault, int64 first_block))",
                       kMaxThreads, kEntryPoint, table_parameter));
}

/// Defines `tile`, around what a block does with it.
void write_steps(std::string_view header, const Schedule& schedule, SourceWriter& out,
                 const std::function<void()>& write_step) {
  out.line("Tile tile({}, Index(first_block) + blockIdx.x);", header);
  if (schedule.steps == 1) return write_step();
  out.line("#pragma unroll 1");
  out.open(fmt::format("for (Index step = 0; step < {}.steps; ++step)", header));
  out.line("tile.move_to(step, {}.steps);", header);
  write_step();
  out.close();
}

void write_direct_entry(const engine::Kernel& kernel, const Schedule& schedule, SourceWriter& out) {
  out.open("struct Table");
  out.line("alignas(8) Header header;");
  std::size_t count = 0;
  for (const NestSchedule& nest : schedule.nests) {
    for (const std::size_t function : nest.functions) out.line("Cell{} cell{};", function, count++);
  }
  out.close(";\n");
  open_entry_point("const __grid_constant__ Table table", out);
  write_steps("table.header", schedule, out, [&] {
    count = 0;
    for (const engine::Nest& nest : kernel.nests) {
      if (nest.when != When::Always) out.open(fmt::format("if (tile.runs({}))", static_cast<int>(nest.when)));
      for (std::size_t c = 0; c < nest.cells.size(); ++c, ++count) {
        if (c > 0 && nest.cells_overlap) out.line("__syncthreads();");
        out.line("run(table.cell{}, tile, Crew(blockDim.x, {}), fault);", count, c);
      }
      if (schedule.steps > 1 || &nest != &kernel.nests.back()) out.line("__syncthreads();");
      if (nest.when != When::Always) out.close();
    }
  });
  out.close();
}

void write_searching_entry(const Schedule& schedule, bool table_is_in_memory, SourceWriter& out) {
  if (table_is_in_memory) {
    open_entry_point("const char* __restrict__ table", out);
  } else {
    out.line("struct Table {{ int64 words[{}]; }};\n", kParameterWords);
    open_entry_point("const __grid_constant__ Table parameter", out);
    out.line("const char* const table = reinterpret_cast<const char*>(&parameter);");
  }
  write_steps("reinterpret_cast<const Directory*>(table)->header", schedule, out, [&] {
    out.open("for_each_cell(table, tile, [&](int function, const char* record, Crew crew)");
    out.open("switch (function)");
    for (std::size_t k = 0; k < schedule.functions.size(); ++k) {
      out.line("case {0}: return run(*reinterpret_cast<const Cell{0}*>(record), tile, crew, fault);", k);
    }
    out.close();
    out.close(");");
    if (schedule.steps > 1) out.line("__syncthreads();");
  });
  out.close();
}

Emitted emit(const engine::KernelPlan& plan, const engine::Kernel& kernel, const Schedule& schedule) {
  Launch launch;
  launch.blocks = element_count(kernel.tile_counts);
  launch.threads = schedule.threads;
  launch.shared_bytes = schedule.shared_bytes;
  launch.bytes_moved = (kernel.bytes_read + kernel.bytes_written) * schedule.steps;
  launch.can_fault =
      std::ranges::any_of(schedule.functions, [&](const Mapping& m) { return can_fault(plan.codes[m.code]); });

  SourceWriter out;
  write_functions(plan, kernel, schedule, out);
  std::int64_t cells = 0;
  for (const engine::Nest& nest : kernel.nests) cells += nest.when == When::Always ? std::ssize(nest.cells) : 0;
  Table table = cells <= kMaxDirectCells ? direct_table(plan, kernel, schedule) : Table{};
  if (!table.words.empty() && table.words.size() <= kParameterWords) {
    write_direct_entry(kernel, schedule, out);
  } else {
    table = searched_table(plan, kernel, schedule);
    table.words.resize(std::max(table.words.size(), kParameterWords));
    write_searching_entry(schedule, table.words.size() > kParameterWords, out);
  }
  launch.table = std::move(table);
  return {out.take(), std::move(launch)};
}

}  // namespace

Emitted emit(const engine::KernelPlan& plan, const engine::Kernel& kernel, Alignment alignment) {
  return emit(plan, kernel, make_schedule(plan, kernel, alignment));
}

// To a pointer, the step and its parity are two more axes of the tiles.
Emitted emit(const engine::Repetition& loop, Alignment alignment) {
  engine::Kernel kernel = std::get<engine::Kernel>(loop.body->steps[0]);
  const std::size_t rank = tile_rank(kernel);
  kernel.tile_counts.resize(rank + 2, 1);
  for (engine::Nest& nest : kernel.nests) {
    for (engine::Cell& cell : nest.cells) {
      for (engine::Pointer& pointer : cell.pointers) {
        const auto [first, step_bytes, odd_bytes] = loop.outside(pointer.location);
        pointer.location = first;
        pointer.tile_byte_strides.resize(rank);
        pointer.tile_byte_strides.insert(pointer.tile_byte_strides.end(), {step_bytes, odd_bytes + pointer.odd_bytes});
      }
    }
  }
  return emit(*loop.body, kernel, make_schedule(*loop.body, kernel, alignment, loop.steps));
}

std::string routine_source(Routine routine, DType element) {
  static constexpr std::array kMacros{
      "SORT_RUNS",           "SORT_ENTRIES",        "MERGE_RUNS",          "TRUE_POSITIONS",     "SCATTER",
      "SCATTER_WITH op_add", "SCATTER_WITH op_mul", "SCATTER_WITH op_min", "SCATTER_WITH op_max"};
  SourceWriter out;
  out.paste(kArithmeticCode);
  out.line("using Element = {};", name_of(element));
  out.line("constexpr int kSortEntries = {};", kSortEntries);
  out.line("constexpr int kScatterFan = {};", kScatterFan);
  out.line("#define {}\n", kMacros.at(static_cast<std::size_t>(routine)));
  out.paste(kRoutinesCode);
  if (routine <= Routine::MergeRuns) out.paste(kSortCode);
  return out.take();
}

}  // namespace weft::codegen::cuda
