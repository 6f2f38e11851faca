#pragma once

#include <engine/signature.h>
#include <runtime/backend.h>

#include <list>
#include <unordered_map>

namespace weft::runtime {

/// The graphs that ran last, so that running one again skips planning. The caller provides the lock.
class ExecutableCache {
 public:
  std::shared_ptr<const Executable> find(const engine::Signature& key);
  /// Returns what it evicts, which the caller frees after unlocking.
  std::vector<std::shared_ptr<const Executable>> insert(engine::Signature key,
                                                        std::shared_ptr<const Executable> executable);

 private:
  struct Entry {
    std::shared_ptr<const Executable> executable;
    std::list<const engine::Signature*>::iterator recency;
  };

  std::unordered_map<engine::Signature, Entry, engine::SignatureHash> entries_;
  std::list<const engine::Signature*> newest_first_;
  std::size_t key_words_ = 0;
};

}  // namespace weft::runtime
