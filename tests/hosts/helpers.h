// Every test here uses Weft in a child process only, so that each is the first to use it.
#pragma once

#include <csignal>
#include <cstdio>
#include <source_location>

#include "support/catch.h"
#include "support/process.h"

namespace weft::testing {

/// A child's failures do not reach Catch, so it says where it failed and ends.
inline void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: this does not hold in the child\n", where.file_name(), where.line());
  _exit(1);
}

template <class Work>
void check_in_child(const Work& work) {
  CHECK(holds_in_child([&] {
    for (const int fatal : {SIGABRT, SIGFPE, SIGSEGV}) std::signal(fatal, SIG_DFL);  // Not Catch's handlers.
    work();
    return true;
  }));
}

/// The message of the exception, or nothing if there is none.
template <class Exception, class Work>
std::string message_of(const Work& work) {
  try {
    work();
    return "";
  } catch (const Exception& error) {
    return error.what();
  }
}

}  // namespace weft::testing
