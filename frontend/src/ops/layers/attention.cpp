// Attention, written so that each row of scores is used up where it is made, in the backward pass too.
#include <engine/float_mode.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gradient/rules.h"
#include "ops/layers/dropout.h"
#include "ops/layers/parameters.h"
#include "ops/layers/windows.h"
#include "ops/product.h"
#include "tensor/strides.h"

namespace weft {

using namespace frontend;

namespace {

using engine::Interval;

constexpr const char* kOp = "scaled_dot_product_attention";
// Blocks spare causal attention the scores above the diagonal, but each is a kernel of its own.
constexpr std::int64_t kMinBlock = 256;
constexpr std::int64_t kMaxBlocks = 16;
constexpr std::int64_t kBlockUnit = 64;

Expr part(const Expr& x, std::size_t axis, Interval range) { return engine::slice(x, axis, range.begin, range.size()); }

Expr transposed(const Expr& x) { return moved_axis(x, x.rank() - 1, x.rank() - 2); }

Shape leading(const Shape& shape, std::size_t dropped) {
  return {shape.begin(), shape.end() - static_cast<std::ptrdiff_t>(std::min(dropped, shape.size()))};
}

/// The queries that share keys form a group, whose members are further rows of one matrix. So what belongs to queries
/// is [batch..., group, queries, n], and what belongs to keys [batch..., keys, n].
class Attention {
 public:
  struct Settings {
    double scale;
    bool is_causal;
    double survivor_factor;
    /// That of the query and the key before they were widened.
    DType given;
  };
  /// The last two may be null. Each is [batch..., group, queries, keys], with sizes of 1 where it broadcasts.
  enum Input : std::uint8_t { kQuery, kKey, kValue, kBias, kSurvivors, kInputs };

  Attention(const engine::NodeList& inputs, const Settings& settings)
      : q_(inputs[kQuery]),
        k_(inputs[kKey]),
        v_(inputs[kValue]),
        bias_(inputs[kBias]),
        survivors_(inputs[kSurvivors]),
        settings_(settings),
        batch_(leading(k_.shape(), 2)),
        rows_(batch_.size()),
        group_(q_.shape()[rows_]),
        queries_(q_.shape()[rows_ + 1]),
        keys_(k_.shape()[rows_]) {}

  /// Each row's weights are exp(score - shift), and `total` is their sum, or 1 where the whole row is masked.
  struct Results {
    Expr value;
    Expr shift;
    Expr total;
  };

  [[nodiscard]] Results forward() const {
    std::vector<NodePtr> values;
    std::vector<NodePtr> shifts;
    std::vector<NodePtr> totals;
    for (const Interval queries : blocks(queries_)) {
      const Block block{queries, seen_by(queries), false};
      const Expr scores =
          masked(pairs(rows(q_, queries), keys(k_, block), block, settings_.given) * settings_.scale, block);
      const Expr largest = fold(Combiner::Max, scores, {rows_ + 1});
      const Expr shift = choose(largest == -INFINITY, like(largest, 0), largest);
      const Expr weights = compute(Op::Exp, scores - shift);
      const Expr sum = fold(Combiner::Sum, weights, {rows_ + 1});
      const Expr total = choose(sum == 0, like(sum, 1), sum);
      values.push_back(in_groups(batched_product(dropped(weights, block), keys(v_, block)) * (1 / total), queries));
      shifts.push_back(in_groups(shift, queries));
      totals.push_back(in_groups(total, queries));
    }
    const auto join = [&](const std::vector<NodePtr>& parts) { return engine::concatenate(parts, rows_ + 1); };
    return {join(values), join(shifts), join(totals)};
  }

  /// The gradients of the query, the key, the value and the bias. That of the total may be null.
  [[nodiscard]] engine::NodeList backward(const Results& results, const Expr& of_value, const NodePtr& of_total) const {
    const Expr g = of_value / results.total;
    Expr common = fold(Combiner::Sum, g * results.value, {rows_ + 2});
    if (of_total) common = common - of_total;

    const auto weights = [&](const Block& block) {
      // The negations change no bit. Without them this would be the forward pass's product, which would then be stored
      // to serve both.
      const Expr scores = pairs(-rows(q_, block.queries), keys(k_, block), block, settings_.given) * -settings_.scale;
      return compute(Op::Exp, masked(scores, block) - per_query(results.shift, block));
    };
    const auto of_scores = [&](const Expr& weights, const Block& block) {
      return weights *
             (dropped(pairs(rows(g, block.queries), keys(v_, block), block), block) - per_query(common, block));
    };

    std::vector<NodePtr> of_query;
    for (const Interval queries : blocks(queries_)) {
      const Block block{queries, seen_by(queries), false};
      of_query.push_back(in_groups(batched_product(of_scores(weights(block), block), keys(k_, block)), queries));
    }
    std::vector<NodePtr> of_keys;
    std::vector<NodePtr> of_values;
    for (const Interval range : blocks(keys_)) {
      const Block block{{settings_.is_causal ? std::min(range.begin, queries_) : 0, queries_}, range, true};
      const Expr columns = weights(block);
      of_keys.push_back(batched_product(of_scores(columns, block), rows(q_, block.queries)));
      of_values.push_back(batched_product(dropped(columns, block), rows(g, block.queries)));
    }
    engine::NodeList gradients{Expr(engine::concatenate(of_query, rows_ + 1)) * settings_.scale,
                               Expr(engine::concatenate(of_keys, rows_)) * settings_.scale,
                               engine::concatenate(of_values, rows_), nullptr};
    if (bias_) {
      const Block all{{0, queries_}, {0, keys_}, false};
      gradients[kBias] = fitted(in_groups(of_scores(weights(all), all), all.queries), bias_);
    }
    return gradients;
  }

 private:
  /// A part of the scores, as [batch..., group * queries, keys] or transposed.
  struct Block {
    Interval queries;
    Interval keys;
    bool is_transposed;
  };

  [[nodiscard]] std::vector<Interval> blocks(std::int64_t length) const {
    const std::int64_t count = settings_.is_causal ? std::min(length / kMinBlock, kMaxBlocks) : 1;
    if (count <= 1) return {{0, length}};
    const std::int64_t size = round_up(ceil_div(length, count), kBlockUnit);
    std::vector<Interval> ranges;
    for (std::int64_t first = 0; first < length; first += size)
      ranges.push_back({first, std::min(first + size, length)});
    return ranges;
  }

  [[nodiscard]] Interval seen_by(Interval queries) const {
    return {0, settings_.is_causal ? std::min(queries.end, keys_) : keys_};
  }

  [[nodiscard]] Expr rows(const Expr& x, Interval queries) const {
    return reshaped(part(x, rows_ + 1, queries),
                    joined(leading(x.shape(), 3), {group_ * queries.size(), x.shape().back()}));
  }
  [[nodiscard]] Expr in_groups(const Expr& x, Interval queries) const {
    return reshaped(x, joined(batch_, {group_, queries.size(), x.shape().back()}));
  }
  [[nodiscard]] Expr keys(const Expr& x, const Block& block) const { return part(x, rows_, block.keys); }

  static Expr oriented(const Expr& x, const Block& block) { return block.is_transposed ? transposed(x) : x; }
  [[nodiscard]] Expr per_query(const Expr& x, const Block& block) const {
    return oriented(rows(x, block.queries), block);
  }
  /// The inner product of each query's vector with each key's.
  static Expr pairs(const Expr& of_queries, const Expr& of_keys, const Block& block,
                    std::optional<DType> given = std::nullopt) {
    return block.is_transposed ? batched_product(of_keys, transposed(of_queries), given)
                               : batched_product(of_queries, transposed(of_keys), given);
  }

  /// The block's part of a mask, which stays as small as it can.
  [[nodiscard]] Expr per_pair(Expr mask, const Block& block) const {
    if (mask.shape().back() != 1) mask = part(mask, rows_ + 2, block.keys);
    const Shape shape = mask.shape();
    if (shape[rows_] == 1 && shape[rows_ + 1] == 1) {
      return oriented(reshaped(mask, joined(leading(shape, 3), {1, shape.back()})), block);
    }
    return per_query(engine::broadcast(mask, joined(leading(shape, 3), {group_, queries_, shape.back()})), block);
  }

  [[nodiscard]] Expr masked(Expr scores, const Block& block) const {
    if (bias_) scores = scores + per_pair(bias_, block);
    if (!settings_.is_causal) return scores;
    const std::int64_t count = block.queries.size();
    // In 32 bits, positions take as many lanes as the scores.
    const DType dtype = std::max(queries_, keys_) <= INT32_MAX ? DType::Int32 : DType::Int64;
    const Expr query = reshaped(positions({group_, count}, 1), {group_ * count, 1}).to(dtype);
    const Expr key = positions({1, block.keys.size()}, 1).to(dtype);
    const Expr is_seen = oriented(key, block) <= oriented(query + (block.queries.begin - block.keys.begin), block);
    return choose(is_seen, scores, like(scores, -INFINITY));
  }

  [[nodiscard]] Expr dropped(const Expr& weights, const Block& block) const {
    if (!survivors_) return weights;
    return weights * choose(per_pair(survivors_, block), like(weights, settings_.survivor_factor), like(weights, 0));
  }

  Expr q_;
  Expr k_;
  Expr v_;
  NodePtr bias_;
  NodePtr survivors_;
  Settings settings_;
  Shape batch_;
  /// The first axis after the batch.
  std::size_t rows_;
  std::int64_t group_;
  std::int64_t queries_;
  std::int64_t keys_;
};

Expr attended(const engine::NodeList& inputs, const Attention::Settings& settings) {
  engine::NodeList plain;
  engine::NodeList given;
  for (const NodePtr& input : inputs) {
    plain.push_back(input ? engine::untracked(input) : nullptr);
    // A rule has no null inputs.
    given.push_back(input ? input : filled(false, DType::Bool, {}));
  }
  const auto [value, shift, total] = Attention(plain, settings).forward();
  if (!engine::any_is_tracked(given)) return value;
  // The result does not depend on the shift, so that counts as a constant. The total has a gradient of its own in a
  // second derivative.
  given.push_back(shift);
  const auto rule = [settings](const engine::RuleArguments& at) {
    engine::NodeList inputs;
    for (const NodePtr& input : at.inputs) inputs.push_back(input->rank() > 0 ? input : nullptr);
    const Attention::Results results{at.outputs[0], inputs[Attention::kInputs], at.outputs[1]};
    const Expr g = at.gradients[0] ? Expr(at.gradients[0]) : like(results.value, 0);
    engine::NodeList gradients = Attention(inputs, settings).backward(results, g, at.gradients[1]);
    gradients.resize(inputs.size());
    return gradients;
  };
  return engine::with_rule(engine::node_list(value, total), given, engine::Saves::InputsAndOutputs, rule)[0];
}

std::int64_t heads_of(const Tensor& x) { return x.dim() > 2 ? x.size(-3) : 1; }

/// Keys or values as [batch..., heads, keys, n], where each of their own heads stands for a run of these.
Expr with_heads(const Tensor& x, const Shape& batch, std::int64_t heads) {
  const std::int64_t own = heads_of(x);
  const Shape matrix{x.size(-2), x.size(-1)};
  Expr all = engine::broadcast(wide_node(x), joined(joined(batch, {own}), matrix));
  if (own == heads) return all;
  ViewAxes axes = whole_axes(all.shape());
  axes.insert(axes.end() - 2, {heads / own});
  return reshaped(view_node(all, axes), joined(joined(batch, {heads}), matrix));
}

/// `shape` is that of the scores.
Expr bias_of(const Operand& argument, const Tensor& query, const Shape& shape) {
  const Tensor mask = tensor_argument(kOp, "attn_mask", argument);
  check_same_device(kOp, query, mask);
  if (mask.dtype() != DType::Bool && mask.dtype() != DType::Float32) check_same_dtype(kOp, "attn_mask", mask, query);
  if (!broadcasts_to(mask.shape(), shape)) {
    fail("{}: attn_mask of shape {} does not broadcast to the scores' shape {}", kOp, to_string(mask.shape()),
         to_string(shape));
  }
  const DType dtype = widened(query.dtype());
  if (mask.dtype() != DType::Bool) return node_as(mask, dtype);
  return choose(node_of(mask), filled(0, dtype, {}), filled(-INFINITY, dtype, {}));
}

/// PyTorch's fused kernel gives the result the query's strides, on which a later view() may rely.
bool follows_query(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionOptions& options) {
  const auto suits = [&](const Tensor& x) {
    return x.dim() == 4 && x.numel() > 0 && strides_of(x)[3] == 1 && x.size(0) == query.size(0) &&
           x.size(3) == query.size(3) && x.size(1) == (options.enable_gqa && &x != &query ? key : query).size(1);
  };
  const Tensor mask = options.attn_mask ? options.attn_mask->tensor() : Tensor();
  return suits(query) && suits(key) && suits(value) && options.dropout_p == 0 &&
         (!mask.defined() || ((mask.dim() == 2 || mask.dim() == 4) && !mask.requires_grad()));
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const DefaultFloatMode mode;
  check_dtype(kOp, query.dtype(), kFloat);
  check_dropout(kOp, options.dropout_p);
  for (const Tensor* x : {&key, &value}) {
    check_same_device(kOp, query, *x);
    check_same_dtype(kOp, x == &key ? "the key" : "the value", *x, query);
  }
  const auto refuse = [&](const char* rule) {
    fail("{}: {}, but the query, the key and the value have shapes {}, {} and {}", kOp, rule, to_string(query.shape()),
         to_string(key.shape()), to_string(value.shape()));
  };
  if (std::min({query.dim(), key.dim(), value.dim()}) < (options.enable_gqa ? 3 : 2)) {
    refuse("each must have 2 dims or more, and 3 with enable_gqa");
  }
  if (query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    refuse("the key must have the query's last size and the value's number of rows");
  }
  std::int64_t heads = heads_of(query);
  for (const std::int64_t own : {heads_of(key), heads_of(value)}) {
    if (heads == 1 && !options.enable_gqa) heads = own;
    if (own == 1 || own == heads) continue;
    if (!options.enable_gqa) refuse("without enable_gqa the numbers of heads must be equal, or 1");
    if (own == 0 || heads % own != 0) refuse("the key's and the value's numbers of heads must divide the query's");
  }
  const std::int64_t shared_heads = std::lcm(heads_of(key), heads_of(value));
  const std::int64_t group = shared_heads > 0 ? heads / shared_heads : 1;
  const Shape batch = broadcast_shapes(kOp, broadcast_shapes(kOp, leading(query.shape(), 3), leading(key.shape(), 3)),
                                       leading(value.shape(), 3));
  const bool has_heads = std::max({query.dim(), key.dim(), value.dim()}) > 2;
  const auto per_query = [&](std::int64_t last) {
    return joined(has_heads ? joined(batch, {heads}) : batch, {query.size(-2), last});
  };
  const auto grouped = [&](const Expr& x) {
    Shape shape = joined(Shape(batch.size() + 3 - x.rank(), 1), x.shape());
    const bool is_shared = std::exchange(shape[batch.size()], 1) == 1;
    if (!is_shared) shape[batch.size()] = shared_heads;
    shape.insert(shape.end() - 2, is_shared ? 1 : group);
    return reshaped(x, shape);
  };

  engine::NodeList inputs(std::size_t{Attention::kInputs});
  inputs[Attention::kQuery] = grouped(engine::broadcast(wide_node(query), per_query(query.size(-1))));
  inputs[Attention::kKey] = with_heads(key, batch, shared_heads);
  inputs[Attention::kValue] = with_heads(value, batch, shared_heads);
  const Shape scores = per_query(key.size(-2));
  check_shape(kOp, scores);
  if (options.attn_mask) inputs[Attention::kBias] = grouped(bias_of(*options.attn_mask, query, scores));
  if (options.dropout_p > 0) inputs[Attention::kSurvivors] = grouped(survivors(scores, options.dropout_p));
  const double width = static_cast<double>(std::max<std::int64_t>(query.size(-1), 1));
  const Expr result = attended(inputs, {options.scale.value_or(1 / std::sqrt(width)), options.is_causal,
                                        survivor_factor(options.dropout_p), query.dtype()});
  return make_tensor(reshaped(result.to(query.dtype()), per_query(value.size(-1))), query.dtype(), query.device(),
                     follows_query(query, key, value, options) ? preserved_strides(query) : Strides{});
}

}  // namespace weft
