// Cuts batches of matrix products into blocks of the result, by their shape alone, and shares those among the threads.
#include "cpu/host.h"
#include "cpu/library/gemm.h"
#include "cpu/task.h"
#include "cpu/threads.h"

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Isa;
using engine::CallOperand;

/// Larger blocks pack less for each multiplication, up to where the packed panels leave the L2 cache.
constexpr std::int64_t kMaxBlockSide = 384;
/// Whole register tiles of Eigen's kernel, for every target and dtype.
constexpr std::int64_t kColumnUnit = 48;
constexpr std::int64_t kRowUnit = 4;
constexpr std::int64_t kMinBlocks = 8;
constexpr std::int64_t kMinBlockSide = 96;

/// About equal parts of at most `most`, which is a multiple of `unit`.
std::int64_t even_part(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return std::min(extent, round_up(ceil_div(extent, ceil_div(extent, most)), unit));
}

template <class Real>
class MatmulTask final : public Task {
 public:
  explicit MatmulTask(engine::LibraryCall call)
      : call_(std::move(call)),
        batch_axes_(call_.output().shape.size() - 2),
        rows_(call_.output().shape[batch_axes_]),
        columns_(call_.output().shape.back()),
        depth_(call_.inputs[0].shape.back()),
        batches_(element_count(call_.output().shape) / (rows_ * columns_)) {
    const Isa isa = chosen_isa();
    if (isa != Isa::Sse2) multiply_ = isa == Isa::Avx2 ? avx2::multiply<Real> : avx512::multiply<Real>;
    choose_blocks();
    const auto cycles_per_step = static_cast<double>(rows_ * columns_) / 16 + static_cast<double>(rows_ + columns_) / 4;
    workers_ = workers_for(block_count(),
                           static_cast<double>(batches_) * (static_cast<double>(depth_) * cycles_per_step + 50));
    worker_elements_ = round_up(gemm_scratch(block_rows_, block_columns_), engine::kBufferAlignment);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return workers_ * worker_elements_ * std::int64_t{sizeof(Real)};
  }

  void run(const Memory& memory) const override {
    parallel_for(block_count(), workers_, [&](int worker, std::int64_t begin, std::int64_t end) {
      Real* scratch = reinterpret_cast<Real*>(memory.scratch) + worker * worker_elements_;
      for (std::int64_t block = begin; block < end; ++block) multiply_(product_for(block, memory), scratch);
    });
  }

 private:
  void choose_blocks() {
    for (std::int64_t side = kMaxBlockSide; side >= kMinBlockSide; side /= 2) {
      block_rows_ = even_part(rows_, side, kRowUnit);
      block_columns_ = even_part(columns_, side, kColumnUnit);
      row_blocks_ = ceil_div(rows_, block_rows_);
      column_blocks_ = ceil_div(columns_, block_columns_);
      if (block_count() >= kMinBlocks) return;
    }
  }

  [[nodiscard]] std::int64_t block_count() const { return batches_ * row_blocks_ * column_blocks_; }

  [[nodiscard]] Matrix<Real> corner_of(const CallOperand& operand, const Memory& memory, std::int64_t batch,
                                       std::int64_t row, std::int64_t column) const {
    const std::int64_t row_stride = operand.strides[batch_axes_];
    const std::int64_t column_stride = operand.strides.back();
    const std::int64_t offset = offset_of(operand, batch_axes_, batch) + row * row_stride + column * column_stride;
    return {reinterpret_cast<const Real*>(memory.at(operand.location)) + offset, row_stride, column_stride};
  }

  [[nodiscard]] Product<Real> product_for(std::int64_t block, const Memory& memory) const {
    const std::int64_t column = block % column_blocks_ * block_columns_;
    const std::int64_t row = block / column_blocks_ % row_blocks_ * block_rows_;
    const std::int64_t batch = block / column_blocks_ / row_blocks_;
    return {
        .a = corner_of(call_.inputs[0], memory, batch, row, 0),
        .b = corner_of(call_.inputs[1], memory, batch, 0, column),
        .c = reinterpret_cast<Real*>(memory.at(call_.output().location)) + (batch * rows_ + row) * columns_ + column,
        .c_row_stride = columns_,
        .rows = std::min(block_rows_, rows_ - row),
        .columns = std::min(block_columns_, columns_ - column),
        .depth = depth_};
  }

  const engine::LibraryCall call_;
  const std::size_t batch_axes_;
  const std::int64_t rows_;
  const std::int64_t columns_;
  const std::int64_t depth_;
  const std::int64_t batches_;
  void (*multiply_)(const Product<Real>&, Real*) = sse2::multiply<Real>;
  std::int64_t block_rows_ = 0;
  std::int64_t block_columns_ = 0;
  std::int64_t row_blocks_ = 0;
  std::int64_t column_blocks_ = 0;
  int workers_ = 1;
  std::int64_t worker_elements_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_task(const engine::Matmul& /*matmul*/, engine::LibraryCall call) {
  if (call.output().dtype == DType::Float32) return std::make_unique<MatmulTask<float>>(std::move(call));
  return std::make_unique<MatmulTask<double>>(std::move(call));
}

}  // namespace weft::runtime::cpu
