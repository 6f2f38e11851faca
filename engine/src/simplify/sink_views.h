#pragma once

#include <engine/indexed_graph.h>

namespace weft::engine {

/// Where a view shows a few elements of a huge result, as printing does, each is traced back to where it comes from.
/// Otherwise a reshape or a join that the view's strides do not keep step with would be stored whole. Scans,
/// reductions and library calls stay whole, since their shapes decide their bits.
///
///   row.expand(n, 5).reshape(-1)[i]   ->  row[i % 5]
///   cat([a, b])[i]                    ->  where(i < len(a), a[i], b[i - len(a)])
IndexedGraph sink_views(IndexedGraph graph);

}  // namespace weft::engine
