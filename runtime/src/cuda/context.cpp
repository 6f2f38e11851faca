#include "cuda/context.h"

#include <engine/check.h>
#include <engine/ops.h>
#include <runtime/counters.h>
#include <weft/cuda_stream.h>

#include <algorithm>
#include <vector>

#include "cuda/capture.h"

namespace weft::runtime::cuda {

Context::Current::Current(const Context& context) { driver().push_context(context.context_); }

Context::Current::~Current() {
  Handle popped = nullptr;
  (void)driver().pop_context.status_of(&popped);
}

Context& Context::of(int index) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<int, Context*>;
  const std::scoped_lock lock(mutex);
  Context*& context = (*contexts)[index];
  if (context == nullptr) context = new Context(index);
  return *context;
}

Context::Context(int index) : index_(index) {
  const Driver& api = driver();
  api.initialize(0);
  int count = 0;
  api.count_devices(&count);
  if (index < 0 || index >= count) fail("there is no device cuda:{}: this process sees {} CUDA devices", index, count);
  int device = 0;
  api.get_device(&device, index);
  capability_ = capability_of(device);
  api.get_attribute(&max_blocks_, kMaxGridBlocks, device);
  api.get_total_memory(&total_memory_, device);
  api.retain_primary_context(&context_, device);

  const Current current(*this);
  const PoolProperties properties{.device = device};
  api.create_pool(&pool_, &properties);
  // Free memory beyond this goes back at each synchronisation, for other libraries in the process to use.
  std::uint64_t kept = total_memory_ / 4;
  api.set_pool_attribute(pool_, kPoolReleaseThreshold, &kept);
  replays_.memory = new_fault(nullptr);  // Under capture it would be too late.
  api.synchronize_stream(nullptr);
}

Handle Context::stream() const { return current_cuda_stream(Device::cuda(index_)); }

bool Context::is_captured(Handle given) const {
  const Current current(*this);
  return capturing_graph(given != nullptr ? given : stream()) != nullptr;
}

std::shared_ptr<void> Context::allocate(std::int64_t bytes) {
  const Current current(*this);
  if (capturing_graph(stream()) != nullptr) {
    fail(
        "a tensor cannot be evaluated on a stream that is being captured, which computes nothing; capture a Plan's "
        "run");
  }
  const auto size = static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1));
  void* memory = nullptr;
  const int status = size > total_memory_ ? kOutOfMemory : driver().allocate.status_of(&memory, size, pool_, stream());
  if (status == kOutOfMemory) {
    throw OutOfMemory(fmt::format("out of memory on cuda:{}: cannot allocate {} bytes on a card of {} bytes", index_,
                                  bytes, total_memory_));
  }
  driver().allocate.check(status);
  count_memory(bytes);
  return {memory, [this, bytes](void* released) {
            count_memory(-bytes);
            release_quietly(*this, [&] { driver().free(released, stream()); });
          }};
}

void Context::release_idle_memory() const {
  const Current current(*this);
  driver().synchronize_context();  // The pool counts a block as free only once the host has seen its release.
  release_what_graphs_kept();
  driver().trim_pool(pool_, 0);
}

void Context::copy_from_host(void* destination, const void* source, std::int64_t bytes) const {
  const Current current(*this);
  driver().copy_to_device(destination, source, static_cast<std::size_t>(bytes), stream());
  driver().synchronize_stream(stream());  // The source may be pinned, and then the copy reads it later.
}

void Context::copy_to_host(void* destination, const void* source, std::int64_t bytes) {
  const Current current(*this);
  report_faults();
  report_faults_of_replays();
  driver().copy_to_host(destination, source, static_cast<std::size_t>(bytes), stream());
  driver().synchronize_stream(stream());
}

void Context::synchronize() {
  const Current current(*this);
  driver().synchronize_context();
  release_what_graphs_kept();
  report_faults();
  report_faults_of_replays();
}

void Context::order(Handle first, Handle waiting) const {
  if (first == waiting) return;
  const Current current(*this);
  Handle event = nullptr;
  driver().create_event(&event, kEventWithoutTiming);
  const auto destroy = [](Handle handle) { (void)driver().destroy_event.status_of(handle); };
  const std::unique_ptr<void, decltype(destroy)> owner(event, destroy);
  driver().record_event(event, first);
  driver().wait_for_event(waiting, event, 0);
}

void* Context::new_fault(Handle stream) const {
  void* memory = nullptr;
  driver().allocate(&memory, sizeof(engine::Fault), pool_, stream);
  driver().fill(memory, 0, sizeof(engine::Fault), stream);
  return memory;
}

Context::FaultRecord& Context::fault_record(Handle stream) {
  const std::scoped_lock lock(faults_mutex_);
  FaultRecord& record = faults_[stream];
  if (record.memory == nullptr) record.memory = new_fault(stream);
  return record;
}

void Context::report_faults() {
  const Current current(*this);
  const Handle own = stream();
  std::vector<std::pair<FaultRecord*, bool>> due;
  for (const std::scoped_lock lock(faults_mutex_); auto& [launched_on, record] : faults_) {
    const std::thread::id launcher = record.launcher;
    if (launcher == std::this_thread::get_id() || (launched_on == own && launcher != std::thread::id())) {
      due.emplace_back(&record, launched_on == own);
    }
  }
  for (const auto& [record, is_own] : due) {
    const std::scoped_lock lock(record->mutex);
    if (!is_own) driver().synchronize_context();  // The other stream may no longer exist.
    engine::Fault fault;
    driver().copy_to_host(&fault, record->memory, sizeof fault, own);
    driver().fill(record->memory, 0, sizeof fault, own);
    driver().synchronize_stream(own);
    record->launcher = std::thread::id();
    throw_if_set(fault);
  }
}

void Context::report_faults_of_replays() {
  if (!has_replays_) return;
  const std::scoped_lock lock(replays_.mutex);
  const auto read = [&] {
    engine::Fault fault;
    driver().copy_to_host(&fault, replays_.memory, sizeof fault, stream());
    driver().synchronize_stream(stream());
    return fault;
  };
  if (read().kind == engine::Fault().kind) return;
  driver().synchronize_context();  // A replay on another stream may still be filling it in.
  const engine::Fault fault = read();
  driver().fill(replays_.memory, 0, sizeof fault, stream());
  driver().synchronize_stream(stream());
  throw_if_set(fault);
}

}  // namespace weft::runtime::cuda
