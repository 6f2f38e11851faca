#include "cuda/capture.h"

#include <engine/check.h>

#include <mutex>
#include <vector>

namespace weft::runtime::cuda {
namespace {

using Kept = std::shared_ptr<const void>;

struct Released {
  std::mutex mutex;
  std::vector<std::unique_ptr<Kept>> objects;
};

Released& released() {
  static auto* const only = new Released;
  return *only;
}

void note_release(void* object) {
  const std::scoped_lock lock(released().mutex);
  released().objects.emplace_back(static_cast<Kept*>(object));
}

}  // namespace

Handle capturing_graph(Handle stream) {
  if (stream == nullptr) return nullptr;  // The default stream cannot be captured.
  int status = 0;
  Handle graph = nullptr;
  driver().get_capture(stream, &status, nullptr, &graph, nullptr, nullptr);
  if (status == kCaptureInvalidated) fail("CUDA: an earlier error has spoilt the capture of this stream");
  return status == kCaptureActive ? graph : nullptr;
}

void keep_with_graph(Handle graph, std::shared_ptr<const void> needed) {
  Handle object = nullptr;
  driver().create_user_object(&object, new Kept(std::move(needed)), note_release, 1, kNoDestructorSync);
  driver().give_user_object(graph, object, 1, kMoveUserObject);
}

void release_what_graphs_kept() {
  std::vector<std::unique_ptr<Kept>> objects;  // They go after the lock does.
  const std::scoped_lock lock(released().mutex);
  objects.swap(released().objects);
}

}  // namespace weft::runtime::cuda
