// A sharded checkpoint, as Hugging Face saves it: JSON whose "weight_map" names the safetensors file of each tensor.
#include <frontend/file_io.h>
#include <frontend/json.h>

#include <algorithm>
#include <filesystem>

#include "files/tensor_source.h"

namespace weft::frontend {
namespace {

namespace fs = std::filesystem;

std::string shard_named(const Json& entry) {
  const auto* name = entry.as<std::string>();
  if (name == nullptr || name->empty()) fail("expected the name of a file, but got {}", describe(entry));
  const fs::path shard = fs::path(*name).lexically_normal();
  if (shard.is_absolute() || *shard.begin() == "..") fail("'{}' lies outside the index's folder", *name);
  return shard;
}

/// Opens a shard only once one of its tensors is asked for.
struct Shards {
  HostArray operator()(const std::string& name, std::optional<DType> wanted) {
    const std::string& file = file_of.at(name);
    return in_context(file, [&] {
      if (!open.contains(file)) open.emplace(file, open_safetensors(folder / file));
      const TensorSource& shard = open.at(file);
      if (std::ranges::count(shard.names, name) == 0) fail("the index says that the tensor is here, but it is not");
      return shard.read(name, wanted);
    });
  }

  fs::path folder;
  std::map<std::string, std::string> file_of = {};
  std::map<std::string, TensorSource> open = {};
};

}  // namespace

TensorSource open_checkpoint_index(const std::string& path) {
  const Json index = parse_json(read_text(path, kMaxHeaderBytes));
  const Json* map = index.find("weight_map");
  if (map == nullptr || map->as<JsonObject>() == nullptr) {
    fail("this JSON is not the index of a sharded checkpoint: it has no object 'weight_map'");
  }
  // Hugging Face's cache makes the index a link to elsewhere, and its shards are beside the link.
  Shards shards{fs::path(path).parent_path()};
  std::vector<std::string> names;
  for (const auto& entry : *map->as<JsonObject>()) {
    names.push_back(entry.first);
    shards.file_of[entry.first] = in_context("tensor '" + entry.first + "'", [&] { return shard_named(entry.second); });
  }
  return {std::move(names), std::move(shards)};
}

}  // namespace weft::frontend
