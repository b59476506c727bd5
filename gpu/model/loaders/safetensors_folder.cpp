#include "gpu/model/loaders/safetensors_folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "schema/util/json.hpp"

namespace reprise {
namespace {

constexpr std::string_view blocks_suffix = "_blocks";
constexpr std::string_view fp8_dtype = "F8_E4M3";

/// The weights that share each of the scales of a matrix, or of a stack of matrices, going by the two shapes.
std::optional<ScaleBlock> block_of_scales(std::vector<uint32_t> scales, const std::vector<uint32_t>& weights,
                                          ScaleBlock configured) {
  const uint32_t rows = weights[weights.size() - 2];
  const uint32_t columns = weights.back();
  // Checkpoints differ in the dimensions of 1 that they keep at the end.
  if (scales.size() < weights.size()) scales.resize(weights.size(), 1);
  for (const ScaleBlock block : {ScaleBlock{rows, columns}, ScaleBlock{1, columns}, configured}) {
    std::vector<uint32_t> implied = weights;
    implied[implied.size() - 2] = (rows + block.rows - 1) / block.rows;
    implied.back() = (columns + block.columns - 1) / block.columns;
    if (scales == implied) return ScaleBlock{std::min(block.rows, rows), block.columns};
  }
  return std::nullopt;
}

}  // namespace

SafetensorsFolder::SafetensorsFolder(const std::filesystem::path& folder, std::optional<ScaleBlock> fp8_block)
    : index_path_(folder / "model.safetensors.index.json"), fp8_block_(fp8_block) {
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
  if (name.ends_with(blocks_suffix)) return find_mxfp4(name, shape);
  SafetensorsFile& file = file_of(name);
  const bool is_linear = shape.size() == 2 ? name.ends_with(".weight") : name.ends_with("_proj");
  if (!fp8_block_ || !is_linear || file.dtype_of(name) != fp8_dtype) return file.find(name, shape);
  return {&file,
          name,
          ElementType::fp8,
          file.find_bytes(name, shape, fp8_dtype),
          rows_of(shape),
          shape.back(),
          find_fp8_scales(name, shape, *fp8_block_)};
}

SeparateScales SafetensorsFolder::find_fp8_scales(const std::string& name, const std::vector<uint32_t>& shape,
                                                  ScaleBlock block) {
  // In spite of the first name, both multiply the weights.
  const std::string scales_name = name + (contains(name + "_scale_inv") ? "_scale_inv" : "_scale");
  SafetensorsFile& file = file_of(scales_name);
  const std::vector<uint32_t>& scales_shape = file.shape_of(scales_name);
  const auto tile = block_of_scales(scales_shape, shape, block);
  if (!tile) {
    throw file.invalid(scales_name,
                       fmt::format("has shape {}, which for weights of {} is not a scale for each "
                                   "matrix, row or block of {} by {}",
                                   scales_shape, shape, block.rows, block.columns));
  }
  if (shape.size() > 2 && shape[1] % tile->rows != 0)
    throw file.invalid(scales_name, "has blocks that do not divide an expert's rows, which is not supported");
  const Tensor scales = file.find(scales_name, scales_shape);
  return {&file, scales.offset, scales.type, tile->rows, tile->columns};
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
