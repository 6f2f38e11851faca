// The driver's API, as far as Weft and its tests use it.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "machine.h"

namespace stand_in {
namespace {

constexpr std::size_t kTotalMemory = std::size_t{6} << 30;
/// Far below a real card's, so that ordinary tests pass it.
constexpr unsigned kMaxBlocks = 1000;
constexpr std::size_t kMaxQueued = 64;
constexpr int kOutOfMemory = 2;
constexpr int kRelaxedCapture = 2;

/// Replaying it enqueues the same work again.
struct Graph {
  std::vector<std::function<void()>> work;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct Stream {
  /// Set while the stream is being captured.
  std::unique_ptr<Graph> capture;
  std::deque<std::function<void()>> queue;
  std::size_t done = 0;

  [[nodiscard]] std::size_t end() const { return done + queue.size(); }
  void run_until(std::size_t count) {
    while (done < count) {
      const std::function<void()> work = std::move(queue.front());
      queue.pop_front();
      ++done;
      work();
    }
  }
};

struct Event {
  std::shared_ptr<Stream> stream;
  std::size_t count = 0;
};

struct Module {
  int file;
  void* library;
};

struct State {
  std::mutex mutex;
  std::map<void*, std::shared_ptr<Stream>> streams{{nullptr, std::make_shared<Stream>()}};
  std::map<void*, std::pair<std::shared_ptr<GuardedMemory>, std::size_t>> allocations;
  std::size_t allocated = 0;
};

State& state() {
  static auto* const only = new State;
  return *only;
}

thread_local int pushed_contexts = 0;
thread_local int capture_mode = 0;

/// Tests set these to stand for another machine.
int setting(const char* name, int otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : otherwise;
}

const std::shared_ptr<Stream>& stream_of(void* handle) {
  require(state().streams.contains(handle), "the stream does not exist");
  return state().streams[handle];
}

int finish(void* handle) {
  require(!stream_of(handle)->capture, "the host waits for a stream that is being captured");
  stream_of(handle)->run_until(stream_of(handle)->end());
  return 0;
}

template <class T>
int give(T* result, T value) {
  *result = std::move(value);
  return 0;
}

}  // namespace

std::unique_lock<std::mutex> enter() {
  require(pushed_contexts > 0, "no context is current");
  return std::unique_lock(state().mutex);
}

void allocate_at_once() {
  const auto is_captured = [](const auto& entry) { return entry.second->capture != nullptr; };
  require(capture_mode == kRelaxedCapture || std::ranges::none_of(state().streams, is_captured),
          "a library allocates while a stream is being captured");
}

void enqueue(void* stream, std::function<void()> work) {
  if (const auto& graph = stream_of(stream)->capture) return graph->work.push_back(std::move(work));
  stream_of(stream)->queue.push_back(std::move(work));
  if (stream_of(stream)->queue.size() > kMaxQueued) finish(stream);
}

extern "C" {

int cuGetErrorString(int /*status*/, const char** text) { return give(text, "an error of the stand-in"); }
int cuInit(unsigned /*flags*/) { return 0; }
int cuDriverGetVersion(int* version) { return give(version, setting("STAND_IN_DRIVER", 13000)); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) { return give(bytes, kTotalMemory); }
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const int capability = setting("STAND_IN_CAPABILITY", 90);
  return give(value, std::map<int, int>{{5, kMaxBlocks}, {75, capability / 10}, {76, capability % 10}}.at(attribute));
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) { return give<void*>(context, &state()); }
int cuCtxPushCurrent_v2(void* /*context*/) { return give(&pushed_contexts, pushed_contexts + 1); }
int cuCtxPopCurrent_v2(void** /*context*/) { return give(&pushed_contexts, pushed_contexts - 1); }
int cuCtxSynchronize() {
  const auto lock = enter();
  for (const auto& [handle, stream] : state().streams) finish(handle);
  return 0;
}

int cuStreamCreate(void** handle, unsigned /*flags*/) {
  const auto lock = enter();
  const auto stream = std::make_shared<Stream>();
  state().streams[stream.get()] = stream;
  return give<void*>(handle, stream.get());
}
int cuStreamDestroy_v2(void* handle) {
  const auto lock = enter();
  finish(handle);
  state().streams.erase(handle);
  return 0;
}
int cuStreamSynchronize(void* handle) {
  const auto lock = enter();
  return finish(handle);
}
int cuEventCreate(Event** event, unsigned /*flags*/) { return give(event, new Event); }
int cuEventDestroy_v2(Event* event) {
  delete event;
  return 0;
}
int cuEventRecord(Event* event, void* stream) {
  const auto lock = enter();
  return give(event, {stream_of(stream), stream_of(stream)->end()});
}
int cuStreamWaitEvent(void* stream, const Event* event, unsigned /*flags*/) {
  const auto lock = enter();
  enqueue(stream, [recorded = *event] { recorded.stream->run_until(recorded.count); });
  return 0;
}

int cuStreamBeginCapture_v2(void* stream, int /*mode*/) {
  const auto lock = enter();
  return give(&stream_of(stream)->capture, std::make_unique<Graph>());
}
int cuStreamEndCapture(void* stream, Graph** graph) {
  const auto lock = enter();
  return give(graph, stream_of(stream)->capture.release());
}
int cuStreamGetCaptureInfo_v2(void* stream, int* status, void* /*id*/, Graph** graph, void* /*nodes*/,
                              void* /*count*/) {
  const auto lock = enter();
  *graph = stream_of(stream)->capture.get();
  return give(status, *graph != nullptr ? 1 : 0);
}
int cuThreadExchangeStreamCaptureMode(int* mode) { return give(mode, std::exchange(capture_mode, *mode)); }
int cuUserObjectCreate(std::shared_ptr<void>** object, void* held, void (*destroy)(void*), unsigned /*count*/,
                       unsigned /*flags*/) {
  return give(object, new std::shared_ptr<void>(held, destroy));
}
int cuGraphRetainUserObject(Graph* graph, std::shared_ptr<void>* object, unsigned /*count*/, unsigned flags) {
  require(flags == 1, "only user objects that move to their graph are stood in for");
  graph->user_objects.push_back(*object);
  delete object;
  return 0;
}
int cuGraphInstantiateWithFlags(Graph** instance, const Graph* graph, unsigned long long /*flags*/) {
  return give(instance, new Graph(*graph));
}
int cuGraphLaunch(const Graph* instance, void* stream) {
  const auto lock = enter();
  enqueue(stream, [graph = *instance] {
    for (const auto& work : graph.work) work();
  });
  return 0;
}
int cuGraphDestroy(Graph* graph) {
  delete graph;
  return 0;
}
int cuGraphExecDestroy(Graph* instance) { return cuGraphDestroy(instance); }

int cuMemPoolCreate(void** pool, const void* /*properties*/) { return give<void*>(pool, &state()); }
int cuMemPoolSetAttribute(void* /*pool*/, int /*attribute*/, void* /*value*/) { return 0; }
int cuMemPoolTrimTo(void* /*pool*/, std::size_t /*kept*/) { return 0; }
int cuMemAllocFromPoolAsync(void** address, std::size_t bytes, void* /*pool*/, void* stream) {
  const auto lock = enter();
  require(!stream_of(stream)->capture, "memory that is allocated under capture would belong to the graph");
  if (state().allocated + bytes > kTotalMemory) return kOutOfMemory;
  const auto memory = std::make_shared<GuardedMemory>(bytes);
  state().allocated += bytes;
  state().allocations[memory->data()] = {memory, bytes};
  return give<void*>(address, memory->data());
}
int cuMemFreeAsync(void* address, void* stream) {
  const auto lock = enter();
  const auto allocation = state().allocations.extract(address);
  require(!allocation.empty(), "the address is not that of an allocation");
  state().allocated -= allocation.mapped().second;
  enqueue(stream, [kept_until_then = allocation.mapped().first] {});
  return 0;
}
int cuMemsetD8Async(void* address, unsigned char value, std::size_t bytes, void* stream) {
  const auto lock = enter();
  enqueue(stream, [=] { std::memset(address, value, bytes); });
  return 0;
}
int cuMemcpyHtoDAsync_v2(char* destination, const char* source, std::size_t bytes, void* stream) {
  const auto lock = enter();
  if (stream_of(stream)->capture) {
    enqueue(stream, [=] { std::memcpy(destination, source, bytes); });
  } else {
    enqueue(stream, [destination, staged = std::string(source, bytes)] { staged.copy(destination, staged.size()); });
  }
  return 0;
}
int cuMemcpyDtoHAsync_v2(void* destination, const void* source, std::size_t bytes, void* stream) {
  const auto lock = enter();
  enqueue(stream, [=] { std::memcpy(destination, source, bytes); });
  return 0;
}

/// The stand-in's "cubin" is a size and then a shared library.
int cuModuleLoadData(Module** module, const char* image) {
  const auto lock = enter();
  std::size_t bytes = 0;
  std::memcpy(&bytes, image, sizeof bytes);
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  require(write(file, image + sizeof bytes, bytes) == static_cast<ssize_t>(bytes), "cannot write a module");
  void* const library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  require(library != nullptr, dlerror());
  return give(module, new Module{file, library});
}
int cuModuleGetFunction(void** function, const Module* module, const char* name) {
  require(dlsym(module->library, name) != nullptr, "the module has no such kernel");
  return give(function, dlsym(module->library, "stand_in_kernel"));
}
int cuModuleUnload(Module* module) {
  const auto lock = enter();
  dlclose(module->library);
  close(module->file);
  delete module;
  return 0;
}

int cuLaunchKernel(const Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                   void** /*extra*/) {
  const auto lock = enter();
  require(grid_y * grid_z * block_y * block_z == 1, "grids and blocks have one dimension here");
  require(blocks > 0 && blocks <= kMaxBlocks, "the grid is beyond the limit");
  require(shared_bytes <= 48 << 10, "shared memory is beyond the limit");
  require(kernel->table_bytes + 16 <= 4096, "the parameters are beyond the limit");
  const auto* const words = static_cast<const std::int64_t*>(parameters[0]);
  enqueue(stream, [=, table = std::vector(words, words + kernel->table_bytes / 8),
                   fault = *static_cast<void**>(parameters[1]), first = *static_cast<std::int64_t*>(parameters[2])] {
    run_grid(blocks, threads, shared_bytes, [&](Gpu* gpu) { kernel->run_thread(gpu, table.data(), fault, first); });
  });
  return 0;
}

}  // extern "C"

}  // namespace stand_in
