#include "tensor/open_loop.h"

#include <engine/gradient.h>
#include <runtime/evaluate.h>

#include <algorithm>
#include <utility>

#include "tensor/impl.h"
#include "tensor/random_counters.h"

namespace weft::frontend {

OpenLoop::OpenLoop(std::int64_t steps, bool is_reversed, Tracing::WriteCheck before_write)
    : parts_{steps, is_reversed}, tracing_(std::make_unique<Tracing>(std::move(before_write))) {
  tracing_->made_in_step = &made_;
  unknown_.push_back(storage_of(tracing_->random_start));
}

NodePtr OpenLoop::new_stand_in(DType dtype, const Shape& shape) {
  NodePtr node = runtime::placeholder(storage_dtype(dtype), storage_shape(shape, dtype));
  unknown_.push_back(storage_of(node));
  return node;
}

// The engine has no empty tensors but constants, so these stay out of the loop.

Tensor OpenLoop::state(const Tensor& first) {
  const NodePtr stand_in = engine::tracked_stand_in(new_stand_in(first.dtype(), first.shape()));
  if (first.numel() > 0) parts_.states.push_back({node_of(first), stand_in});
  return make_tensor(stand_in, first.dtype(), first.device());
}

Tensor OpenLoop::slice(const Tensor& sequence) {
  NodePtr stand_in = new_stand_in(sequence.dtype(), {sequence.shape().begin() + 1, sequence.shape().end()});
  if (sequence.requires_grad()) stand_in = engine::tracked_stand_in(stand_in);
  if (sequence.numel() > 0) parts_.sequences.push_back({node_of(sequence), stand_in});
  return make_tensor(stand_in, sequence.dtype(), sequence.device());
}

void OpenLoop::end_tracing() {
  const NodePtr random_start = tracing_->random_start;
  const std::uint64_t draws = tracing_->draws;
  // The steps take their numbers from whatever is around the loop.
  tracing_ = nullptr;
  if (draws == 0 || parts_.steps == 0) return;
  const Expr starts = take_starts(parts_.steps, draws);
  parts_.sequences.push_back({parts_.is_reversed ? reversed(starts, 0) : starts, random_start});
}

OpenLoop::Results OpenLoop::close(const std::vector<Tensor>& next, const std::vector<Tensor>& outputs) {
  auto state = parts_.states.begin();
  for (const Tensor& tensor : next) {
    if (tensor.numel() > 0) state++->next = node_of(tensor);
  }
  for (const Tensor& tensor : outputs) {
    if (tensor.numel() > 0) parts_.outputs.push_back(node_of(tensor));
  }
  end_tracing();
  const std::int64_t steps = parts_.steps;
  const engine::NodeList nodes = runtime::loop(std::exchange(parts_, {}));

  const NodePtr* node = nodes.data();
  const auto result = [&](const Tensor& like, const Shape& shape) {
    const DType dtype = like.dtype();
    return make_tensor(
        like.numel() > 0 ? *node++ : engine::constant(storage_dtype(dtype), storage_shape(shape, dtype), 0), dtype,
        like.device());
  };
  Results results;
  for (const Tensor& tensor : next) results.last_states.push_back(result(tensor, tensor.shape()));
  for (const Tensor& tensor : outputs) {
    Shape shape = tensor.shape();
    shape.insert(shape.begin(), steps);
    results.outputs.push_back(result(tensor, shape));
  }
  return results;
}

bool OpenLoop::has_leaked() const {
  std::vector<engine::Output> survivors;
  for (const std::weak_ptr<Base>& weak : made_) {
    const std::shared_ptr<Base> base = weak.lock();
    if (!base) continue;
    const std::lock_guard lock(base->mutex);
    survivors.push_back({base->value.node()});
  }
  const std::vector<runtime::StoragePtr> read = runtime::capture(survivors).arguments.inputs;
  return std::ranges::find_first_of(read, unknown_) != read.end();
}

}  // namespace weft::frontend
