// `ahead compile FOLDER` is a step of a build, and `ahead serve FOLDER` the program that ships with the folder.
#include <weft/weft.h>

#include <iostream>

namespace {

void serve(std::int64_t length) {
  const weft::Tensor x = weft::tensor(std::vector<float>(length * 16, 0.5F), {length, 16});
  x.matmul(x.t()).softmax(-1).matmul(x).eval();
}

void build_step(const std::string& folder) {
  weft::compile_ahead(folder, {{"length", 1, 64}}, [](const weft::Sizes& sizes) { serve(sizes.at("length")); });
}

bool server(const std::string& folder) {
  weft::use_kernels(folder);
  for (std::int64_t length = 1; length <= 64; ++length) serve(length);
  std::cout << weft::stats().compiled << " kernels compiled\n";
  return weft::stats().compiled == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (std::string_view(argv[1]) == "serve") return server(argv[2]) ? 0 : 1;
  build_step(argv[2]);
}
