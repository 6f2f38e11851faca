// Loads objects with ORC, each into a library of its own.
#include "cpu/linker.h"

#include <dlfcn.h>
#include <engine/check.h>
#include <engine/shape.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <sleef.h>

#include <cmath>

#include "cpu/locks.h"

namespace weft::runtime::cpu {
namespace {

namespace orc = llvm::orc;

template <class Result>
Result unwrap(llvm::Expected<Result> result) {
  if (!result) fail("could not load a compiled kernel: {}", llvm::toString(result.takeError()));
  return std::forward<Result>(*result);
}

/// Its own references keep SLEEF and libm among this library's dependencies, and tell where they were found.
struct Session {
  Session() {
    for (void* function : {reinterpret_cast<void*>(Sleef_expf_u10), reinterpret_cast<void*>(fmodf)}) {
      Dl_info origin{};
      ensure(dladdr(function, &origin) != 0, "a math library is not loaded");
      math.addGenerator(unwrap(orc::DynamicLibrarySearchGenerator::Load(origin.dli_fname, '\0')));
    }
  }

  orc::ExecutionSession orc{
      unwrap(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer{orc};
  orc::JITDylib& math = orc.createBareJITDylib("math");
  std::uint64_t libraries_made = 0;
};

/// Never destroyed, since a global tensor may be evaluated while the process exits.
Session& session() {
  static auto* const instance = new Session;
  return *instance;
}

}  // namespace

struct LinkedRoutine::Library {
  Library() = default;
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { llvm::consumeError(session().orc.removeJITDylib(dylib)); }

  orc::JITDylib& dylib = session().orc.createBareJITDylib(std::to_string(session().libraries_made++));
};

LinkedRoutine::LinkedRoutine(std::string_view object) {
  constexpr std::int64_t kPageBytes = 4096;
  bytes_ = round_up(std::ssize(object), kPageBytes) + kPageBytes;  // Code and constants lie on separate pages.

  const auto lock = hold(Lock::Linker);
  auto library = std::make_unique<Library>();
  library->dylib.addToLinkOrder(session().math);
  if (llvm::Error error = session().layer.add(library->dylib, llvm::MemoryBuffer::getMemBufferCopy(object))) {
    unwrap<int>(std::move(error));
  }
  const auto symbol = unwrap(session().orc.lookup({&library->dylib}, codegen::cpu::kRoutineName));
  entry_ = symbol.getAddress().toPtr<codegen::cpu::Routine>();
  library_ = std::move(library);
}

LinkedRoutine::~LinkedRoutine() {
  const auto lock = hold(Lock::Linker);
  library_.reset();
}

}  // namespace weft::runtime::cpu
