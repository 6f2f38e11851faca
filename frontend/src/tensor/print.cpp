// Tensors as text, in PyTorch's default format.
#include <engine/check.h>
#include <engine/float_mode.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "tensor/dtypes.h"
#include "tensor/impl.h"

namespace weft {
namespace {

constexpr std::int64_t kSummaryAbove = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 80;
constexpr std::string_view kPrefix = "tensor(";

/// One notation and one width for all the numbers that are shown.
class NumberFormat {
 public:
  explicit NumberFormat(const std::vector<Number>& numbers) {
    std::vector<double> telling;
    for (const Number& number : numbers) {
      if (frontend::is_integral(number.kind())) {
        width_ = std::max(width_, bare(number).size());
      } else if (std::isfinite(number.real()) && number.real() != 0) {
        telling.push_back(number.real());
      }
    }
    if (telling.empty()) return;
    const auto [least, most] = std::ranges::minmax(telling, {}, [](double value) { return std::abs(value); });
    whole_ = std::ranges::all_of(telling, [](double value) { return value == std::ceil(value); });
    scientific_ = std::abs(most / least) > 1000 || std::abs(most) > 1e8 || std::abs(least) < 1e-4;
    for (const double value : telling) width_ = std::max(width_, bare(value).size());
  }

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::string padded(const Number& number) const { return fmt::format("{:>{}}", bare(number), width_); }

  [[nodiscard]] std::string bare(const Number& number) const {
    if (frontend::is_integral(number.kind())) return frontend::to_text(number);
    const double value = number.real();
    if (std::isnan(value)) return "nan";
    if (scientific_) return fmt::format("{:.4e}", value);
    return whole_ && std::isfinite(value) ? fmt::format("{:.0f}.", value) : fmt::format("{:.4f}", value);
  }

 private:
  bool whole_ = true;
  bool scientific_ = false;
  std::size_t width_ = 1;
};

class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : shape_(tensor.shape()),
        dtype_(tensor.dtype()),
        summarised_(tensor.numel() > kSummaryAbove),
        numbers_(shown_numbers(tensor)),
        real_(part(&Number::real)),
        imag_(part(&Number::imag)) {}

  std::string text() && {
    shape_.empty() ? element() : block(0);
    return std::move(text_);
  }

 private:
  [[nodiscard]] bool is_cut(std::size_t axis) const { return summarised_ && shape_[axis] > 2 * kEdgeItems; }
  [[nodiscard]] std::int64_t shown(std::size_t axis) const { return is_cut(axis) ? 2 * kEdgeItems : shape_[axis]; }

  [[nodiscard]] std::vector<Number> shown_numbers(const Tensor& tensor) const {
    // The two ends of an axis are two windows of one view, so that only they are computed.
    Tensor ends = tensor;
    Shape order;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      order.push_back(static_cast<std::int64_t>(axis));
      if (!is_cut(axis)) continue;
      ends = ends.unfold(order.back(), kEdgeItems, shape_[axis] - kEdgeItems);
      order.push_back(ends.dim() - 1);
    }
    if (ends.dim() > tensor.dim()) ends = ends.permute(order).clone();
    const std::shared_ptr<void> elements = frontend::host_elements(ends);
    std::vector<Number> numbers;
    numbers.reserve(static_cast<std::size_t>(ends.numel()));
    for (std::int64_t i = 0; i < ends.numel(); ++i) {
      numbers.push_back(frontend::load(static_cast<const std::byte*>(elements.get()) + i * size_of(dtype_), dtype_));
    }
    return numbers;
  }

  [[nodiscard]] std::vector<Number> part(double (Number::*which)() const) const {
    std::vector<Number> parts = numbers_;
    for (Number& number : parts) {
      if (is_complex(dtype_)) number = (number.*which)();
    }
    return parts;
  }

  void element() {
    const Number& number = numbers_[next_++];
    const std::string real = real_.padded(number);
    text_ += real;
    if (!is_complex(dtype_)) return;
    const std::string imag = imag_.bare(number.imag());
    text_ += (imag[0] == '-' ? "" : "+") + imag + "j";
  }

  void block(std::size_t axis) {
    const std::size_t indent = kPrefix.size() + axis;
    const std::size_t inner_axes = shape_.size() - 1 - axis;
    const std::size_t cell = real_.width() + 2 + (is_complex(dtype_) ? imag_.width() + 1 : 0);
    const std::size_t per_line = inner_axes > 0 || indent + cell > kLineWidth ? 1 : (kLineWidth - indent) / cell;
    const std::string new_line =
        "," + std::string(std::max<std::size_t>(inner_axes, 1), '\n') + std::string(indent + 1, ' ');
    text_ += '[';
    for (std::int64_t i = 0; i < shown(axis) + (is_cut(axis) ? 1 : 0); ++i) {
      if (i > 0) text_ += static_cast<std::size_t>(i) % per_line == 0 ? new_line : ", ";
      if (is_cut(axis) && i == kEdgeItems) {
        text_ += inner_axes > 0 ? "..." : " ...";
      } else {
        inner_axes > 0 ? block(axis + 1) : element();
      }
    }
    text_ += ']';
  }

  Shape shape_;
  DType dtype_;
  bool summarised_;
  std::vector<Number> numbers_;
  NumberFormat real_;
  NumberFormat imag_;
  std::size_t next_ = 0;
  std::string text_;
};

/// What the elements alone would not tell.
std::vector<std::string> suffixes_of(const Tensor& tensor) {
  std::vector<std::string> suffixes;
  if (tensor.device().is_cuda()) suffixes.push_back(fmt::format("device='cuda:{}'", tensor.device().index));
  const bool empty = tensor.numel() == 0;
  if (empty && tensor.dim() != 1) {
    const std::string sizes = to_string(tensor.shape());
    suffixes.push_back("size=(" + sizes.substr(1, sizes.size() - 2) + ")");
  }
  const DType dtype = tensor.dtype();
  const bool evident = dtype == DType::Bool || dtype == DType::Int64 || dtype == DType::Complex64;
  if (dtype != DType::Float32 && (empty || !evident)) suffixes.push_back(fmt::format("dtype=torch.{}", name_of(dtype)));
  return suffixes;
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  const DefaultFloatMode mode;
  std::string text = std::string(kPrefix) + (tensor.numel() == 0 ? "[]" : Printer(tensor).text());
  std::size_t line_length = text.size() - text.rfind('\n') + 1;
  for (const std::string& suffix : suffixes_of(tensor)) {
    const bool fits = line_length + suffix.size() + 2 <= kLineWidth;
    text += (fits ? ", " : ",\n" + std::string(kPrefix.size(), ' ')) + suffix;
    line_length = (fits ? line_length + 2 : kPrefix.size()) + suffix.size();
  }
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace weft
