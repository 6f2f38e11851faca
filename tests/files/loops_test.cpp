// A `for` gives what its rounds would give one by one, and costs one round to build where they are alike.
#include <fmt/format.h>
#include <frontend/interpreter.h>

#include "loop_scripts.h"
#include "support/catch.h"

namespace weft::testing {
namespace {

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a long script takes several lines.

constexpr Device kReference = Device::reference();

frontend::GraphProgram program_of(const std::string& script) { return frontend::read_graph(graph_of_script(script)); }

/// Returns the outcome.
std::string check_as_unrolled(const frontend::GraphProgram& program, std::int64_t n, Device device = kReference) {
  const NamedTensors inputs = inputs_of_length(n, device);
  const std::string expected = outcome_of(unrolled(program), inputs, device);
  CHECK(outcome_of(program, inputs, device) == expected);
  return expected;
}

const std::vector<std::string> kRolled = {
    // Names that are bound again, and tensors that are written in place.
    "y = x[0]; for t in %n; v = x[%t]; y = mul(%y, 0.5); y = add(%y, %v); end",
    "y = zeros([3]); for t in %n; v = select(%x, 0, %t); mul_(%y, 0.5); add_(%y, %v); end",
    R"(y = zeros([3]); a = y[1:]; for t in %n; v = x[%t]; y = py.update(%y, "add", %v); mul_(%a, 0.5); end)",
    "y = x[0]; for t in %n; v = x[%t]; add_(%y, %v); f = gt(%y, 1); y = masked_fill(%y, %f, 0); end; y = add(%y, %x)",
    "y = x[0]; y = clone(%y); z = zeros([3]); for t in %n; a = y[:-1]; a = add(%a, 1); z[1:] = %a; s = py.value(%y);"
    "y = py.value(%z); z = py.value(%s); end",
    "y = w[:, 0]; b = py.value(%y); for t in %n; c = add(%y, %b); b = py.value(%y); y = py.value(%c); end",
    "p = x[0]; y = zeros([3]); for t in %n; v = x[%t]; d = sub(%v, %p); y = maximum(%y, %d); p = py.value(%v); end",
    "a = x[0]; s = py.value([%a, %a]); for t in %n; a = s[0]; b = s[1]; c = sub(%a, %b); s = py.value([%b, %c]); end;"
    "y = stack(%s)",
    R"(y = ones([3] | "dtype": "complex64"); z = to(%x, "complex64"); for t in %n; v = z[%t]; z[%t] = %y;)"
    "y = add(%y, %v); end; y = mul(%y, %z)",
    // A first round that differs.
    R"(y = zeros([] | "dtype": "int32"); for t in %n; v = x[%t]; y = add(%y, %v); end)",
    "y = py.value(0); for t in %n; v = x[%t]; y = add(%y, %v); end",
    "y = zeros([3]); for t in %n; v = x[%t - 1]; y = sub(%v, %y); end",
    // Moving reads.
    R"(y = zeros([3]); for t in "%n - 1", -1, -1; v = x[%t]; u = x[-%t - 1]; y = sub(%v, %y); y = mul(%y, %u); end)",
    R"(y = zeros([3, 2]); for t in 1, "%n - 3", 2; a = narrow(%w, -1, %t, 2); b = w[..., %t - 1:%t + 3:2];)"
    R"(c = slice(%w | "dim": 1, "start": "%t + 1", "end": "%t + 3"); y = sub(%a, %y); y = add(%y, %b); add_(%y, %c); end)",
    "y = zeros([3]); for t in %n; v = x[%t:%t + 3]; v = sum(%v, 0); y = sub(%v, %y); end",
    R"(y = zeros([3]); for t in %n; s = py.max("%t - 2", 0); v = x[%s]; y = sub(%v, %y); end)",
    "y = zeros([2]); r = tensor([2, 0]); for t in %n; v = w[%r, %t]; u = x[%t // 2, None, 1]; y = sub(%v, %y);"
    "y = mul(%y, %u); end",
    "y = zeros([3]); for t in %n; f = flip(%x, [0]); v = f[%t]; y = sub(%v, %y); end",
    R"(y = zeros([3]); for t in %n; s = py.max("%t - 9", 0); v = x[%s:%t + 1]; v = sum(%v, 0); y = sub(%v, %y); end)",
    // Moving writes.
    "y = zeros_like(%w); v = w[:, 0]; y[:, 0] = %v; for t in 1, %n; p = y[:, %t - 1]; p = clone(%p); v = w[:, %t];"
    "p = mul(%p, %v); y[:, %t] = %p; end",
    "y = clone(%x); for t in 3, %n; a = y[%t - 1]; b = y[%t - 3]; a = mul(%a, 0.6); a = sub(%a, %b); v = y[%t];"
    "add_(%v, %a); end",
    R"(y = clone(%w); for t in "%n - 3", -1, -1; a = y[:, %t + 2]; b = y[:, %t]; a = sub(%b, %a); y[:, %t] = %a; end)",
    R"(y = clone(%w); for t in "%n - 2"; a = y[1:, -%t - 1]; y[:2, -%t - 3] = %a; end)",
    R"(y = clone(%w); for t in 0, "%n - 2", 3; y[:, %t] = %t; end)",
    R"(y = clone(%w); for t in "%n - 2", -1, -3; a = y[:, %t:%t + 2]; mul_(%a, %t); end)",
    R"(y = clone(%w); for t in 3, "%n - 2", 2; a = y[:, %t - 3:%t - 1]; b = y[:, %t:%t + 2]; sub_(%b, %a); end)",
    R"(y = cat([%x, %x]); for t in 19, "2 * %n"; a = y[%t - 19]; b = y[%t - 18]; a = add(%a, %b); y[%t] = %a; end)",
    "y = clone(%x); c = y[:, 1]; k = py.value(1); for t in 1, %n; a = c[%k - 1]; a = add(%a, 1); c[%k] = %a;"
    "k = add(%k, 1); end; y = mul(%y, %k)",
    // A small ring.
    "y = zeros([5, 3]); for t in %n; i = remainder(%t, 5); a = y[%i - 5]; v = x[%t]; a = sub(%v, %a); y[%i] = %a; end",
    // Lists, and growth by cat.
    "h = x[0]; s = py.value([]); for t in %n; v = x[%t]; h = sub(%v, %h); s = add(%s, [%h]); end; y = stack(%s, 1)",
    "z = zeros([3]); s = mul([%z], 2); for t in %n; v = x[%t]; a = s[-1]; b = s[%t]; v = sub(%v, %a); v = add(%v, %b);"
    R"(s = py.update(%s, "add", [%v]); end; s = s[2:]; y = stack(%s | "dim": -1))",
    R"(s = py.value([]); for t in "%n - 1", -1, -1; v = x[%t]; u = neg(%v); s = add(%s, [%v, %u]); end; s = s[::-3];)"
    "k = py.len(%s); a = s[-2]; s = add([%a], %s); y = cat(%s); y = add(%y, %k)",
    "h = x[0]; s = py.value([]); for t in %n; v = x[%t]; h = sub(%v, %h); s = add(%s, [%h]); end; mul_(%h, 2);"
    "y = zeros([3]); for t in %n; v = s[-%t - 1]; y = sub(%v, %y); end",
    "h = x[0]; y = h[None]; for t in %n; v = x[%t]; h = sub(%v, %h); r = h[None]; y = cat([%y, %r]); end",
    "y = w[:, :2]; for t in %n; a = y[:, -1:]; b = y[:, -2:-1]; a = sub(%a, %b); y = cat([%y, %a, %b], 1); end",
    R"(y = tensor([]); for t in %n; v = x[%t:%t + 1]; y = cat([%y, %v] | "dim": 0); end)",
    R"(y = x[:2]; for t in "%n - 1", -1, -1; a = y[1:2]; v = x[%t]; a = sub(%v, %a); y = cat([%a, %y]); b = y[2];)"
    "b = b[None]; y = cat([%b, %y]); end",
    // Positions that tensors hold.
    R"(i = tensor(1); y = zeros([3]); for t in %n; v = w[%i, %t]; i = remainder(%v, 3); a = select(%y, 0, %i);)"
    "a = add(%a, %t); y[%i - 3] = %a; end",
    // The variable as a number.
    R"(y = ones([3] | "dtype": "float16"); for t in %n; s = mul(%t, 0.37); y = mul(%s, %y); y = sub(%t, %y);)"
    R"(d = py.truediv(%s, "%t + 1"); y = add(%y, %d); y = div(%y, "%t + 2049"); end)",
    R"(y = ones([] | "dtype": "int8"); for t in %n; y = add(%y, "%t * %t"); b = lt(%t, 5); y = mul(%y, 3);)"
    R"(y = add(%y, %b); y = bitwise_xor(%y, "%t // 3"); end)",
    R"(y = zeros([3]); for t in %n; v = w[:, %t]; c = gt(%v, %t); f = full([3], %t | "dtype": "float32");)"
    R"(y = where(%c, %y, "-%t"); y = add(%y, %f); y = clamp(%y | "max": %t); q = py.truediv(%t, %v); add_(%y, %q); end)",
    "y = zeros([3]); r = py.value(0.9); for t in %n; y = add(%y, %r); r = mul(%r, 0.99); end",
    // Random numbers.
    "y = zeros([3]); for t in %n; r = randn([3]); u = rand([]); y = mul(%y, %u); y = add(%y, %r); end",
    // Values that are read after the loop.
    "h = x[0]; for t in %n; v = x[%t]; y = mul(%h, %v); h = sub(%v, %h); end; y = add(%y, %t); v[0] = 5; y = add(%y, "
    "%x)",
    "a = x[0]; for t in %n; b = py.value(%a); a = x[%t]; end; b[1] = 7; y = neg(%x)",
    // Loops in loops.
    "y = zeros([3]); for t in %n; for j in 3; v = x[%t, %j]; y = sub(%v, %y); y[%j] = %t; end; end",
    "y = clone(%x); for j in 3; for t in 1, %n; a = y[%t - 1, %j]; b = y[%t, %j]; sub_(%b, %a); end; end",
    "y = zeros([%n, %n]); for i in 1, %n; for j in 1, %n; a = y[%i - 1, %j]; b = y[%i, %j - 1]; c = y[%i - 1, %j - 1];"
    "p = x[%i, 0]; q = x[%j, 1]; c = sub(%c, %p); a = minimum(%a, %b); a = minimum(%a, %c); a = add(%a, %q);"
    "y[%i, %j] = %a; end; end",
    R"(y = zeros([3]); s = py.value([]); for i in 0, "%n - 9", 4; for t in %i, "%i + 9"; v = x[%t]; r = rand([3]);)"
    "y = sub(%v, %y); y = mul(%y, %r); s = add(%s, [%y]); end; end; y = stack(%s)",
};

/// Each has its reason.
const std::vector<std::pair<std::string, std::string>> kUnrolled = {
    {"y = zeros([3]); for t in %n; v = x[:%t]; v = sum(%v, 0); y = add(%y, %v); end",
     "(id 'v', op getitem, t = 3): the size of what it selects changes"},
    {"y = zeros([3]); for t in %n; s = math.sin(%t); y = add(%y, %s); end", "takes no number that changes"},
    {"y = x[0]; for t in %n; y = pad(%y, [0, 1]); end", "changes 'y' from a tensor of float32 with shape [6] to"},
    {"y = clone(%x); for t in %n; s = sum(%y, 0); y[%t] = %s; end", "each step would have to copy"},
    {"y = clone(%x); for t in %n; f = view(%y, [-1]); f[%t] = 1; end", "each step would have to copy"},
    {"y = clone(%x); for t in %n; y = clone(%y); y[%t] = 1; end", "each step would have to copy"},
    {"y = clone(%x); for t in %n; y[%t // 2] = %t; end", "each step would have to copy"},
    {"y = zeros([3]); for t in %n; v = y[0]; v = item(%v); y = sub(%v, %t); y = full([3], %y); end", "op item"},
    {"y = zeros([4]); for t in %n; i = remainder(%t, 4); a = y[%i]; y[%i] = %t; add_(%y, %a); end", "clone the view"},
    {"y = zeros([3]); z = ones([3]); k = py.value(%y); for t in %n; add_(%y, %z); s = py.value(%y); y = py.value(%z);"
     "z = py.value(%s); end; y = py.value(%k)",
     "has aliases"},
    {"h = zeros([3]); s = py.value([]); for t in %n; add_(%h, 1); s = add(%s, [%h]); end; y = stack(%s)",
     "keeps in 's' a view of a tensor that it writes to"},
    {"y = zeros([3]); r = py.value(0.9); for t in %n; r = mul(%r, 0.99); end; y = add(%y, %r)", "the float 'r'"},
};

TEST_CASE("A for of like rounds gives the unrolled bits, and is built once", "[loops]") {
  for (const std::string& script : kRolled) {
    INFO(script);
    const frontend::GraphProgram program = program_of(script);
    for (const std::int64_t n : {10, 23, 42}) CHECK_THAT(check_as_unrolled(program, n), !ContainsSubstring("error"));
    const std::uint64_t nodes = nodes_to_build(program, 1002);
    CHECK(nodes < 1000);
    if (nodes < 1000) CHECK(nodes_to_build(program, 10'000'002) == nodes);
  }
}

TEST_CASE("Compiled, a rolled for gives the unrolled bits", "[loops][cpu]") {
  for (const std::string& script : kRolled) {
    INFO(script);
    check_as_unrolled(program_of(script), 11, Device::cpu());
  }
}

TEST_CASE("A for of another length compiles nothing, and launches no more", "[loops][cpu]") {
  const char* const script = GENERATE(
      "y = x[0]; for t in %n; v = x[%t]; y = mul(%y, 0.5); y = add(%y, %v); y = sub(%y, %t); end",
      "y = ones_like(%x); for t in 1, %n; p = y[%t - 1]; v = x[%t]; p = mul(%p, %v); y[%t] = %p; end",
      "h = x[0]; y = zeros_like(%x); for t in %n; v = x[%t]; h = sub(%v, %h); y[%t] = %h; end",
      "y = clone(%x); for t in 2, %n; a = y[%t - 1]; b = y[%t - 2]; a = sub(%a, %b); v = y[%t]; add_(%v, %a); end;"
      "y = y[-1]; y = neg(%y)",
      "h = x[0]; s = py.value([]); for t in %n; r = rand([3]); h = mul(%r, %h); s = add(%s, [%h]); end; y = stack(%s)");
  INFO(script);
  const GraphFile graph = GraphFile::parse(graph_of_script(script));
  const auto cost = [&](std::int64_t n) {
    NamedTensors inputs = inputs_of_length(n, Device::cpu());
    for (auto& [name, input] : inputs) input = input.clone().eval();
    manual_seed(1);
    const Stats before = stats();
    const NamedTensors outputs = graph.run(inputs);
    return Stats{stats().kernels - before.kernels, stats().compiled - before.compiled};
  };
  const Stats short_run = cost(10);
  const Stats long_run = cost(100'003);
  CHECK(long_run.kernels == short_run.kernels);
  CHECK(long_run.compiled == 0);
}

TEST_CASE("A wide slice that is only filled is no state", "[loops]") {
  CHECK(nodes_to_build(program_of("y = ones([20000, %n]); for t in %n; y[:, %t] = 3; end"), 1000) < 100);
}

TEST_CASE("A read far from the moving write needs no state that reaches it", "[loops]") {
  // Each has 40 elements at a position, so that a lag of 20 is far.
  for (
      const char* loop : {
          "for t in 20, %n; a = y[%t - 20]; v = y[%t]; sub_(%v, %a); end",
          "for t in 21, %n; a = y[%t - 21]; b = y[%t - 20]; c = y[%t - 1]; a = sub(%a, %b); a = add(%a, %c); y[%t] = "
          "%a; end",
          R"(for t in "%n - 42", -1, -2; a = y[%t + 41]; b = y[%t + 40]; h = sub(%a, %h); h = add(%h, %b); y[%t] = %h; end)",
          R"(for t in "%n - 20"; a = y[%t + 20]; a = add(%a, %t); y[%t] = %a; end; add_(%y, %a))",
          "for t in 400, %n; a = y[%t - 400]; b = y[%t - 20]; a = sub(%a, %b); y[%t] = %a; end",
          "for t in 1, %n; a = y[0]; v = y[%t]; sub_(%v, %a); end",
          R"(for t in "%n // 2"; a = y[-%t - 1]; y[%t] = %a; end)",
      }) {
    INFO(loop);
    const auto program =
        program_of(std::string("y = w[0, :, None]; y = repeat(%y, [1, 40]); h = y[0]; h = clone(%h);") + loop);
    for (const std::int64_t n : {50, 177, 1611}) CHECK_THAT(check_as_unrolled(program, n), !ContainsSubstring("error"));
    CHECK(nodes_to_build(program, 10'000'000) < 1000);
  }
  const auto echo = program_of("y = clone(%x); for t in 44100, %n; a = y[%t - 44100]; v = y[%t]; add_(%v, %a); end");
  CHECK(nodes_to_build(echo, 10'000'000) < 1000);
}

TEST_CASE("Any other for is unrolled, and at the limit says why", "[loops]") {
  for (const auto& [script, reason] : kUnrolled) {
    INFO(script);
    const frontend::GraphProgram program = program_of(script);
    CHECK_THAT(check_as_unrolled(program, 13), !ContainsSubstring("error"));
    CHECK_THROWS_WITH(nodes_to_build(program, 10'000'000),
                      ContainsSubstring("limit of 10000000 nodes; the loop over t") && ContainsSubstring(reason));
  }
}

TEST_CASE("Gradients flow through a rolled for", "[loops]") {
  // Small whole numbers, so that no order of a sum rounds.
  const std::string before = R"(p = sign(%x); requires_grad_(%p); q = ones([3]); requires_grad_(%q);)";
  const std::string after =
      "; y = mul(%y, %y); y = sum(%y); g = grad(%y, [%p, %q]); a = g[0]; b = g[1]; y = add(%a, %b)";
  for (const char* loop : {
           "y = p[0]; for t in %n; v = p[%t]; y = mul(%y, %q); y = sub(%v, %y); y = add(%y, %t); end",
           "y = mul(%p, 1); for t in 2, %n; a = y[%t - 2]; a = mul(%a, %q); v = y[%t]; sub_(%v, %a); end",
           "y = zeros_like(%p); c = y[:, 1:]; for t in %n; v = p[-%t - 1]; v = mul(%v, %q); v = v[:2]; c[%t] = %v; end",
           "y = zeros([3]); a = y[1:]; for t in %n; v = p[%t]; v = mul(%v, %q); sub_(%y, %v); neg_(%a); end",
           "h = mul(%q, 2); s = py.value([%h]); for t in %n; v = p[%t]; h = s[-1]; h = mul(%h, %v); d = detach(%v);"
           "h = add(%h, %d); s = add(%s, [%h]); end; y = stack(%s)",
           "y = q[None]; for t in %n; h = y[-1:]; v = p[%t // 2]; h = sub(%v, %h); y = cat([%y, %h]); end",
       }) {
    INFO(loop);
    const frontend::GraphProgram program = program_of(fmt::format("{}{}{}", before, loop, after));
    const NamedTensors inputs = inputs_of_length(20, kReference);
    const auto gradient = [&](const frontend::GraphProgram& each) {
      return build_graph(each, inputs, kReference).outputs.at("y").to_vector<float>();
    };
    CHECK(gradient(program) == gradient(unrolled(program)));
    CHECK(nodes_to_build(program, 2000) == nodes_to_build(program, 1000));
  }
  for (const char* loop : {"for t in %n; add_(%q, 1); end", "for t in %n; add_(%q, 1); q = neg(%q); end"}) {
    CHECK_THAT(check_as_unrolled(program_of(before + loop + "; y = neg(%q)"), 20), ContainsSubstring("op add_, t = 0"));
  }
}

TEST_CASE("A short for stays unrolled", "[loops]") {
  const frontend::GraphProgram program = program_of(kRolled[0]);
  CHECK(nodes_to_build(program, 7) == nodes_to_build(unrolled(program), 7));
  CHECK(nodes_to_build(program, 8) < nodes_to_build(unrolled(program), 8));
}

TEST_CASE("An error in a rolled for names its node and its round", "[loops]") {
  const auto [script, message] = GENERATE(table<std::string, std::string>({
      {R"(y = x[0]; for t in "2 * %n"; v = x[%t]; y = add(%y, %v); end)", "body[0] (id 'v', op getitem, t = 20)"},
      {"y = clone(%x); for t in %n; y[%t + 3] = 1; end", "body[0] (op setitem, t = 17)"},
      {"y = x[:2]; for t in %n; v = x[%t:%t + 2]; y = cat([%y, %v], 1); y = y[:, 3:]; end", "op cat, t = 19)"},
      {R"(y = x[0]; for t in %n; s = floor_divide(1, "%t - 9"); y = add(%y, %s); end)", "t = 9): floor_divide"},
      {R"(y = zeros([3] | "dtype": "int8"); for t in %n; fill_(%y, "9 * %t"); end)", "t = 15): "},
      {R"(y = x[0]; for t in %n; s = mul(%t, 576460752303423488); y = add(%y, %s); end)", "op mul, t = 16)"},
      // These fault only when a kernel runs.
      {R"(y = w[:, 0]; for t in %n; d = full([3], "%t - 13"); y = floor_divide(%y, %d); end)", "floor_divide, t = 13)"},
      {"y = x[0]; i = tensor([5]); for t in %n; v = x[%i]; y = add(%y, %v); i = add(%i, 1); end", "getitem, t = 15)"},
      {"y = zeros([11]); i = tensor(0); for t in %n; y[%i] = 1; i = add(%i, 1); end", "(op setitem, t = 11)"},
  }));
  INFO(script);
  CHECK_THAT(check_as_unrolled(program_of(script), 20), ContainsSubstring(message));
}

TEST_CASE("An error far into a long for is found without unrolling it", "[loops]") {
  const auto program = program_of(R"(y = x[0]; for t in "2 * %n"; v = x[%t]; y = add(%y, %v); end)");
  CHECK_THROWS_WITH(nodes_to_build(program, 50'000'000), ContainsSubstring("t = 50000000"));
}

TEST_CASE("Loops that nest deeply end quickly", "[loops]") {
  const auto nest = [](int depth, const std::string& body) {
    std::string script = "y = zeros([3]);";
    for (int i = 0; i < depth; ++i) script += fmt::format("for t{} in 1000000;", i);
    script += body;
    for (int i = 0; i < depth; ++i) script += "; end";
    return program_of(script);
  };
  CHECK(nodes_to_build(nest(8, "add_(%y, %t0)"), 1) < 2000);
  CHECK_THROWS_WITH(nodes_to_build(nest(3, R"(s = math.sin("%t0 + %t1 + %t2"))"), 1), ContainsSubstring("op math.sin"));
  CHECK_THROWS_WITH(nodes_to_build(nest(60, "s = py.value(1)"), 1), ContainsSubstring("nests more than 8 loops deep"));
}

// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace
}  // namespace weft::testing
