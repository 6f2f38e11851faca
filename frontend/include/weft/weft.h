// All of Weft's C++ API.
#pragma once

#include <weft/functions.h>
#include <weft/stats.h>
#include <weft/tensor.h>
