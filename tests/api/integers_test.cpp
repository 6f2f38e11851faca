// No bool, float or enum is a dim or a size. programs/write_integer_checks.cpp covers each op's C++ parameters.
#include <frontend/python_ops.h>
#include <weft/c_api.h>

#include <atomic>

#include "api/integer_checks.h"
#include "support/catch.h"

using weft::DType;
using weft::Shape;
using weft::Tensor;
using weft::frontend::List;
using weft::frontend::OpForm;
using weft::frontend::Value;

WEFT_TAKES(kIntegers, x.size(n));
WEFT_TAKES(kIntegers, Shape{n});
WEFT_TAKES(kIntegers, Shape{n, 2});
WEFT_TAKES(kIntegers, weft::Dims{n, 2});
WEFT_TAKES(kIntegers, weft::TensorSpec{DType::Float32, {n, 2}});
WEFT_TAKES(kIntegers, weft::tensor(std::vector<float>{}, {n}));
WEFT_TAKES(kIntegers, weft::from_bytes(nullptr, DType::Float32, {n}));
WEFT_TAKES(kIntegers, x.slice(0, std::optional(n)));
WEFT_TAKES(kIntegers, x.argmax({.dim = std::optional(n)}));
WEFT_TAKES(kIntegers, x.var(n, {.keepdim = true}));
WEFT_TAKES(kIntegers, x.t().select(n, 0));
WEFT_TAKES(kIntegers, x.clone().select(n, 0));

// Python gives a bool a meaning in an index.
WEFT_TAKES(kIntegers | kBool, x[n]);
WEFT_TAKES(kIntegers | kBool, x.t()[n]);
WEFT_TAKES(kIntegers | kBool, x.clone()[n]);
WEFT_TAKES(kIntegers | kBool, x(weft::runtime_index(""), n));
WEFT_TAKES(kIntegers | kBool, x.t()(weft::runtime_index(""), 0, n));
WEFT_TAKES(kIntegers | kBool, x.clone()(weft::runtime_index(""), n));
WEFT_TAKES(kIntegers | kBool, x.chunk(2)[n]);
WEFT_TAKES(kIntegers | kBool, std::declval<const weft::Refs&>()[n]);

template <class... Types>
constexpr int kCountOfDims =
    (0 + ... + (std::is_convertible_v<Types, weft::Int> + std::is_convertible_v<Types, weft::Dims>));
static_assert(kCountOfDims<std::uint8_t, short, unsigned, std::atomic<int>, std::integral_constant<int, 2>> == 10);
static_assert(
    kCountOfDims<float, long double, DType, std::true_type, std::atomic<double>, std::vector<bool>::reference> == 0);

TEST_CASE("A lone bool tells var and std whether to be unbiased", "[integers]") {
  const Tensor x = weft::tensor({{1.0, 3.0}, {5.0, 7.0}});
  CHECK(x.var(false).item<float>() == 5);
  CHECK(weft::var(x, true).item<float>() == static_cast<float>(20.0 / 3));
  CHECK(x[0].unsqueeze(1).std(false).item<float>() == 1);
  CHECK(weft::std(x * 0, true).shape().empty());
  CHECK(x.var(0).to_vector<float>() == std::vector<float>{8, 8});
  CHECK(x.var(std::size_t{1}).to_vector<float>() == std::vector<float>{2, 2});
}

TEST_CASE("Braces hold a list, even of one or none", "[integers]") {
  const Tensor x = weft::ones({4, 3});
  const std::initializer_list<std::int64_t> named{1, 0};
  CHECK(Shape({2}) == Shape(1, 2));
  CHECK(weft::zeros(named).permute(named).shape() == Shape{0, 1});
  CHECK(x.split(2).size() == 2);
  CHECK(x.split({4}).size() == 1);
  CHECK_THROWS_WITH(x.split({2}), ContainsSubstring("must add up to 4"));
  CHECK(x.any().shape().empty());
  CHECK(x.any(Shape{}).shape() == x.shape());
}

namespace {

Value sample_of(std::string_view type) {
  if (type.starts_with("tensor")) return weft::ones({2, 2});
  if (type == "list of tensor") return List{weft::ones({2, 2})};
  if (type.ends_with("list of int")) return List{std::int64_t{1}};
  if (type == "string") return std::string("fro");
  return type == "bool" ? Value(false) : Value(std::int64_t{1});
}

}  // namespace

TEST_CASE("A call by name takes no bool or fraction for any op's int", "[integers]") {
  const List wrong{true, 0.5, weft::tensor(true), weft::tensor(1.0), DType::Int64};
  int refusals = 0;
  for (const weft::frontend::OpInfo& op : weft::frontend::all_ops()) {
    for (const OpForm& form : op.forms) {
      for (const OpForm::Parameter& tested : form.parameters) {
        if (!tested.type.ends_with("int")) continue;
        for (const Value& item : wrong) {
          for (const Value& value : {item, Value(List{std::int64_t{1}, item})}) {
            weft::frontend::Keywords keywords{{std::string(tested.name), value}};
            for (const OpForm::Parameter& other : form.parameters) {
              if (&other != &tested && other.default_text.empty())
                keywords.emplace_back(other.name, sample_of(other.type));
            }
            INFO(op.name << ", " << tested.name << ": " << describe(value));
            // Another form may take a tensor there, and then refuses its dtype.
            CHECK_THROWS_WITH(call_op(op.name, {}, keywords, weft::Device::reference()),
                              ContainsSubstring(std::string(tested.name)) && ContainsSubstring("must be"));
            ++refusals;
          }
        }
      }
    }
  }
  CHECK(refusals > 0);
  CHECK_THROWS_WITH(call_program_op("size", List{weft::ones({2, 3}), true}, {}, weft::Device::reference()),
                    "size: 'dim' must be of type int, but is True");
}

TEST_CASE("The C API reads a bool as C++ does", "[integers]") {
  const weft_value size[] = {weft_int(2), weft_int(3)};
  weft_tensor* x = nullptr;
  REQUIRE(weft_call("ones", size, 2, &x) == WEFT_OK);
  const weft_value with_bool[] = {weft_arg(x), weft_bool(0)};
  const weft_value with_fraction[] = {weft_arg(x), weft_float(0.5)};
  CHECK(weft_call("var", with_bool, 2, nullptr) == WEFT_OK);
  CHECK(weft_call("sum", with_bool, 2, nullptr) != WEFT_OK);
  CHECK(weft_call("var", with_fraction, 2, nullptr) != WEFT_OK);
  weft_tensor* row = nullptr;
  CHECK(weft_getitem(x, "{}", &with_fraction[1], 1, &row) != WEFT_OK);
  weft_tensor_free(x);
}

TEST_CASE("An Int serves where an integer did") {
  constexpr int kCount = 3;
  CHECK([] { return weft::zeros({kCount}).size(0); }() == kCount);
  weft::DiffOptions options;
  options.n += 2;
  CHECK(options.n++ == 3);
  CHECK(--options.n == 3);
}
