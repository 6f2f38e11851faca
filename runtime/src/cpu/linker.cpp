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
#include <utility>

#include "cpu/locks.h"

namespace weft::runtime::cpu {
namespace {

namespace orc = llvm::orc;

[[noreturn]] void throw_load_error(llvm::Error error) {
  std::error_code code;
  std::string message;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase& cause) {
    if (!code) code = cause.convertToErrorCode();
    message += cause.message();
  });
  if (code == std::errc::not_enough_memory) throw OutOfMemory("out of memory: could not load a compiled kernel");
  if (code == std::errc::permission_denied || code == std::errc::operation_not_permitted) {
    fail(
        "the system denies this process executable memory, which Weft needs for the kernels that it compiles ({}). "
        "Allow it (in systemd, MemoryDenyWriteExecute=no; in SELinux, execmem), or use the slow device 'reference'",
        message);
  }
  fail("could not load a compiled kernel: {}", message);
}

template <class Result>
Result unwrap(llvm::Expected<Result> result) {
  if (!result) throw_load_error(result.takeError());
  return std::forward<Result>(*result);
}

/// Never destroyed, since a global tensor may be evaluated while the process exits.
struct Session {
  /// Its own references keep SLEEF and libm among this library's dependencies, and tell where they were found.
  void find_math() {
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
  /// Why a link failed. The lookup that started it only says that it did.
  llvm::Error cause = llvm::Error::success();
};

/// Null while a call is in it. An exception leaves LLVM's locks held and its tables half changed, so a session that a
/// call does not return from is abandoned. Its routines still run, and are never freed.
constinit Session* intact_session = nullptr;

Session* take_session() {
  if (intact_session != nullptr) return std::exchange(intact_session, nullptr);
  auto* const session = new Session;
  session->find_math();
  session->orc.setErrorReporter(
      [session](llvm::Error error) { session->cause = llvm::joinErrors(std::move(session->cause), std::move(error)); });
  return session;
}

llvm::Expected<orc::ExecutorSymbolDef> link(Session& session, orc::JITDylib& dylib, std::string_view object) {
  dylib.addToLinkOrder(session.math);
  if (llvm::Error error = session.layer.add(dylib, llvm::MemoryBuffer::getMemBufferCopy(object))) return error;
  auto symbol = session.orc.lookup({&dylib}, codegen::cpu::kRoutineName);
  if (symbol || !session.cause) return symbol;
  llvm::consumeError(symbol.takeError());
  return std::move(session.cause);
}

}  // namespace

struct LinkedRoutine::Library {
  Session* session = nullptr;
  orc::JITDylib* dylib = nullptr;
};

LinkedRoutine::LinkedRoutine(std::string_view object) : library_(std::make_unique<Library>()) {
  constexpr std::int64_t kPageBytes = 4096;
  bytes_ = round_up(std::ssize(object), kPageBytes) + kPageBytes;  // Code and constants lie on separate pages.

  const auto lock = hold(Lock::Linker);
  Session* const session = take_session();
  *library_ = {session, &session->orc.createBareJITDylib(std::to_string(session->libraries_made++))};
  auto symbol = link(*session, *library_->dylib, object);
  if (!symbol) llvm::consumeError(session->orc.removeJITDylib(*library_->dylib));
  intact_session = session;
  entry_ = unwrap(std::move(symbol)).getAddress().toPtr<codegen::cpu::Routine>();
}

LinkedRoutine::~LinkedRoutine() {
  const auto lock = hold(Lock::Linker);
  if (library_->session != intact_session) return;
  try {
    llvm::consumeError(intact_session->orc.removeJITDylib(*library_->dylib));
  } catch (const std::bad_alloc&) {
    intact_session = nullptr;
  }
}

}  // namespace weft::runtime::cpu
