// Compiling before the first request: one program fills a folder with kernels, and another ships with it.
#pragma once

#include <weft/plan.h>

namespace weft {

/// The values of one size, from `first` up to and including `last`.
struct SizeRange {
  std::string name;
  Int first = 1;
  Int last = 1;
  Int step = 1;
};

/// A value for each range, under its name.
using Sizes = std::map<std::string, std::int64_t>;

/// Calls `work` for every combination of the ranges' values, the largest first, and adds to the folder each kernel that
/// its evaluations and its new plans need. Returns how many those are. More than 65,536 combinations are refused.
std::int64_t compile_ahead(const std::string& folder, const std::vector<SizeRange>& ranges,
                           const std::function<void(const Sizes&)>& work);

/// The same for GraphFile::run and for a Plan with these weights and options, on row-major inputs. Each size that the
/// graph names and the weights leave open needs a range. Throws weft::Error if a shape depends on the inputs' values.
std::int64_t compile_ahead(const std::string& folder, const std::vector<SizeRange>& ranges, const GraphFile& graph,
                           const NamedTensors& weights = {}, const PlanOptions& options = {});

/// From now on the process takes kernels from this folder too, and never writes to it. Throws weft::Error if another
/// build of Weft filled it, or did so for another instruction set.
void use_kernels(const std::string& folder);

}  // namespace weft
