// The graphs that ran last, so that running one again skips planning.
#pragma once

#include <engine/signature.h>
#include <runtime/backend.h>

namespace weft::runtime {

/// The signatures of live work and of phases never agree, so one cache serves both.
class ExecutableKey {
 public:
  ExecutableKey(engine::Signature signature, Device device);

  /// Null if the cache has none. Needs the lock on graphs.
  [[nodiscard]] std::shared_ptr<const Executable> find() const;
  /// Takes that lock.
  void insert(const std::shared_ptr<const Executable>& executable) &&;

 private:
  engine::Signature words_;
};

}  // namespace weft::runtime
