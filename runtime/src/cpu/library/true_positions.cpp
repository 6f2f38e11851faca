// Counts the true elements of each block of the mask, and then lists them, with both passes in parallel.
#include <numeric>

#include "cpu/task.h"
#include "cpu/threads.h"

namespace weft::runtime::cpu {
namespace {

constexpr std::int64_t kBlockLength = 1 << 14;

class TruePositionsTask final : public Task {
 public:
  explicit TruePositionsTask(engine::LibraryCall call)
      : call_(std::move(call)),
        length_(call_.inputs[0].shape[0]),
        blocks_(ceil_div(length_, kBlockLength)),
        workers_(workers_for(blocks_, static_cast<double>(length_))) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return (blocks_ + 1) * std::int64_t{sizeof(std::int64_t)};
  }

  void run(const Memory& memory) const override {
    const auto* mask = reinterpret_cast<const std::uint8_t*>(memory.at(call_.inputs[0].location));
    const std::int64_t stride = call_.inputs[0].strides[0];
    auto* output = reinterpret_cast<std::int64_t*>(memory.at(call_.output().location));
    auto* starts = reinterpret_cast<std::int64_t*>(memory.scratch);

    starts[0] = 0;
    for_each_block([=, length = length_](std::int64_t block) {
      std::int32_t count = 0;
      for (std::int64_t i = block * kBlockLength; i < std::min(length, (block + 1) * kBlockLength); ++i) {
        count += mask[i * stride] != 0 ? 1 : 0;
      }
      starts[block + 1] = count;
    });
    std::partial_sum(starts, starts + blocks_ + 1, starts);
    for_each_block([=, capacity = call_.output().shape[0]](std::int64_t block) {
      // Every position is written, and kept only if it is true, which needs no branch.
      const std::int64_t end = std::min(starts[block + 1], capacity);
      for (std::int64_t next = starts[block], i = block * kBlockLength; next < end; ++i) {
        output[next] = i;
        next += mask[i * stride] != 0 ? 1 : 0;
      }
    });
  }

 private:
  template <class Visit>
  void for_each_block(Visit visit) const {
    parallel_for(blocks_, workers_, [&](int, std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block) visit(block);
    });
  }

  const engine::LibraryCall call_;
  const std::int64_t length_;
  const std::int64_t blocks_;
  const int workers_;
};

}  // namespace

std::unique_ptr<Task> make_task(const engine::TruePositions& /*positions*/, engine::LibraryCall call) {
  return std::make_unique<TruePositionsTask>(std::move(call));
}

}  // namespace weft::runtime::cpu
