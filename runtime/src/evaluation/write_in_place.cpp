#include "evaluation/write_in_place.h"

#include <runtime/interruption.h>

#include "evaluation/policy.h"
#include "evaluation/relief.h"
#include "evaluation/run.h"
#include "evaluation/variable_list.h"

namespace weft::runtime {
namespace {

using engine::NodePtr;
using engine::Output;

/// Keeps other threads from reading a storage until the write to it is done.
class Writing {
 public:
  explicit Writing(Storage& storage) : storage_(storage) { storage_.is_being_written = true; }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing() {
    storage_.is_being_written = false;
    storage_.is_being_written.notify_all();
  }

 private:
  Storage& storage_;
};

/// Moves the node to a buffer of twice its size.
void make_room(const NodePtr& node, std::size_t axis, Device device) {
  Shape capacity = node->shape;
  capacity[axis] *= 2;
  const StoragePtr storage = allocate_storage(checked_mul(node->bytes(), 2), device);
  storage->room = {axis, capacity, node->shape[axis]};
  const Output root{node, row_major_strides(capacity)};
  GraphLock lock = lock_graphs();
  PendingWork work({&root, 1}, lock);
  store_repeated_work(work);
  settle(work, device, lock, {storage});
}

double bytes_of(std::span<const NodePtr> nodes) {
  double bytes = 0;
  for (const NodePtr& node : nodes) bytes += static_cast<double>(node->bytes());
  return bytes;
}

}  // namespace

void write_in_place(const NodePtr& node, Device device) {
  for (const bool may_clear_the_way : {true, false}) {
    std::vector<NodePtr> first;
    std::optional<SmallWrite> write;
    const Output root{node};
    GraphLock lock = lock_graphs();
    PendingWork work({&root, 1}, lock);
    write = as_small_write(*node);
    if (!write) return;
    if (write->strides.empty()) {
      lock.unlock();
      return make_room(node, *write->growth_axis, device);
    }
    work.set_strides(0, write->strides);

    const bool is_free = !write->overwrites || gives_up(work, write->storage);
    // A fault halfway would leave the base spoilt. A GPU goes on to the end.
    if (write->overwrites && !device.is_cuda()) first = work.risky_nodes();
    if (is_free && first.empty()) {
      store_repeated_work(work);
      if (write->growth_axis) write->storage->room->filled = node->shape[*write->growth_axis];
      const Interruption shield;
      std::optional<Writing> writing;
      if (write->overwrites) writing.emplace(*write->storage);
      return settle(work, device, lock, {write->storage});
    }
    if (!may_clear_the_way) return;
    if (!is_free) {
      std::vector<NodePtr> named;
      VariableList::of_this_thread().add_pending(named, device, write->base_birth);
      const std::vector<NodePtr> readers = find_small_readers(named, *write, *node);
      if (readers.empty()) return;
      first.insert(first.end(), readers.begin(), readers.end());
    }
    lock.unlock();
    // Beside that much work, the copy is cheap.
    if (bytes_of(first) > static_cast<double>(write->storage->bytes) || !try_to_evaluate(first, device)) return;
  }
}

}  // namespace weft::runtime
