#include "stored_kernels.h"

#include <engine/check.h>
#include <runtime/shipment.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <optional>
#include <system_error>
#include <unordered_set>
#include <vector>

#include "cpu/host.h"
#include "cpu/locks.h"
#include "disk_cache.h"

namespace weft::runtime {
namespace {

namespace fs = std::filesystem;
using codegen::cpu::Isa;
using cpu::Lock;

/// Two keys of entries without code: like a kernel, each is found only by the build that wrote it.
constexpr std::string_view kCompleteMark = "complete";
std::string mark_for(Isa isa) { return fmt::format("complete for {}", name_of(isa)); }

struct OpenShipment {
  fs::path folder;
  std::unordered_set<std::string> keys = {};
  /// The errno of the first write that failed.
  int error = 0;

  void write(std::string_view key, std::string_view bytes) {
    if (error == 0 && !DiskCache::shipped(folder).write(key, bytes)) error = errno;
  }
};

/// Needs Lock::Shipments.
struct State {
  std::vector<fs::path> folders_in_use;
  std::optional<OpenShipment> open;
  std::int64_t shipments = 0;
};

State& state() {
  static auto* const state = new State;  // Never freed, as global tensors may be evaluated during exit.
  return *state;
}

/// Every evaluation reads it, so it needs no lock.
constinit std::atomic<std::int64_t> open_number = 0;

std::optional<std::string> read_stored(const std::string& key) {
  auto lock = hold(Lock::Shipments);
  const std::vector<fs::path> folders = state().folders_in_use;
  lock.unlock();
  for (const fs::path& folder : folders) {
    if (std::optional<std::string> bytes = DiskCache::shipped(folder).read(key)) return bytes;
  }
  return DiskCache().read(key);
}

/// Its whole path, since the process may change its directory.
fs::path trusted_folder(const std::string& name) {
  std::error_code error;
  fs::path folder = fs::canonical(name, error);
  if (error) fail("{}: {}", name, error.message());
  const fs::file_status status = fs::status(folder, error);
  if (!fs::is_directory(status)) fail("{} is not a folder", name);
  if ((status.permissions() & fs::perms::others_write) != fs::perms::none) {
    fail("{}: any user may write to this folder, and its files are run as code", name);
  }
  return folder;
}

}  // namespace

StoredKernel read_or_compile(const std::string& key, const std::function<std::string()>& compile) {
  std::optional<std::string> stored = read_stored(key);
  StoredKernel kernel{stored ? std::move(*stored) : compile(), !stored};
  if (kernel.was_compiled) DiskCache().write(key, kernel.bytes);
  const auto lock = hold(Lock::Shipments);
  if (auto& open = state().open; open && !open->keys.contains(key)) {
    open->write(key, kernel.bytes);
    open->keys.insert(key);
  }
  return kernel;
}

bool shipment_lacks(const std::string& key) {
  if (open_number == 0) return false;
  const auto lock = hold(Lock::Shipments);
  return state().open && !state().open->keys.contains(key);
}

std::int64_t shipment_number() { return open_number; }

Shipment::Shipment(const std::string& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) {
    fs::permissions(folder, fs::perms::others_write, fs::perm_options::remove, error);
  }
  if (error) fail("{}: {}", folder, error.message());
  OpenShipment shipment{trusted_folder(folder)};
  const auto lock = hold(Lock::Shipments);
  if (state().open) fail("kernels are being compiled into {} already", state().open->folder.string());
  state().open = std::move(shipment);
  open_number = ++state().shipments;
}

Shipment::~Shipment() {
  const auto lock = hold(Lock::Shipments);
  state().open.reset();
  open_number = 0;
}

void Shipment::check() const {
  const auto lock = hold(Lock::Shipments);
  const OpenShipment& open = *state().open;
  if (open.error != 0)
    fail("cannot write to {}: {}", open.folder.string(), std::generic_category().message(open.error));
}

std::int64_t Shipment::finish() const {
  const Isa isa = cpu::chosen_isa();
  auto lock = hold(Lock::Shipments);
  OpenShipment& open = *state().open;
  const std::int64_t count = std::ssize(open.keys);
  // A folder of a GPU's kernels alone suits any processor.
  if (std::ranges::any_of(open.keys, [&](const std::string& key) { return key.starts_with(name_of(isa)); })) {
    open.write(mark_for(isa), "");
  }
  open.write(kCompleteMark, "");
  lock.unlock();
  check();
  return count;
}

void use_shipped_kernels(const std::string& folder) {
  const fs::path path = trusted_folder(folder);
  const DiskCache entries = DiskCache::shipped(path);
  if (!entries.read(kCompleteMark)) {
    fail("{} holds no kernels that this build of Weft compiled ahead, or any user may write to its files", folder);
  }
  if (const Isa wanted = cpu::chosen_isa(); !entries.read(mark_for(wanted))) {
    for (const Isa isa : {Isa::Sse2, Isa::Avx2, Isa::Avx512}) {
      if (!entries.read(mark_for(isa))) continue;
      fail("{} holds kernels for {}, but this process uses {}; set WEFT_CPU_TARGET to the same in both", folder,
           name_of(isa), name_of(wanted));
    }
  }
  const auto lock = hold(Lock::Shipments);
  if (std::ranges::count(state().folders_in_use, path) == 0) state().folders_in_use.push_back(path);
}

}  // namespace weft::runtime
