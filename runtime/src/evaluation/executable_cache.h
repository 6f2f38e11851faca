// The graphs that ran last, so that running one again skips planning.
#pragma once

#include <engine/phases.h>
#include <runtime/backend.h>

namespace weft::runtime {

/// The signatures of live work and of phases never agree, so one cache serves both.
class ExecutableKey {
 public:
  ExecutableKey(engine::Signature signature, Device device);

  /// Null if the cache has none. Needs the lock on graphs.
  [[nodiscard]] std::shared_ptr<const Executable> find() const;
  /// Takes that lock. An executable's size grows with the signatures of its phases, which have `phase_words`.
  void insert(const std::shared_ptr<const Executable>& executable, std::size_t phase_words) &&;

 private:
  engine::Signature words_;
};

/// compile(), for live work that has this key.
std::shared_ptr<const Executable> compile_into_cache(engine::Graph graph, std::span<const engine::Donation> donations,
                                                     Device device, ExecutableKey key);

}  // namespace weft::runtime
