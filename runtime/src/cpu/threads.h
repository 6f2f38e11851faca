#pragma once

#include <cstdint>

namespace weft::runtime::cpu {

constexpr int kMaxThreads = 1024;

/// How many threads to give `items` independent items that take about `cycles` in all.
int workers_for(std::int64_t items, double cycles);

using RangeTask = void (*)(const void* context, int worker, std::int64_t begin, std::int64_t end);
void share_out(std::int64_t items, int workers, RangeTask task, const void* context);

/// Calls `task(worker, begin, end)` on ranges that cover the items once. No two calls with the same worker,
/// which is below `workers`, run at once. Which worker gets which items varies, so no result may depend on it.
/// If a call throws, the ranges that have not begun are dropped, and the caller gets the exception.
template <class Task>
void parallel_for(std::int64_t items, int workers, const Task& task) {
  if (workers == 1) return task(0, std::int64_t{0}, items);
  share_out(
      items, workers, [](const void* context, auto... range) { (*static_cast<const Task*>(context))(range...); },
      &task);
}

}  // namespace weft::runtime::cpu
