// cuFFT's API on top of the sum that defines a transform. It takes every liberty that the real one documents.
#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <numbers>
#include <vector>

#include "machine.h"

namespace stand_in {
namespace {

using Size = long long;

enum class Type : std::uint8_t { C2C = 0x29, R2C = 0x2a, C2R = 0x2c, Z2Z = 0x69, D2Z = 0x6a, Z2D = 0x6c };
constexpr std::size_t kWorkBytes = 1000;
constexpr int kGarbage = 0x7b;

struct Plan {
  bool allocates = true;
  Type type = Type::C2C;
  Size length = 0;
  Size rows = 0;
  void* stream = nullptr;
  void* work_area = nullptr;
};

/// Queued work shares its plan.
std::map<int, std::shared_ptr<Plan>>& plans() {
  static auto* const all = new std::map<int, std::shared_ptr<Plan>>;
  return *all;
}

template <class T>
void transform_row(Size length, int sign, const T* from, bool is_from_real, T* to, bool is_to_real) {
  std::vector<std::complex<double>> row;
  std::vector<std::complex<double>> roots;
  for (Size k = 0; k < length; ++k) {
    const Size held = is_to_real ? std::min(k, length - k) : k;
    row.emplace_back(from[is_from_real ? k : 2 * held], is_from_real ? 0 : from[2 * held + 1] * (held == k ? 1 : -1));
    require(!is_to_real || 2 * k % length != 0 || row.back().imag() == 0, "half a spectrum is not Hermitian");
    roots.push_back(std::polar(1.0, sign * 2 * std::numbers::pi * double(k) / double(length)));
  }
  for (Size k = 0; k < (is_from_real ? length / 2 + 1 : length); ++k) {
    std::complex<double> sum;
    for (Size j = 0; j < length; ++j) sum += row[j] * roots[j * k % length];
    *to++ = static_cast<T>(sum.real());
    if (!is_to_real) *to++ = static_cast<T>(sum.imag());
  }
}

template <class T>
int execute(int handle, Type type, T* from, T* to, int sign) {
  const auto lock = enter();
  const std::shared_ptr<Plan> plan = plans().at(handle);
  require(plan->type == type && (sign == 1 || sign == -1), "a transform does not fit its plan");
  require(!plan->allocates && plan->work_area != nullptr, "streams would share a work area");
  require((reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % (2 * sizeof(T)) == 0,
          "the data of a transform is not aligned as complex numbers are");
  require(from != to, "only transforms out of place are stood in for");
  enqueue(plan->stream, [=, work_area = plan->work_area] {
    const bool is_from_real = type == Type::R2C || type == Type::D2Z;
    const bool is_to_real = type == Type::C2R || type == Type::Z2D;
    const Size spectrum = 2 * (is_from_real || is_to_real ? plan->length / 2 + 1 : plan->length);
    const Size read = is_from_real ? plan->length : spectrum;
    const Size written = is_to_real ? plan->length : spectrum;
    std::memset(work_area, kGarbage, kWorkBytes);
    for (Size row = 0; row < plan->rows; ++row) {
      transform_row(plan->length, sign, from + row * read, is_from_real, to + row * written, is_to_real);
    }
    if (is_to_real) std::memset(from, kGarbage, plan->rows * read * sizeof(T));
  });
  return 0;
}

template <class Change>
int change_plan(int handle, Change change) {
  const auto lock = enter();
  change(*plans().at(handle));
  return 0;
}

}  // namespace

extern "C" {

int cufftCreate(int* handle) {
  const auto lock = enter();
  *handle = plans().empty() ? 1 : plans().rbegin()->first + 1;
  plans()[*handle] = std::make_shared<Plan>();
  return 0;
}
int cufftDestroy(int handle) {
  const auto lock = enter();
  require(plans().at(handle).use_count() == 1, "a plan is destroyed before its work has run");
  plans().erase(handle);
  return 0;
}
int cufftSetAutoAllocation(int handle, int allocates) {
  return change_plan(handle, [&](Plan& plan) {
    require(plan.length == 0, "the plan has been made already");
    plan.allocates = allocates != 0;
  });
}
int cufftMakePlanMany64(int handle, int rank, const Size* lengths, const Size* input_layout, Size /*input_stride*/,
                        Size /*input_distance*/, const Size* output_layout, Size /*output_stride*/,
                        Size /*output_distance*/, int type, Size rows, std::size_t* work_bytes) {
  require(rank == 1 && input_layout == nullptr && output_layout == nullptr, "only dense rows are stood in for");
  require(*lengths > 0 && rows > 0, "a transform is empty");
  *work_bytes = kWorkBytes;
  return change_plan(handle, [&](Plan& plan) {
    allocate_at_once();
    plan = {plan.allocates, static_cast<Type>(type), *lengths, rows};
  });
}
int cufftSetStream(int handle, void* stream) {
  return change_plan(handle, [&](Plan& plan) { plan.stream = stream; });
}
int cufftSetWorkArea(int handle, void* work_area) {
  return change_plan(handle, [&](Plan& plan) { plan.work_area = work_area; });
}

int cufftExecC2C(int plan, float* from, float* to, int sign) { return execute(plan, Type::C2C, from, to, sign); }
int cufftExecR2C(int plan, float* from, float* to) { return execute(plan, Type::R2C, from, to, -1); }
int cufftExecC2R(int plan, float* from, float* to) { return execute(plan, Type::C2R, from, to, 1); }
int cufftExecZ2Z(int plan, double* from, double* to, int sign) { return execute(plan, Type::Z2Z, from, to, sign); }
int cufftExecD2Z(int plan, double* from, double* to) { return execute(plan, Type::D2Z, from, to, -1); }
int cufftExecZ2D(int plan, double* from, double* to) { return execute(plan, Type::Z2D, from, to, 1); }

}  // extern "C"

}  // namespace stand_in
