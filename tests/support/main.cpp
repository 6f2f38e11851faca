#define CATCH_CONFIG_MAIN
#include <weft/functions.h>

#include "support/catch.h"

namespace {

// Tests draw their inputs at random, and a failure has to come again.
[[maybe_unused]] const bool kIsSeeded = (weft::manual_seed(0), true);

}  // namespace
