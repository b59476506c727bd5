#include "gpu/model/loaders/safetensors_folder.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "schema/util/json.hpp"

namespace reprise {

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

Tensor SafetensorsFolder::find(const std::string& name, const std::vector<uint32_t>& shape) {
  if (shard_of_.empty()) return files_.begin()->second.find(name, shape);
  const auto shard = shard_of_.find(name);
  if (shard == shard_of_.end()) {
    throw Error::invalid(fmt::format("{}: tensor {} is missing", index_path_.string(), in_quotes(name)));
  }
  return shard->second->find(name, shape);
}

void SafetensorsFolder::read_rows(const Tensor& tensor,
                                  const std::function<void(std::span<const float>)>& take) {
  constexpr uint32_t chunk_rows = 64;
  const size_t row_bytes = tensor.columns * element_bytes(tensor.type);
  std::vector<std::byte> chunk;
  std::vector<float> values(tensor.columns);
  for (uint32_t first = 0; first < tensor.rows; first += chunk_rows) {
    const uint32_t rows = std::min(chunk_rows, tensor.rows - first);
    chunk.resize(rows * row_bytes);
    tensor.file->read(tensor.offset + first * row_bytes, chunk);
    const auto hash = XXH3_128bits_withSeed(chunk.data(), chunk.size(), static_cast<uint64_t>(tensor.type));
    chunk_hashes_.insert(chunk_hashes_.end(), {hash.low64, hash.high64});

    for (uint32_t row = 0; row < rows; ++row) {
      if (!widen(tensor.type, &chunk[row * row_bytes], values)) {
        throw tensor.file->invalid(tensor.name,
                                   fmt::format("has a value that is not finite in row {}", first + row));
      }
      take(values);
    }
  }
}

std::string SafetensorsFolder::digest() const {
  const auto hash = XXH3_128bits(chunk_hashes_.data(), std::span(chunk_hashes_).size_bytes());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace reprise
