// Whatever the bytes are, a target returns. Only weft::Error is a proper refusal.
#pragma once

#include <cstddef>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size);
