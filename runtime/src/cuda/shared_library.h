#pragma once

#include <string_view>
#include <vector>

namespace weft::runtime::cuda {

/// One of NVIDIA's libraries, loaded for the rest of the process.
class SharedLibrary {
 public:
  /// Takes the first of the names that loads. Otherwise it throws weft::Error, which ends with the remedy.
  SharedLibrary(const std::vector<const char*>& names, std::string_view remedy);

  template <class Signature>
  [[nodiscard]] Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string_view remedy_;
};

/// A function of such a library that returns a status. A call passes any status but 0 to `Report`, which throws.
template <void (*Report)(const char* function, int status), class... Parameters>
class CheckedFunction {
 public:
  CheckedFunction(const SharedLibrary& library, const char* name)
      : name_(name), function_(library.function<int(Parameters...)>(name)) {}

  void operator()(Parameters... arguments) const { check(function_(arguments...)); }
  [[nodiscard]] int status_of(Parameters... arguments) const { return function_(arguments...); }
  void check(int status) const {
    if (status != 0) Report(name_, status);
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

}  // namespace weft::runtime::cuda
