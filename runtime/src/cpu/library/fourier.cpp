// Shares the rows of a Fourier transform among the threads, or the work on each row where they are few and long.
#include <algorithm>
#include <cmath>
#include <memory>

#include "cpu/host.h"
#include "cpu/library/fft.h"
#include "cpu/task.h"
#include "cpu/threads.h"

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Isa;
using engine::CallOperand;
using Kind = engine::Fourier::Kind;

/// With fewer rows for each thread, too many would wait for the last ones.
constexpr std::int64_t kGoodRowsPerWorker = 4;

template <class Real>
Fft<Real>* new_fft(const engine::Fourier& transform) {
  const FftShape shape{.length = transform.length,
                       .is_real = !transform.is_complex(),
                       .is_forward = transform.kind == Kind::Forward || transform.kind == Kind::FromReal};
  const Isa isa = chosen_isa();
  if (isa == Isa::Sse2) return sse2::new_fft<Real>(shape);
  return isa == Isa::Avx2 ? avx2::new_fft<Real>(shape) : avx512::new_fft<Real>(shape);
}

template <class Real>
class FourierTask final : public Task {
 public:
  FourierTask(const engine::Fourier& transform, engine::LibraryCall call)
      : call_(std::move(call)),
        fft_(new_fft<Real>(transform)),
        batch_axes_(call_.output().shape.size() - transform.output_row().size()),
        rows_(element_count(std::span(call_.output().shape).first(batch_axes_))),
        batches_(ceil_div(rows_, fft_->batch_rows())) {
    const auto length = static_cast<double>(transform.length);
    const double row_cycles = length * std::log2(length) / 2 + 50;
    teams_ = workers_for(batches_, static_cast<double>(rows_) * row_cycles);
    const int sharers = fft_->batch_rows() == 1 ? workers_for(transform.length, row_cycles) : 1;
    if (sharers >= teams_ && rows_ < kGoodRowsPerWorker * sharers) {
      teams_ = 1;
      team_workers_ = sharers;
    }
    table_bytes_ = round_up(fft_->table_bytes(), engine::kBufferAlignment);
    team_bytes_ = round_up(fft_->scratch_bytes(team_workers_), engine::kBufferAlignment);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return table_bytes_ + teams_ * team_bytes_; }

  void run(const Memory& memory) const override {
    const auto team = [&](int number) {
      return FftTeam{team_workers_, memory.scratch + table_bytes_ + number * team_bytes_};
    };
    fft_->fill_tables(memory.scratch, team(0));
    parallel_for(batches_, teams_, [&](int number, std::int64_t begin, std::int64_t end) {
      for (std::int64_t batch = begin; batch < end; ++batch) {
        fft_->run(batch_from(batch * fft_->batch_rows(), memory), memory.scratch, team(number));
      }
    });
  }

 private:
  [[nodiscard]] FftBatch<Real> batch_from(std::int64_t first, const Memory& memory) const {
    FftBatch<Real> batch;
    batch.count = static_cast<int>(std::min<std::int64_t>(fft_->batch_rows(), rows_ - first));
    const auto find = [&](const CallOperand& operand, auto& rows) {
      Real* const base = reinterpret_cast<Real*>(memory.at(operand.location));
      for (int row = 0; row < batch.count; ++row)
        rows.starts[row] = base + offset_of(operand, batch_axes_, first + row);
      rows.stride = operand.strides[batch_axes_];
      rows.part_stride = operand.strides.back();
    };
    find(call_.inputs[0], batch.source);
    if (call_.inputs.size() > 1) find(call_.inputs[1], batch.factor);
    find(call_.output(), batch.target);
    return batch;
  }

  const engine::LibraryCall call_;
  const std::unique_ptr<const Fft<Real>> fft_;
  const std::size_t batch_axes_;
  const std::int64_t rows_;
  const std::int64_t batches_;
  int teams_ = 1;
  int team_workers_ = 1;
  std::int64_t table_bytes_ = 0;
  std::int64_t team_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_task(const engine::Fourier& transform, engine::LibraryCall call) {
  if (call.output().dtype == DType::Float32) return std::make_unique<FourierTask<float>>(transform, std::move(call));
  return std::make_unique<FourierTask<double>>(transform, std::move(call));
}

}  // namespace weft::runtime::cpu
