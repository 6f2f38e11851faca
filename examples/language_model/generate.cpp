// Continues a text with a language model, one most likely token at a time.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <iostream>

#include "llama.h"
#include "tokenizer.h"

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// 0 unless the whole text is a number.
int count_in(std::string_view text) {
  int count = 0;
  return std::from_chars(text.begin(), text.end(), count).ptr == text.end() ? count : 0;
}

void generate(const Llama& model, const Tokenizer& tokenizer, const std::string& prompt, int most_tokens) {
  const std::vector<Token> tokens = tokenizer.encode(prompt);
  if (tokens.empty()) throw std::runtime_error("the prompt is empty");
  std::cout << prompt << std::flush;

  Cache cache;
  const auto start = Clock::now();
  Token token = model.next_token(tokens, cache);
  const double prompt_seconds = seconds_since(start);
  int steps = 0;
  while (std::ranges::count(model.config.end_tokens, token) == 0) {
    std::cout << tokenizer.decode(token) << std::flush;
    if (steps + 1 == most_tokens) break;
    token = model.next_token({token}, cache);
    ++steps;
  }
  const double rate = steps / (seconds_since(start) - prompt_seconds);

  std::cout << std::endl;  // NOLINT(performance-avoid-endl): the figures go to another stream.
  std::cerr.precision(3);
  std::cerr << tokens.size() << " tokens of prompt in " << prompt_seconds << " s, then " << steps << " steps at "
            << rate << " tokens a second; " << weft::stats().compiled << " kernels compiled\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const int most_tokens = argc > 3 ? count_in(argv[3]) : 100;
  const std::optional<weft::DType> dtype = weft::dtype_named(argc > 4 ? argv[4] : "float32");
  if (argc < 3 || argc > 5 || most_tokens < 1 || !dtype || !weft::is_floating(*dtype)) {
    std::cerr << "usage: generate FOLDER PROMPT [TOKENS [float32|bfloat16]]\n";
    return 2;
  }
  const Llama model(argv[1], *dtype);
  generate(model, Tokenizer(read_vocabulary(argv[1])), argv[2], most_tokens);
} catch (const std::exception& error) {
  std::cerr << "generate: " << error.what() << '\n';
  return 1;
}
