#pragma once

#include <weft/dtype.h>

#include <atomic>
#include <memory>
#include <optional>

namespace weft::runtime {

/// One buffer on a device. Whatever may read its elements holds it, and they change only while a single write does.
class Storage {
 public:
  enum class Access : std::uint8_t {
    Owned,     // Nothing else points to the memory.
    Borrowed,  // So it is never written.
    Unknown,   // There is no memory: work on it can be captured, but not evaluated.
  };

  /// Room to spare along one axis. Appending fills it, and older tensors go on seeing their own, shorter part.
  struct Room {
    std::size_t axis;
    Shape capacity;
    /// Along the axis, how far some tensor has claimed the buffer.
    std::int64_t filled;
  };

  Storage(std::shared_ptr<void> memory, std::int64_t bytes, Access access)
      : bytes(bytes), access(access), memory_(std::move(memory)) {
    bytes_made.fetch_add(static_cast<std::uint64_t>(bytes), std::memory_order_relaxed);
  }

  /// Throws weft::Error if there is none.
  [[nodiscard]] void* address() const;

  /// Of all the storages that the process has made.
  static inline std::atomic<std::uint64_t> bytes_made = 0;

  const std::int64_t bytes;
  const Access access;
  /// These two change only under the lock on graphs.
  std::optional<Room> room;
  std::atomic<bool> is_being_written = false;

 private:
  std::shared_ptr<void> memory_;
};

using StoragePtr = std::shared_ptr<Storage>;

}  // namespace weft::runtime
