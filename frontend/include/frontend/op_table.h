// Ops by name, for graph files, Python, the C API and the op reference.
#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace weft::frontend {

struct Value;
using List = std::vector<Value>;

/// What the interpreter keeps in place of a value that a loop makes. No op takes one.
struct Symbol {
  virtual ~Symbol() = default;
  [[nodiscard]] virtual std::string text() const = 0;
};

/// Only Python has such numbers, and graph files do not.
struct Complex {
  double real;
  double imag;
  bool operator==(const Complex&) const = default;
};

/// An argument or a result, with Python's distinctions. The first alternative is None; a string is an option such as
/// "replicate"; an op with several results gives a List.
struct Value : std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, Tensor, List,
                            std::shared_ptr<const Symbol>, Complex> {
  using variant::variant;
};

/// For messages, such as "a tensor of int64 with shape [2]".
std::string describe(const Value& value);

using Keywords = std::vector<std::pair<std::string, Value>>;

class BoundArguments;

/// One way to call an op: a signature of ops.def.
struct OpForm {
  struct Parameter {
    std::string_view name;
    /// For people, such as "tensor" or "list of int".
    std::string_view type;
    bool (*matches)(const Value&) = nullptr;
    /// As Python writes it. Empty if the argument is required.
    std::string_view default_text;
    bool takes_none = false;
    bool keyword_only = false;
    /// It may also come as separate arguments, as in view(2, 3).
    bool spreads = false;
  };
  std::span<const Parameter> parameters;
  /// "tensor", "values and indices", "list of tensor" or, where it varies, "value".
  std::string_view result;
  Value (*call)(const BoundArguments&) = nullptr;
};

struct OpInfo {
  std::string_view name;
  std::string_view family;
  std::string_view summary;
  /// Tried in order.
  std::span<const OpForm> forms;
  /// It is NAME_, and writes what NAME gives into its first argument.
  bool is_in_place_form = false;
};

/// Every op, in-place forms included. `getitem` and `setitem` are listed, but take an index and so are not called
/// through call_op.
std::span<const OpInfo> all_ops();

/// Ops that create a tensor from nothing put it on `device`. Throws weft::Error for an unknown op or keyword, with
/// the nearest name.
Value call_op(std::string_view name, std::span<const Value> arguments, const Keywords& keywords, Device device);
Value call_op(const OpInfo& op, std::span<const Value> arguments, const Keywords& keywords, Device device);

}  // namespace weft::frontend
