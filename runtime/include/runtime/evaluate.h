// From live graphs to values.
#pragma once

#include <engine/graph.h>
#include <weft/device.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace weft::runtime {

/// Computes the roots together and turns each into Data. If it throws, they stay as they were.
void evaluate(std::span<const engine::NodePtr> roots, Device device);

/// Turns a view of evaluated memory into Data with the view's own strides.
void adopt_shown_memory(const engine::NodePtr& view);

/// The node's memory, if it has been evaluated.
std::optional<engine::Data> data_of(const engine::NodePtr& node);

/// Evaluates the node, and gives a handle whose get() is the first of its elements in row-major order.
std::shared_ptr<void> row_major_memory(const engine::NodePtr& node, Device device);

/// Copies row-major elements from the host, or to it.
engine::NodePtr upload(DType dtype, const Shape& shape, const void* elements, Device device);
void download(const engine::NodePtr& node, Device device, void* elements);

/// Data with no elements behind it. Work on it can be captured, but evaluating that work throws weft::Error.
engine::NodePtr placeholder(DType dtype, const Shape& shape);

/// Evaluates the work under the roots that depends on no placeholder, unless it is cheaper to redo than to read.
void evaluate_known_work(std::span<const engine::NodePtr> roots, Device device);

/// The pending work behind some roots, with the memory for each of its input slots.
struct Capture {
  engine::Graph graph;
  std::vector<std::shared_ptr<void>> inputs;
};

Capture capture(std::span<const engine::NodePtr> roots);

}  // namespace weft::runtime
