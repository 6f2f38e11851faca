#pragma once

#include <codegen/cpu.h>

#include <memory>
#include <string_view>

namespace weft::runtime::cpu {

/// Machine code in executable memory, which is freed with it.
class LinkedRoutine {
 public:
  explicit LinkedRoutine(std::string_view object);
  LinkedRoutine(const LinkedRoutine&) = delete;
  LinkedRoutine& operator=(const LinkedRoutine&) = delete;
  ~LinkedRoutine();

  [[nodiscard]] codegen::cpu::Routine entry() const { return entry_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  struct Library;
  std::unique_ptr<Library> library_;
  codegen::cpu::Routine entry_ = nullptr;
  std::int64_t bytes_ = 0;
};

}  // namespace weft::runtime::cpu
