#pragma once

namespace weft::runtime {

/// Evaluates this thread's step (runtime/gradients.h), if a parameter was updated since that was last done.
void finish_training_step();

}  // namespace weft::runtime
