#include <engine/check.h>
#include <engine/shape.h>
#include <frontend/binding.h>

#include <algorithm>
#include <set>
#include <utility>

namespace weft::frontend {
namespace {

using Input = GraphProgram::Input;

/// Beyond the steps that go straight through the inputs.
constexpr std::size_t kMaxSearchSteps = 100'000;

std::string advice(std::string_view role) {
  return fmt::format("name your order of {}s with GraphFile::bind, or in C with weft_graph_bind", role);
}

std::string type_text(const TensorSpec& spec) {
  return fmt::format("{} {}", name_of(spec.dtype), to_string(spec.shape));
}

/// The positions in a list of specs that have one dtype and shape.
struct Group {
  /// Null for the group of the inputs that nothing describes.
  const TensorSpec* spec = nullptr;
  std::vector<std::size_t> positions;
  std::size_t taken = 0;
};

std::vector<Group> groups_of(const std::vector<TensorSpec>& specs, std::size_t input_count) {
  std::map<std::string, Group> by_type;
  for (std::size_t i = 0; i < input_count; ++i) {
    const TensorSpec* spec = i < specs.size() ? &specs[i] : nullptr;
    by_type.try_emplace(spec != nullptr ? type_text(*spec) : "", Group{spec, {}}).first->second.positions.push_back(i);
  }
  std::vector<Group> groups;
  groups.reserve(by_type.size());
  for (auto& [type, group] : by_type) groups.push_back(std::move(group));
  return groups;
}

/// Up to two ways to give each input a group that has room, so that all named sizes agree. It backtracks, since
/// [n, k] and [k, m] are told apart only by the size that they share.
std::vector<std::vector<std::size_t>> choices_of_groups(const std::vector<const Input*>& inputs,
                                                        std::vector<Group> groups, const Sizes& known) {
  std::vector<std::vector<std::size_t>> found;
  std::vector<std::size_t> chosen;
  std::vector<Sizes> sizes{known};
  std::size_t next = 0;
  for (std::size_t steps = 0; found.size() < 2; ++steps) {
    if (steps > kMaxSearchSteps + 2 * inputs.size()) {
      fail("too many inputs look alike to be matched by their shapes; {}", advice("input"));
    }
    if (chosen.size() == inputs.size()) {
      found.push_back(chosen);
      next = groups.size();
    }
    Sizes extended;
    const auto suits = [&](const Group& group) {
      extended = sizes.back();
      return group.taken < group.positions.size() &&
             (group.spec == nullptr || bind_sizes(*inputs[chosen.size()], *group.spec, extended));
    };
    while (next < groups.size() && !suits(groups[next])) ++next;
    if (next < groups.size()) {
      ++groups[next].taken;
      chosen.push_back(std::exchange(next, 0));
      sizes.push_back(std::move(extended));
    } else if (chosen.empty()) {
      break;
    } else {
      --groups[chosen.back()].taken;
      next = chosen.back() + 1;
      chosen.pop_back();
      sizes.pop_back();
    }
  }
  return found;
}

/// Two entries with equal `values` may change places.
std::optional<std::string> ambiguity(std::string_view role, const std::vector<std::string>& names,
                                     const std::vector<std::string>& values, const std::vector<TensorSpec>& specs) {
  for (const Group& group : groups_of(specs, specs.size())) {
    if (element_count(group.spec->shape) == 0) continue;
    const std::size_t first = group.positions[0];
    for (const std::size_t other : group.positions) {
      if (values[other] != values[first]) return only_order_tells(role, names[first], names[other]);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> names_of(const NamedTensors& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

std::vector<Tensor> tensors_of(const NamedTensors& tensors) {
  std::vector<Tensor> list;
  list.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) list.push_back(tensor);
  return list;
}

std::map<std::string, std::string> match_names(const std::vector<std::string>& wanted,
                                               const std::vector<std::string>& offered) {
  const std::set<std::string_view> exact(offered.begin(), offered.end());
  std::multimap<std::string, std::string_view> respelt;
  for (const std::string& name : offered) {
    if (!is_identifier(name)) respelt.emplace(as_identifier(name), name);
  }
  std::map<std::string, std::string> matches;
  for (const std::string& name : wanted) {
    const auto [first, last] = respelt.equal_range(name);
    if (exact.contains(name)) {
      matches.emplace(name, name);
    } else if (std::distance(first, last) > 1) {
      fail("both '{}' and '{}' could be '{}'", first->second, std::next(first)->second, name);
    } else if (first != last) {
      matches.emplace(name, first->second);
    }
  }
  return matches;
}

NamedTensors declared_among(const GraphProgram& program, const NamedTensors& given) {
  NamedTensors declared;
  for (const auto& [name, spelling] : match_names(program.input_names(), names_of(given))) {
    declared.emplace(name, given.at(spelling));
  }
  return declared;
}

bool bind_sizes(const Input& input, const TensorSpec& spec, Sizes& sizes) {
  return spec.dtype == input.dtype &&
         std::ranges::equal(input.shape, spec.shape, [&](const Input::Size& declared, std::int64_t size) {
           const auto* name = std::get_if<std::string>(&declared);
           return size ==
                  (name != nullptr ? sizes.try_emplace(*name, size).first->second : std::get<std::int64_t>(declared));
         });
}

Sizes sizes_bound_by(const GraphProgram& program, const NamedTensors& tensors) {
  Sizes sizes;
  for (const Input& input : program.inputs) {
    const auto given = tensors.find(input.name);
    if (given != tensors.end()) bind_sizes(input, {input.dtype, given->second.shape()}, sizes);
  }
  return sizes;
}

TensorSpec declared_spec(const Input& input, const Sizes& sizes) {
  TensorSpec spec{input.dtype};
  for (const Input::Size& size : input.shape) {
    const auto* name = std::get_if<std::string>(&size);
    if (name != nullptr && !sizes.contains(*name)) {
      fail("input '{0}' is {1}, so its shape must be given: the size '{2}' of input '{0}' is unbound", input.name,
           input.type_text(), *name);
    }
    spec.shape.push_back(name != nullptr ? sizes.at(*name) : std::get<std::int64_t>(size));
  }
  return spec;
}

std::vector<TensorSpec> specs_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorSpec> specs;
  specs.reserve(tensors.size());
  for (const Tensor& tensor : tensors) specs.push_back({tensor.dtype(), tensor.shape()});
  return specs;
}

std::vector<std::string> inputs_described_by(const std::vector<TensorSpec>& specs, const GraphProgram& program,
                                             const NamedTensors& weights) {
  std::vector<const Input*> inputs;
  std::vector<std::string> names;
  for (const Input& input : program.inputs) {
    if (weights.contains(input.name)) continue;
    inputs.push_back(&input);
    names.push_back(input.name);
  }
  names.resize(specs.size());
  // Fixed shapes come first, since they leave the fewest choices.
  std::ranges::sort(inputs, {}, [](const Input* input) {
    const auto is_named = [](const Input::Size& size) { return std::holds_alternative<std::string>(size); };
    return std::pair(std::ranges::count_if(input->shape, is_named), std::string_view(input->name));
  });

  std::vector<Group> groups = groups_of(specs, inputs.size());
  const auto choices = choices_of_groups(inputs, groups, sizes_bound_by(program, weights));
  if (choices.size() > 1) {
    std::vector<std::string_view> unsettled;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (choices[0][i] != choices[1][i]) unsettled.emplace_back(inputs[i]->name);
    }
    fail("{}", only_order_tells("input", unsettled[0], unsettled[1]));
  }
  for (std::size_t i = 0; !choices.empty() && i < inputs.size(); ++i) {
    Group& group = groups[choices[0][i]];
    if (group.spec != nullptr) names[group.positions[group.taken++]] = inputs[i]->name;
  }
  return names;
}

std::optional<std::string> input_ambiguity(const std::vector<std::string>& names,
                                           const std::vector<TensorSpec>& specs) {
  return ambiguity("input", names, names, specs);
}

std::optional<std::string> output_ambiguity(const GraphProgram& program, const std::vector<TensorSpec>& specs) {
  std::vector<std::string> ids;
  ids.reserve(program.outputs.size());
  for (const GraphProgram::Output& output : program.outputs) ids.push_back(output.id);
  return ambiguity("output", program.output_names(), ids, specs);
}

std::string only_order_tells(std::string_view role, std::string_view one, std::string_view other) {
  return fmt::format("only the order of the file's keys tells the {}s '{}' and '{}' apart; {}", role, one, other,
                     advice(role));
}

}  // namespace weft::frontend
