// Runs on a stream that is being captured as a CUDA graph.
#pragma once

#include <memory>

#include "cuda/driver.h"

namespace weft::runtime::cuda {

/// The graph that the stream's work goes to, or null. All of these need a current context.
Handle capturing_graph(Handle stream);

/// Keeps something that replays read for as long as the graph, or any instance or copy of it, lives.
void keep_with_graph(Handle graph, std::shared_ptr<const void> needed);
/// Drops what graphs no longer need. The driver's own thread, which learns of that, may not call the driver.
void release_what_graphs_kept();

/// While it lives, this thread may allocate, as loading a program does, without spoiling a capture.
class BesideCapture {
 public:
  BesideCapture() { driver().exchange_capture_mode(&mode_); }
  BesideCapture(const BesideCapture&) = delete;
  BesideCapture& operator=(const BesideCapture&) = delete;
  ~BesideCapture() { (void)driver().exchange_capture_mode.status_of(&mode_); }

 private:
  int mode_ = kRelaxedCapture;
};

}  // namespace weft::runtime::cuda
