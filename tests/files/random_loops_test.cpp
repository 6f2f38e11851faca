#include <fmt/format.h>
#include <frontend/interpreter.h>

#include <array>
#include <random>

#include "loop_scripts.h"
#include "support/catch.h"
#include "support/seeds.h"

namespace weft::testing {
namespace {

constexpr std::int64_t kLength = 80;

/// Few names, so that the statements alias and overwrite one another in every way.
class RandomScript {
 public:
  explicit RandomScript(std::uint64_t seed) : random_(seed) {}

  std::string text() && {
    std::string script =
        "o = mul(%w, 5); m = w[0, :, None]; r = w[1]; m = mul(%m, %r); a = w[:, 1]; b = mul(%a, 2); c = mul(%a, 3);"
        "d = neg(%a); e = neg(%b); s = py.value([%d, %e]); g = stack(%s); f = neg(%g); k = py.value(2); a = clone(%a);";
    script += statements(0, 2);
    script += loop();
    script += statements(0, 3);
    script += "p = stack([%" + one_of({"a", "b"}) + ", %c]); q = stack(%s); o = t(%o); w = t(%w);";
    return script +
           "r = arange(1, 81); m = mul(%m, %r); m = sum(%m, 1, true); m = expand(%m, [-1, 3]); y = cat([%p, %q, %f, "
           "%g, "
           "%o, %w, %m]); y = add(%y, %k)";
  }

 private:
  std::string one_of(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }

  std::string place() {
    if (variables_.empty()) return one_of({"0", "-1", "2"});
    const std::string t = one_of(variables_);
    return one_of(
        {t, t, t, t, t + " - 1", t + " - 1", t + " - 2", t + " + 1", t + " - 18", "-" + t, "0", "%k", t + " // 2"});
  }

  std::string statement() {
    const std::string a = one_of({"a", "b", "c"});
    const std::string b = one_of({"a", "b", "c"});
    const std::string c = one_of({"a", "b", "c"});
    const std::string source = one_of({"w", "o", "o"});
    const std::string last = one_of({"-1", "-2"});
    const std::array<std::string, 4> at{place(), place(), place(), place()};
    return one_of({fmt::format("{} = sub(%{}, %{})", a, b, c),
                   fmt::format(R"({} = add(%{}, %{} | "alpha": 3))", a, b, c),
                   fmt::format(R"({} = add(%{}, "{} + %k"))", a, b, at[0]),
                   fmt::format("{} = py.value(%{})", a, b),
                   fmt::format("{} = clone(%{})", a, b),
                   fmt::format("{} = {}[:, {}]", a, source, at[0]),
                   fmt::format("{0} = {1}[:, {2}]; {0} = mul(%{0}, 3)", a, source, at[0]),
                   fmt::format("o[:, {}] = %{}", at[0], a),
                   fmt::format("r = o[0, {}]; r = add(%r, 1); o[{}, {}] = %r", at[0], last == "-1" ? 0 : 1, at[1]),
                   fmt::format("r = m[{}]; v = m[{}]; sub_(%v, %r)", at[0], at[1]),
                   fmt::format("r = m[{}, {}]; r = mul(%r, 3); m[{}, {}] = %r", at[0], at[1], at[2], at[3]),
                   fmt::format("r = m[{} - 1, {}]; v = m[{}, {}]; add_(%v, %r)",
                               variables_.empty() ? "1" : variables_[0], at[0],
                               variables_.empty() ? "1" : variables_[0], variables_.empty() ? "1" : variables_.back()),
                   fmt::format("add_(%{}, %{})", a, b),
                   fmt::format("{}[1] = 7", a),
                   fmt::format("s = add(%s, [%{}])", a),
                   fmt::format("{} = s[{}]", a, last),
                   fmt::format("r = {}[None]; g = cat([%g, %r])", a),
                   fmt::format("{} = g[{}]", a, last),
                   fmt::format("r = {}[None]; f = cat([%r, %f])", a),
                   fmt::format("{} = f[{}]", a, last == "-1" ? 0 : 1),
                   fmt::format("i = {}[0]; i = remainder(%i, 80); {} = {}[:, %i]", a, b, source),
                   fmt::format("i = {}[0]; i = remainder(%i, 3); r = {}[%i]; {}[%i - 1] = %r", a, b, c),
                   "k = add(%k, 1)"}) +
           ";";
  }

  std::string statements(std::uint64_t least, std::uint64_t most) {
    std::string text;
    for (std::uint64_t count = least + random_() % (most - least + 1); count > 0; --count) text += statement();
    return text;
  }

  std::string loop() {
    const std::string variable = variables_.empty() ? "t" : "j";
    const bool nests = variables_.empty() && random_() % 5 == 0;
    const bool may_be_long = variables_.empty() && !nests;
    std::string text = "for " + variable + " in ";
    text += one_of({"9", "2, 11", "10, 1, -1", "2, 20, 2", may_be_long ? "18, 77" : "20, 29"}) + ";";
    variables_.push_back("%" + variable);
    text += nests ? statements(0, 1) : statements(1, 5);
    if (nests) text += loop();
    variables_.pop_back();
    return text + "end;";
  }

  std::mt19937_64 random_;
  std::vector<std::string> variables_;
};

bool rolls(const frontend::GraphProgram& program, const NamedTensors& inputs) {
  struct Watcher final : frontend::Interpreter {
    using Interpreter::Interpreter;
    void inspect_rolled(std::int64_t, const std::vector<Tensor>&) override { has_rolled = true; }
    bool has_rolled = false;
  } watcher(Device::reference());
  for (const auto& [name, tensor] : inputs) watcher.variables[name] = tensor.clone();
  watcher.run(program.statements);
  return watcher.has_rolled;
}

TEST_CASE("Random loops give what they give unrolled", "[loops][random]") {
  const NamedTensors inputs = inputs_of_length(kLength, Device::reference());
  std::size_t count = 0;
  std::size_t rolled = 0;
  for (const std::uint64_t seed : seeds(300)) {
    const std::string script = RandomScript(seed).text();
    INFO("seed " << seed << ": " << script);
    const frontend::GraphProgram program = frontend::read_graph(graph_of_script(script));
    const std::string expected = outcome_of(unrolled(program), inputs, Device::reference());
    CHECK((outcome_of(program, inputs, Device::reference()) == expected));
    if (expected.starts_with("error")) continue;
    ++count;
    rolled += rolls(program, inputs) ? 1 : 0;
  }
  CHECK(2 * rolled > count);
}

}  // namespace
}  // namespace weft::testing
