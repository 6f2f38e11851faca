// What can be told from the generated source, with no device.
#include <frontend/file_io.h>
#include <frontend/tensor_access.h>
#include <runtime/evaluate.h>
#include <weft/weft.h>

#include <filesystem>
#include <future>
#include <regex>
#include <set>

#include "cases.h"
#include "cuda/nvrtc.h"
#include "support/catch.h"

namespace weft::testing {
namespace {

using namespace engine;
using codegen::cuda::make_program;
using runtime::cuda::compile_cuda;

NodePtr placeholder(const Shape& shape) { return input(DType::Float32, shape, {0, 0, row_major_strides(shape)}); }

void add_sources(const NodePtr& node, std::set<std::string>& sources) {
  for (const std::string& source : make_program({{{node}}}).sources) sources.insert(source);
}

void skip_without_nvrtc() { skip_unless(runtime::cuda::nvrtc_version); }

void check_for_spills(const runtime::cuda::Compiled& compiled) {
  INFO(compiled.log);
  CHECK_THAT(compiled.log, ContainsSubstring(" 0 bytes spill stores"));
  CHECK_FALSE(std::regex_search(compiled.log, std::regex("[1-9][0-9]* bytes spill")));
}

std::string commands_of(const Tensor& result) {
  const std::string text = explain(result, "cuda", Device::cuda());
  return text.substr(0, text.find("// Source"));
}

std::int64_t first_blocks(const NodePtr& node) {
  return std::get<codegen::cuda::Launch>(make_program({{{node}}}).commands.at(0)).blocks;
}

}  // namespace

TEST_CASE("Each headline chain is one launch with no workspace", "[source]") {
  for (const Case& test : headline_cases(64)) {
    INFO(test.name);
    const codegen::cuda::Program program = make_program(test.graph);
    CHECK(program.commands.size() == 1);
    CHECK(program.workspace_bytes == 0);
  }
}

TEST_CASE("A thousand shapes of the ANOVA loop share a few sources", "[source]") {
  std::mt19937_64 random(1);
  const auto size = [&](std::uint64_t spread) { return 8 + static_cast<std::int64_t>(random() % spread); };
  std::set<std::string> sources;
  for (int k = 0; k < 1000; ++k)
    add_sources(anova(placeholder({size(k % 2 == 0 ? 50 : 9000), size(120), size(120)}), 3), sources);
  CHECK(sources.size() <= 8);
}

TEST_CASE("Writes at different offsets share a few sources", "[source]") {
  const NodePtr base = placeholder({100'000});
  std::set<std::string> sources;
  for (std::int64_t k = 0; k < 2000; ++k) {
    add_sources(overwrite(base, filled(slice(base, 0, 0, 16), static_cast<double>(k)), {{k * 37}, {1}}), sources);
  }
  CHECK(sources.size() <= 8);
}

TEST_CASE("A long scan of one row is spread over many blocks", "[source]") {
  const codegen::cuda::Program program = make_program({{{cumsum(placeholder({1 << 24}), 0)}}});
  CHECK(std::get<codegen::cuda::Launch>(program.commands.back()).blocks >= 256);
  CHECK(program.workspace_bytes < 1 << 20);
}

TEST_CASE("Sums of columns, work of middling size and scans of few columns fill a large card", "[source]") {
  const NodePtr sequence = placeholder({1, 4096, 768});
  CHECK(first_blocks(reduce(Combiner::Sum, placeholder({4096, 4096}), {0})) >= 132);
  CHECK(first_blocks(reduce(Combiner::Sum, placeholder({512, 12000}), {0})) >= 132);
  CHECK(first_blocks(elementwise(Op::Neg, {placeholder({1 << 18})})) >= 132);
  CHECK(first_blocks(scan(Combiner::Linear, {sequence, sequence}, 1)) >= 132);
}

TEST_CASE("A few of many are found in two launches", "[source]") {
  CHECK(make_program({{{argsort(placeholder({128'000}), 5, true)}}}).commands.size() == 2);
}

TEST_CASE("cuBLAS reads factors of half precision where they lie", "[source]") {
  const Tensor x = randn({2, 32, 1024}, {.dtype = DType::BFloat16}).eval();
  const Tensor weight = randn({256, 1024}, {.dtype = DType::BFloat16}).eval();
  CHECK(commands_of(linear(x, weight)).starts_with("// cuBLAS: 1 x [64, 1024] @ [1024, 256] in bfloat16"));
  // Had these casts been evaluated first, nothing would tell them from other floats.
  CHECK_THAT(commands_of(linear(x.to(DType::Float32), weight.to(DType::Float32))), ContainsSubstring("in float32"));
}

TEST_CASE("Convolutions, attention's scores and gradients multiply in half precision too", "[source]") {
  const auto given = [](const Shape& shape) { return randn(shape, {.dtype = DType::Float16}).eval().requires_grad_(); };
  const auto products_of = [](const Tensor& result) {
    const std::string commands = commands_of(result);
    const std::regex product("cuBLAS.* in (.*)");
    return std::set<std::string>(std::sregex_token_iterator(commands.begin(), commands.end(), product, 1), {});
  };
  const std::set<std::string> half{"float16"};
  const Tensor image = given({2, 64, 24, 24});
  const Tensor kernels = given({64, 64, 3, 3});
  const Tensor rows = given({256, 512});
  const Tensor weight = given({384, 512});
  for (const auto& [y, x, w] : {std::tuple{conv2d(image, kernels), image, kernels},
                                {conv_transpose2d(image, kernels), image, kernels},
                                {linear(rows, weight, {.bias = given({384})}), rows, weight}}) {
    CHECK(products_of(y) == half);
    for (const Tensor& gradient : grad({y}, {x, w}, {.grad_outputs = {given(y.shape())}})) {
      CHECK(products_of(gradient) == half);
    }
  }
  // A gradient that has been scaled is no longer exact in half precision, and nor are attention's weights.
  const Tensor scaled = addmm(given({384}), rows, weight.t(), {.alpha = 0.3});
  CHECK(products_of(grad({scaled}, {rows}, {.grad_outputs = {given(scaled.shape())}})[0]) ==
        std::set<std::string>{"float32"});
  const Tensor heads = given({2, 4, 256, 64});
  CHECK(products_of(scaled_dot_product_attention(heads, heads, heads)) == std::set<std::string>{"float16", "float32"});
}

TEST_CASE("The steps of a loop within tiles keep its states in shared memory", "[source]") {
  const std::int64_t dim = GENERATE(0, 1);
  const auto step = [&](const Tensor& h, const Tensor& x) { return std::pair{h.roll({1}, {dim}) + x, x}; };
  const Shape shape = dim == 0 ? Shape{40, 4000} : Shape{4000, 40};
  const Tensor last = scan(step, randn(shape).eval(), randn({100, 1}).eval()).first;
  const std::vector<Output> roots{{frontend::node_of(last)}};
  const KernelPlan plan = codegen::cuda::make_plan(runtime::capture(roots).graph);
  const auto loop =
      std::ranges::find_if(plan.steps, [](const Step& x) { return std::holds_alternative<Repetition>(x); });
  REQUIRE(loop != plan.steps.end());
  const auto& kernel = std::get<Kernel>(std::get<Repetition>(*loop).body->steps.at(0));
  CHECK(kernel.bytes_read == 4);
  CHECK(kernel.bytes_written == 0);
}

TEST_CASE("A loop's steps are one launch, unless each has to end everywhere", "[source]") {
  std::vector<bool> repeats;
  for (const Case& test : loop_cases()) {
    repeats.push_back(std::ranges::any_of(make_program(test.graph).commands, [](const codegen::cuda::Command& command) {
      return std::holds_alternative<codegen::cuda::Repeat>(command);
    }));
  }
  CHECK(repeats == std::vector{false, false, false, false, false, false, true, true});
}

TEST_CASE("Indices have 32 bits until offsets need more", "[source]") {
  const auto source_for = [](std::int64_t size) {
    return make_program({{{diff(placeholder({size}), 0)}}}).sources.at(0);
  };
  CHECK_THAT(source_for(1 << 29), ContainsSubstring("using Index = int32"));
  CHECK_THAT(source_for(std::int64_t{1} << 31), ContainsSubstring("using Index = int64"));
}

TEST_CASE("The headline kernels move 16 bytes at a time where rows are aligned", "[nvrtc]") {
  skip_without_nvrtc();
  const std::regex packed_access(R"((ld|st)\.global\.v4\.[fbu]32)");
  for (const Case& test : headline_cases(1)) {
    if (test.name == "cat_diff" || test.name == "merge_tiles") continue;
    INFO(test.name);
    CHECK(std::regex_search(compile_cuda(make_program(test.graph).sources.at(0), 90).ptx, packed_access));
  }
}

TEST_CASE("On a card with slow float64, the headline scans use that unit for their steps alone", "[nvrtc]") {
  skip_without_nvrtc();
  const std::regex beside_steps(R"(cvt\.f64\.f32|cvt\.rn\.f32\.f64|setp\.\w+\.f64)");
  const auto count_in_kernel = [&](const std::string& source, int capability) {
    const std::string ptx = compile_cuda(source, capability).ptx;
    const std::string entry = ptx.substr(ptx.find(".entry"));
    const std::string body = entry.substr(0, entry.find("\n}\n"));
    return std::distance(std::sregex_iterator(body.begin(), body.end(), beside_steps), {});
  };
  for (const Case& test : headline_cases(1)) {
    if (!test.name.starts_with("anova") && test.name != "transmittance") continue;
    INFO(test.name);
    const std::string source = make_program(test.graph).sources.at(0);
    CHECK(count_in_kernel(source, 90) > 0);
    CHECK(count_in_kernel(source, 86) == 0);
  }
}

// test_workloads.py runs this.
TEST_CASE("The sources in a folder spill no registers", "[.spills]") {
  skip_without_nvrtc();
  const char* const folder = std::getenv("WEFT_TEST_SOURCES");
  REQUIRE((folder != nullptr && !std::filesystem::is_empty(folder)));
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    INFO(file.path().filename());
    const std::string source = frontend::read_text(file.path(), 1 << 24);
    auto other = std::async(std::launch::async, compile_cuda, source, 80);
    check_for_spills(compile_cuda(source, 90));
    check_for_spills(other.get());
  }
}

TEST_CASE("A card that is newer than NVRTC gets PTX, and one that is too old an error", "[nvrtc]") {
  skip_without_nvrtc();
  const std::string source = make_program({{{diff(placeholder({100}), 0)}}}).sources.at(0);
  CHECK(compile_cuda(source, 90).image.starts_with("\177ELF"));
  CHECK_THAT(compile_cuda(source, 990).image,
             ContainsSubstring(".entry weft_kernel") && ContainsSubstring("sub.rn.f32"));
  CHECK_THROWS_WITH(compile_cuda(source, 35), ContainsSubstring("as old as sm_35"));
}

TEST_CASE("NVRTC compiles the kernels of every test graph for sm_80 and sm_90", "[nvrtc]") {
  skip_without_nvrtc();
  std::set<std::string> seen;
  const auto compile_all = [&](const Graph& graph) {
    for (const std::string& source : make_program(graph).sources) {
      if (!seen.insert(source).second) continue;
      auto other = std::async(std::launch::async, compile_cuda, source, 80);
      CHECK_FALSE(compile_cuda(source, 90).image.empty());
      CHECK_FALSE(other.get().image.empty());
    }
  };
  for (const auto& cases : {headline_cases(64), arithmetic_cases(), fold_cases(), layout_cases(), library_cases(),
                            loop_cases(), random_cases()}) {
    for (const Case& test : cases) {
      INFO(test.name);
      compile_all(test.graph);
    }
  }
  for (const RandomProgram& program : random_programs()) {
    INFO(program.json);
    std::vector<engine::Output> roots;
    for (const auto& [name, result] : GraphFile::parse(program.json).build(program.inputs)) {
      if (result.numel() > 0) roots.push_back({frontend::node_of(result)});
    }
    compile_all(runtime::capture(roots).graph);
  }
}

}  // namespace weft::testing
