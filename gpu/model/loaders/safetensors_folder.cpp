#include "gpu/model/loaders/safetensors_folder.hpp"

#include <fmt/format.h>

#include "schema/util/json.hpp"

namespace reprise {
namespace {

constexpr std::string_view blocks_suffix = "_blocks";

}  // namespace

SafetensorsFolder::SafetensorsFolder(const std::filesystem::path& folder)
    : index_path_(folder / "model.safetensors.index.json") {
  const auto whole = folder / "model.safetensors";
  std::error_code ignored;
  if (std::filesystem::exists(whole, ignored)) {
    files_.try_emplace(whole.filename().string(), whole);
  } else if (std::filesystem::exists(index_path_, ignored)) {
    open_shards();
  } else {
    throw Error::invalid(
        fmt::format("{} has neither model.safetensors nor model.safetensors.index.json", folder.string()));
  }
}

void SafetensorsFolder::open_shards() {
  const auto index = JsonDocument::load(index_path_);
  const Json map = index.root().at("weight_map");
  for (const auto& [tensor, shard] : map.members()) {
    const std::string name(shard.as_string());
    if (name.contains('/') || name.contains('\0')) throw shard.invalid("must name a file in the same folder");
    shard_of_.emplace(tensor, &files_.try_emplace(name, index_path_.parent_path() / name).first->second);
  }
  if (shard_of_.empty()) throw map.invalid("is empty");
}

bool SafetensorsFolder::contains(const std::string& name) const {
  return shard_of_.empty() ? files_.begin()->second.contains(name) : shard_of_.contains(name);
}

SafetensorsFile& SafetensorsFolder::file_of(const std::string& name) {
  if (shard_of_.empty()) return files_.begin()->second;
  const auto shard = shard_of_.find(name);
  if (shard == shard_of_.end()) {
    throw Error::invalid(fmt::format("{}: tensor {} is missing", index_path_.string(), in_quotes(name)));
  }
  return *shard->second;
}

Tensor SafetensorsFolder::find(const std::string& name, const std::vector<uint32_t>& shape) {
  return name.ends_with(blocks_suffix) ? find_mxfp4(name, shape) : file_of(name).find(name, shape);
}

Tensor SafetensorsFolder::find_mxfp4(const std::string& name, std::vector<uint32_t> shape) {
  constexpr BlockSize block = block_size_of(ElementType::mxfp4);
  SafetensorsFile& file = file_of(name);
  Tensor tensor{&file, name, ElementType::mxfp4, 0, rows_of(shape), shape.back()};
  if (tensor.columns % block.elements != 0)
    throw file.invalid(name,
                       fmt::format("cannot hold the rows of {} that config.json implies", tensor.columns));
  shape.back() /= block.elements;
  const std::string scales = name.substr(0, name.size() - blocks_suffix.size()) + "_scales";
  tensor.scales = {.file = &file_of(scales),
                   .offset = file_of(scales).find_bytes(scales, shape),
                   .tile_columns = block.elements};
  shape.push_back(block.bytes);
  tensor.offset = file.find_bytes(name, shape);
  return tensor;
}

}  // namespace reprise
