#include <frontend/file_io.h>
#include <runtime/counters.h>
#include <weft/weft.h>

#include "support/catch.h"
#include "support/process.h"

namespace weft {
namespace {

using namespace std::string_literals;
using Integers = std::vector<std::int64_t>;

constexpr Device kDevice = Device::reference();

std::string little_endian(std::size_t value, std::size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

std::string npy(const std::string& dict, const std::string& elements, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + little_endian(dict.size(), version == 1 ? 2 : 4) + dict + elements;
}

std::string dict(const std::string& descr, const std::string& shape, const std::string& fortran_order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }  \n";
}

std::string safetensors(const std::string& header, const std::string& elements) {
  return little_endian(header.size(), 8) + header + elements;
}

template <class Load>
auto load_bytes(Load load, const std::string& bytes) {
  const testing::Folder folder;
  frontend::write_file(folder / "file", {bytes});
  return load(folder / "file", kDevice);
}

Tensor from_npy(const std::string& bytes) { return load_bytes(load_npy, bytes); }
NamedTensors from_safetensors(const std::string& bytes) { return load_bytes(load_safetensors, bytes); }

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(static_cast<std::size_t>(tensor.numel() * size_of(tensor.dtype())), '\0');
  tensor.copy_to_host(bytes.data());
  return bytes;
}

TEST_CASE("every dtype and rank comes back from the formats that have it") {
  const auto dtype = static_cast<DType>(GENERATE(range(0, 12)));
  const Tensor cube = arange(24, {.device = kDevice}).view({2, 3, 4}).to(dtype);
  const testing::Folder folder;
  for (const Tensor& tensor : std::vector<Tensor>{cube, cube.permute({2, 0, 1}), cube["1, 2, 3"], cube[":, :0"]}) {
    const auto check_same = [&](const Tensor& loaded) {
      CHECK(loaded.dtype() == dtype);
      CHECK(loaded.shape() == tensor.shape());
      CHECK(bytes_of(loaded) == bytes_of(tensor));
    };
    if (dtype == DType::BFloat16) {
      CHECK_THROWS_WITH(save_npy(folder / "a", tensor),
                        ContainsSubstring("bfloat16") && ContainsSubstring("safetensors"));
    } else {
      save_npy(folder / "a", tensor);
      check_same(load_npy(folder / "a", kDevice));
      save_npz(folder / "c", {{"a/name é", tensor}, {"flag", tensor.ne(0)}});
      check_same(load_npz(folder / "c", kDevice).at("a/name é"));
    }
    if (dtype == DType::Complex128) {
      CHECK_THROWS_WITH(save_safetensors(folder / "b", {{"x", tensor}}), ContainsSubstring(".npy"));
    } else {
      save_safetensors(folder / "b", {{"a \"name\" é", tensor}, {"flag", tensor.ne(0)}});
      check_same(load_safetensors(folder / "b", kDevice).at("a \"name\" é"));
    }
  }
}

TEST_CASE("npy files load in every version, order and spelling") {
  const std::string rows = "\1\0\2\0\3\0\4\0\5\0\6\0"s;
  const Tensor tensor = from_npy(
      GENERATE_COPY(npy(dict("'<i2'", "(2, 3)"), rows), npy(dict("'<i2'", "(2, 3)"), rows, 2),
                    npy(dict("'=i2'", "(2L, 3L)"), rows, 3), npy(dict("'>i2'", "(2,3,)"), "\0\1\0\2\0\3\0\4\0\5\0\6"s),
                    npy(dict("'<i2'", "(2, 3)", "True"), "\1\0\4\0\2\0\5\0\3\0\6\0"s),
                    npy(R"({"shape":(2,3),"fortran_order":False,"descr":"<i2"})", rows)));
  CHECK(tensor.shape() == Shape{2, 3});
  CHECK(tensor.view({6}).to_vector<std::int64_t>() == Integers{1, 2, 3, 4, 5, 6});
}

TEST_CASE("a complex number swaps each part's bytes, and any byte but 0 is true") {
  const Tensor number = from_npy(npy(dict("'>c8'", "()"), "\x3f\x80\0\0\x40\0\0\0"s));
  CHECK(number.view_as_real().to_vector<float>() == std::vector<float>{1, 2});
  CHECK(bytes_of(from_npy(npy(dict("'|b1'", "(3,)"), "\0\xff\2"s))) == "\0\1\1"s);
}

TEST_CASE("a bad npy file is refused with its cause, before its size is allocated") {
  const auto [bytes, cause] = GENERATE(table<std::string, std::string>({
      {npy(dict("'<f4'", "(1000000000,)"), "1234"), "truncated: float32 [1000000000] takes 4000000000 bytes, but 4"},
      {npy(dict("'<f4'", "(1,)"), "12345"), "inconsistent"},
      {npy(dict("'<f4'", "(-1,)"), ""), "negative"},
      {npy(dict("'<f4'", "(0, 4294967296, 4294967296)"), ""), "too large"},
      {npy(dict("'<U1'", "(1,)"), "1234"), "'<U1'"},
      {npy(dict("'|O'", "(1,)"), "1234"), "'|O'"},
      {npy(dict("[('a', '<f4')]", "(1,)"), "1234"), "structured"},
      {npy("{'descr': '<f4', 'shape': ()}", "1234"), "'fortran_order'"},
      {npy(dict("'<f4'", "()"), "1234", 4), "version is 4"},
      {"PK\3\4 and so on, as in an archive", "truncated or damaged"},
      {"", "only 0 bytes"},
  }));
  const std::int64_t before = runtime::memory_in_use();
  runtime::take_memory_peak();
  CHECK_THROWS_WITH(from_npy(bytes), ContainsSubstring(cause) && ContainsSubstring("/file: "));
  CHECK(runtime::take_memory_peak() == before);
}

const std::string kTwoTensors = safetensors(R"({"b": {"dtype": "U8", "shape": [2], "data_offsets": [2, 4]},
  "__metadata__": {"format": "pt"}, "a": {"data_offsets": [0, 2], "shape": [], "dtype": "I16"}}   )",
                                            "\1\1\7\11");

TEST_CASE("safetensors files may have metadata, padding and any order") {
  const NamedTensors tensors = from_safetensors(kTwoTensors);
  CHECK(tensors.size() == 2);
  CHECK(tensors.at("a").item<std::int64_t>() == 257);
  CHECK(tensors.at("b").to_vector<std::int64_t>() == Integers{7, 9});
}

TEST_CASE("a bad safetensors file is refused with its cause") {
  const auto entry = [](const std::string& name, const std::string& shape, const std::string& offsets) {
    return '"' + name + R"(": {"dtype": "U8", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}";
  };
  const auto refuses = [](const std::string& entries, const std::string& cause) {
    CHECK_THROWS_WITH(from_safetensors(safetensors("{" + entries + "}", "1234")), ContainsSubstring(cause));
  };
  refuses(entry("a", "[4000000000]", "[0, 4000000000]"), "truncated: tensor 'a'");
  refuses(entry("a", "[4000000000]", "[0, 4]"), "tensor 'a': uint8 [4000000000] takes 4000000000 bytes");
  refuses(entry("a", "[4]", "[0, 4]") + "," + entry("b", "[4]", "[0, 4]"), "starts at byte 0");
  refuses(entry("a", "[2]", "[0, 2]") + "," + entry("a", "[2]", "[2, 4]"), "'a' appears twice");
  refuses(entry("a", "[2]", "[0, 2]"), "take 2 bytes, but 4 follow");
  refuses(entry("a", "[-4]", "[0, 4]"), "'shape'");
  refuses(entry("a", "[4]", "[4, 0]"), "'data_offsets'");
  CHECK_THROWS_WITH(from_safetensors("version https://git-lfs.github.com/spec/v1\n"),
                    ContainsSubstring("git lfs pull"));
  CHECK_THROWS_WITH(from_safetensors("just some text, not a tensor"), ContainsSubstring("neither"));
}

TEST_CASE("unsigned integers load into a dtype that holds them") {
  const Tensor shorts = from_npy(npy(dict("'>u2'", "(2,)"), "\xff\xfe\0\1"s));
  CHECK(shorts.dtype() == DType::Int32);
  CHECK(shorts.to_vector<std::int64_t>() == Integers{65534, 1});
  CHECK(from_npy(npy(dict("'<u4'", "()"), "\xff\xff\xff\xff")).item<std::int64_t>() == 4294967295);
  CHECK(from_npy(npy(dict("'<u8'", "()"), little_endian(INT64_MAX, 8))).item<std::int64_t>() == INT64_MAX);
  CHECK_THROWS_WITH(from_npy(npy(dict("'<u8'", "()"), little_endian(SIZE_MAX, 8))),
                    ContainsSubstring("the uint64 value 18446744073709551615 does not fit in int64"));
}

TEST_CASE("a tensor that Weft cannot hold is an error only where it is used") {
  const NamedTensors tensors =
      from_safetensors(safetensors(R"({"hash": {"dtype": "U64", "shape": [], "data_offsets": [0, 8]},
        "ids": {"dtype": "U16", "shape": [], "data_offsets": [8, 10]},
        "scale": {"dtype": "F8_E4M3", "shape": [2], "data_offsets": [10, 12]}})",
                                   std::string(12, '\xff')));
  CHECK(tensors.at("ids").item<std::int64_t>() == 65535);
  CHECK_THROWS_WITH(tensors.at("hash") + 1, ContainsSubstring("tensor 'hash': the uint64 value"));
  CHECK_THROWS_WITH(tensors.at("scale").shape(), ContainsSubstring("tensor 'scale': Weft has no dtype for F8_E4M3"));
  const GraphFile graph = GraphFile::parse(
      R"({"weft": 1, "inputs": {"ids": {"dtype": "int32", "shape": []}}, "nodes": [], "outputs": {"y": "%ids"}})");
  CHECK(graph.run(tensors, kDevice).at("y").item<std::int64_t>() == 65535);
  CHECK(Plan(graph, tensors, {}, {.device = kDevice}).inputs().empty());
}

TEST_CASE("a sharded checkpoint loads by its index or its folder") {
  const testing::Folder folder;
  save_safetensors(folder / "1.safetensors", {{"a.w", ones({2}, {.device = kDevice})}});
  save_safetensors(folder / "2.safetensors", {{"b.w", ones({3}, {.device = kDevice})}});
  CHECK_THROWS_WITH(load_safetensors(folder / ""), ContainsSubstring("several checkpoints"));
  const std::string index = folder / "model.safetensors.index.json";
  const auto write_index = [&](const std::string& second) {
    frontend::write_file(index, {R"({"metadata": {}, "weight_map": {"a.w": "1.safetensors", "b.w": )", second, "}}"});
  };
  write_index(R"("2.safetensors")");
  CHECK(load_safetensors(index, kDevice).at("b.w").numel() == 3);
  CHECK(load_safetensors(folder / "", kDevice).size() == 2);
  for (const auto& [entry, cause] : std::map<std::string, std::string>{
           {R"("1.safetensors")", "tensor 'b.w': 1.safetensors: the index says that the tensor is here"},
           {R"("3.safetensors")", "3.safetensors: cannot open"},
           {R"("../2.safetensors")", "outside the index's folder"},
           {R"("model.safetensors.index.json")", "neither"},
           {"2", "expected the name of a file"}}) {
    write_index(entry);
    CHECK_THROWS_WITH(load_safetensors(index, kDevice), ContainsSubstring(cause));
  }
}

TEST_CASE("a damaged npz file is refused, or gives the right values") {
  const testing::Folder folder;
  save_npz(folder / "good", {{"x", arange(3, {.device = kDevice})}});
  const std::string good = frontend::read_text(folder / "good", 1000);
  std::size_t refused = 0;
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string bad = good;
    bad[at] = static_cast<char>(~bad[at]);
    try {
      for (const auto& [name, tensor] : load_bytes(load_npz, bad))
        CHECK(tensor.to_vector<std::int64_t>() == Integers{0, 1, 2});
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > good.size() / 2);
  CHECK_THROWS_WITH(load_bytes(load_npz, good.substr(0, good.size() - 30)), ContainsSubstring("truncated"));
}

TEST_CASE("a file that is cut off anywhere is refused") {
  const std::string array = npy(dict("'<i2'", "(2,)"), "1234");
  for (std::size_t size = 0; size < array.size(); ++size) CHECK_THROWS_AS(from_npy(array.substr(0, size)), Error);
  for (std::size_t size = 0; size < kTwoTensors.size(); ++size) {
    CHECK_THROWS_AS(from_safetensors(kTwoTensors.substr(0, size)), Error);
  }
}

}  // namespace
}  // namespace weft
