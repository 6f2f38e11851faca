// From live graphs to values.
#pragma once

#include <engine/loop.h>
#include <runtime/storage.h>
#include <weft/device.h>

#include <span>
#include <vector>

namespace weft::runtime {

/// Computes the roots together and turns each into Data. If it throws, every node keeps its value. A root's strides
/// are a wish, and have no gaps: a small write keeps those of the buffer that it goes to.
void evaluate(std::span<const engine::Output> roots, Device device);
inline void evaluate(engine::NodePtr root, Device device) {
  const engine::Output output{std::move(root)};
  evaluate({&output, 1}, device);
}

/// The node's memory, if it has been evaluated.
std::optional<engine::Data> data_of(const engine::NodePtr& node);

/// Evaluates the node, and gives a handle whose get() is the first of its elements in row-major order.
std::shared_ptr<void> row_major_memory(const engine::NodePtr& node, Device device);
/// Data whose row-major elements are there already.
engine::NodePtr adopt(DType dtype, const Shape& shape, std::shared_ptr<void> memory, Storage::Access access);

/// Copies row-major elements from the host, or to it.
engine::NodePtr upload(DType dtype, const Shape& shape, const void* elements, Device device);
void download(const engine::NodePtr& node, Device device, void* elements);

class UnknownValue : public Error {
 public:
  using Error::Error;
};

/// Data with no elements behind it. Work on it can be captured, but evaluating that work throws UnknownValue.
inline engine::NodePtr placeholder(DType dtype, const Shape& shape) {
  return adopt(dtype, shape, nullptr, Storage::Access::Unknown);
}

/// Evaluates the work under the roots that depends on no placeholder, unless it is cheaper to redo than to read.
void evaluate_known_work(std::span<const engine::Output> roots, Device device);

/// engine::loop, for live nodes. The results are tracked where they need a gradient.
engine::NodeList loop(const engine::LoopParts& parts);

/// What a run of a captured graph is given.
struct Arguments {
  std::vector<StoragePtr> inputs;
  std::vector<engine::Bits> scalars;
};

/// The pending work behind some roots. Nothing that happens later changes it or its inputs' elements.
struct Capture {
  engine::Graph graph;
  Arguments arguments;
};

Capture capture(std::span<const engine::Output> roots);
/// For work that will run many times: gives its matrix products packed copies of the factors that are no placeholders.
/// An input that nothing reads any more becomes null.
void pack_known_factors(Capture& work, Device device);

}  // namespace weft::runtime
