#include <engine/indexed_graph.h>
#include <engine/products.h>
#include <runtime/compile.h>
#include <runtime/evaluate.h>

#include "evaluation/run.h"

namespace weft::runtime {

void pack_known_factors(Capture& work, Device device) {
  Backend& backend = backend_of(device);
  if (backend.panel_bytes() == 0) return;
  std::vector<StoragePtr>& storages = work.arguments.inputs;
  std::vector<bool> is_known;
  std::vector<const void*> sources;
  for (const StoragePtr& storage : storages) {
    is_known.push_back(storage->access != Storage::Access::Unknown);
    sources.push_back(is_known.back() ? storage->address() : nullptr);
  }
  engine::FixedFactors packed = pack_fixed_factors(work.graph, is_known, backend.panel_bytes());
  if (packed.packing.outputs.empty()) return;

  std::vector<void*> targets;
  targets.reserve(packed.packing.outputs.size());
  for (const engine::Output& output : packed.packing.outputs) {
    targets.push_back(storages.emplace_back(allocate_storage(output.node->bytes(), device))->address());
  }
  const auto packing = compile(std::move(packed.packing), {}, device);
  packing->run({sources, targets, backend.allocate(packing->workspace_bytes() + 1).get()});

  work.graph = std::move(packed.graph);
  std::vector<StoragePtr> read(storages.size());
  const engine::IndexedGraph graph(work.graph);
  for (const engine::NodePtr& node : graph.nodes()) {
    if (const auto* input = node->as<engine::Input>()) read[input->slot] = storages[input->slot];
  }
  storages = std::move(read);
}

}  // namespace weft::runtime
