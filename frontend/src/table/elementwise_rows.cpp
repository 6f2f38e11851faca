// The rows of the families arithmetic, functions and logic.
#include "table/table.h"

namespace weft::frontend {
namespace {

void add_binary_arithmetic_rows(Table& table) {
  table.op_with_in_place("add", "input + alpha * other.")
      .form("input, other, *, alpha=1", [](Either a, Either b, Number alpha) { return add(a, b, {.alpha = alpha}); });
  table.op_with_in_place("sub", "input - alpha * other.")
      .form("input, other, *, alpha=1", [](Either a, Either b, Number alpha) { return sub(a, b, {.alpha = alpha}); });
  table.op_with_in_place("mul", "The product.").form("input, other", mul);
  table.op_with_in_place("div", R"(The quotient, as a float unless rounding_mode is "trunc" or "floor".)")
      .form("input, other, *, rounding_mode=None",
            [](Either a, Either b, Maybe<Text> mode) { return div(a, b, {.rounding_mode = mode}); });
  table.op_with_in_place("floor_divide", "Python's //.").form("input, other", floor_divide);
  table.op_with_in_place("remainder", "Python's %, which has the sign of the divisor.").form("input, other", remainder);
  table.op_with_in_place("pow", "The power.").form("input, exponent", pow);
}

void add_unary_arithmetic_rows(Table& table) {
  table.op_with_in_place("neg", "The negation.").form("input", neg);
  table.op_with_in_place("abs", "The absolute value.").form("input", abs);
  table.op_with_in_place("sign", "-1, 0 or 1.").form("input", sign);
  table.op_with_in_place("square", "The square.").form("input", square);
  table.op_with_in_place("sqrt", "The square root.").form("input", sqrt);
  table.op_with_in_place("rsqrt", "1 / sqrt(input).").form("input", rsqrt);
  table.op_with_in_place("reciprocal", "1 / input.").form("input", reciprocal);
  table.op_with_in_place("floor", "Rounds down.").form("input", floor);
  table.op_with_in_place("ceil", "Rounds up.").form("input", ceil);
  table.op_with_in_place("round", "Rounds to the nearest, and a tie to even.")
      .form("input, *, decimals=None", [](In x, Maybe<Int> decimals) { return round(x, {.decimals = decimals}); });
}

void add_choice_rows(Table& table) {
  table.op_with_in_place("clamp", "Limits each element to a range.")
      .form("input, min=None, max=None",
            [](In x, Maybe<Operand> min, Maybe<Operand> max) { return clamp(x, {.min = min, .max = max}); });
  table.op_with_in_place("minimum", "The smaller of two, or NaN if either is.").form("input, other", minimum);
  table.op_with_in_place("maximum", "The larger of two, or NaN if either is.").form("input, other", maximum);
  table.op_with_in_place("lerp", "input + weight * (end - input).").form("input, end, weight", lerp);
  table
      .op("where",
          "input where the condition holds, and else other. With the condition alone, its true positions for each dim.")
      .form("condition, input, other", where)
      .form("condition", nonzero_tuple);
  table.op_with_in_place("masked_fill", "The input, with a value where the mask is true.")
      .form("input, mask, value", masked_fill);
}

void add_function_rows(Table& table) {
  table.family("functions");
  table.op_with_in_place("exp", "The exponential.").form("input", exp);
  table.op_with_in_place("expm1", "exp(input) - 1, accurate near 0.").form("input", expm1);
  table.op_with_in_place("log", "The natural logarithm.").form("input", log);
  table.op_with_in_place("log1p", "log(1 + input), accurate near 0.").form("input", log1p);
  table.op_with_in_place("sin", "The sine.").form("input", sin);
  table.op_with_in_place("cos", "The cosine.").form("input", cos);
  table.op_with_in_place("tanh", "The hyperbolic tangent.").form("input", tanh);
  table.op_with_in_place("atan2", "The angle of the point (other, input).").form("input, other", atan2);
  table.op_with_in_place("erf", "The error function.").form("input", erf);
  table.op_with_in_place("sigmoid", "1 / (1 + exp(-input)).").form("input", sigmoid);
  table.op_with_in_place("relu", "max(input, 0).").form("input, inplace=False", [](In x, bool inplace) {
    return inplace ? x.relu_() : x.relu();
  });
  table
      .op_with_in_place("softplus",
                        "log(1 + exp(beta * input)) / beta, or the input where beta * input is above the threshold.")
      .form("input, beta=1, threshold=20",
            [](In x, double beta, double threshold) { return softplus(x, {.beta = beta, .threshold = threshold}); });
  table
      .op_with_in_place("gelu",
                        R"(The input times its normal distribution function, or the "tanh" approximation of that.)")
      .form(R"(input, *, approximate="none")",
            [](In x, Text approximate) { return gelu(x, {.approximate = approximate}); });
  table.op_with_in_place("silu", "input * sigmoid(input).").form("input, inplace=False", [](In x, bool inplace) {
    return inplace ? x.silu_() : x.silu();
  });
}

void add_logic_rows(Table& table) {
  table.family("logic");
  table.op_with_in_place("eq", "input == other.").form("input, other", eq);
  table.op_with_in_place("ne", "input != other.").form("input, other", ne);
  table.op_with_in_place("lt", "input < other.").form("input, other", lt);
  table.op_with_in_place("le", "input <= other.").form("input, other", le);
  table.op_with_in_place("gt", "input > other.").form("input, other", gt);
  table.op_with_in_place("ge", "input >= other.").form("input, other", ge);
  table.op("isnan", "True for NaN.").form("input", isnan);
  table.op("isinf", "True for either infinity.").form("input", isinf);
  table.op_with_in_place("logical_and", "True where both are nonzero.").form("input, other", logical_and);
  table.op_with_in_place("logical_or", "True where either is nonzero.").form("input, other", logical_or);
  table.op_with_in_place("logical_not", "True where the input is zero.").form("input", logical_not);
  table.op_with_in_place("bitwise_and", "input & other.").form("input, other", bitwise_and);
  table.op_with_in_place("bitwise_or", "input | other.").form("input, other", bitwise_or);
  table.op_with_in_place("bitwise_xor", "input ^ other.").form("input, other", bitwise_xor);
  table.op_with_in_place("bitwise_not", "~input.").form("input", bitwise_not);
  table.op_with_in_place("bitwise_left_shift", "input << other.").form("input, other", bitwise_left_shift);
  table.op_with_in_place("bitwise_right_shift", "input >> other, which keeps the sign.")
      .form("input, other", bitwise_right_shift);
}

}  // namespace

void add_elementwise_rows(Table& table) {
  table.family("arithmetic");
  add_binary_arithmetic_rows(table);
  add_unary_arithmetic_rows(table);
  add_choice_rows(table);
  add_function_rows(table);
  add_logic_rows(table);
}

}  // namespace weft::frontend
