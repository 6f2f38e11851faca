#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Lets a Fourier transform multiply its rows as it reads them, where the factors take less room than their product.
/// Overlapping frames are then read where they lie, and never stored.
///
///   rfft(x.unfold(...) * window)  ->  rfft(x.unfold(...), window)
IndexedGraph absorb_windows(IndexedGraph graph);

}  // namespace weft::engine
