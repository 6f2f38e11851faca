// All of Weft's C++ API.
#pragma once

#include <weft/ahead.h>
#include <weft/files.h>
#include <weft/functions.h>
#include <weft/gradients.h>
#include <weft/graph_file.h>
#include <weft/libtorch.h>
#include <weft/plan.h>
#include <weft/recording.h>
#include <weft/resources.h>
#include <weft/scan.h>
#include <weft/stats.h>
#include <weft/tensor.h>
