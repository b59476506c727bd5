#include "gpu/model/loaders/stored_tensors.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "gpu/model/loaders/quantized_blocks.hpp"

namespace reprise {
namespace {

Error not_finite(const Tensor& tensor, uint32_t row) {
  return tensor.file->invalid(tensor.name, fmt::format("has a value that is not finite in row {}", row));
}

/// The part of a tensor's separate scales that its rows use.
class ScaleTable {
 public:
  explicit ScaleTable(const Tensor& tensor)
      : place_(tensor.scales),
        scale_bytes_(tensor.type == ElementType::mxfp4 ? 1 : bytes_of(place_.type, 1)),
        row_bytes_((tensor.columns + place_.tile_columns - 1) / place_.tile_columns * scale_bytes_),
        first_row_(place_.first_row / place_.tile_rows),
        bytes_((row_of(tensor.rows - 1) + 1) * row_bytes_) {}

  uint64_t offset() const { return place_.offset + first_row_ * row_bytes_; }
  std::span<std::byte> bytes() { return bytes_; }

  /// Gives each group of a row the scale of the tile that it is in. False if one is not finite.
  bool fill(uint32_t index, QuantizedRow& row) const {
    const std::byte* stored = &bytes_[row_of(index) * row_bytes_];
    if (scale_bytes_ == 1) {
      std::transform(stored, stored + row_bytes_, row.scales.begin(), std::to_integer<uint32_t>);
      return true;
    }
    for (size_t group = 0; group < row.scales.size(); ++group) {
      const size_t tile = group * row.quantization.group_size / place_.tile_columns;
      float scale = 0;
      if (!widen(place_.type, stored + tile * scale_bytes_, {&scale, 1})) return false;
      row.scales[group] = std::bit_cast<uint32_t>(scale);
    }
    return true;
  }

 private:
  uint64_t row_of(uint32_t index) const { return (place_.first_row + index) / place_.tile_rows - first_row_; }

  SeparateScales place_;
  size_t scale_bytes_;
  size_t row_bytes_;
  uint64_t first_row_;
  std::vector<std::byte> bytes_;
};

}  // namespace

void StoredTensorReader::for_each_row(const Tensor& tensor, const auto& take) {
  const uint32_t chunk_rows = tensor.interleaved_rows > 0 ? tensor.interleaved_rows : 64;
  const size_t row_bytes = bytes_of(tensor.type, tensor.columns);
  std::vector<std::byte> chunk;
  for (uint32_t first = 0; first < tensor.rows; first += chunk_rows) {
    const uint32_t rows = std::min(chunk_rows, tensor.rows - first);
    chunk.resize(rows * row_bytes);
    read_chunk(*tensor.file, tensor.offset + first * row_bytes, tensor.type, chunk);
    for (uint32_t row = 0; row < rows; ++row) {
      const uint32_t stored = tensor.stored_row(row);
      take(first + stored, std::span(chunk).subspan(stored * row_bytes, row_bytes));
    }
  }
}

void StoredTensorReader::read_stored_rows(const Tensor& tensor, const TakeRow& take) {
  std::vector<float> values(tensor.columns);
  if (is_quantized(tensor.type)) {
    return read_quantized_rows(tensor, [&](const QuantizedRow& row) {
      row.dequantize(values);
      take(values);
    });
  }
  for_each_row(tensor, [&](uint32_t index, std::span<const std::byte> stored) {
    if (!widen(tensor.type, stored.data(), values)) throw not_finite(tensor, index);
    take(values);
  });
}

void StoredTensorReader::read_quantized_rows(const Tensor& tensor, const TakeQuantizedRow& take) {
  std::optional<ScaleTable> scales;
  if (tensor.scales.file != nullptr) {
    scales.emplace(tensor);
    read_chunk(*tensor.scales.file, scales->offset(), tensor.scales.type, scales->bytes());
  }
  QuantizedRow row(Quantization::of(tensor.type), tensor.columns);
  for_each_row(tensor, [&](uint32_t index, std::span<const std::byte> stored) {
    split_blocks(tensor.type, stored, row);
    if ((scales && !scales->fill(index, row)) || !row.is_finite()) throw not_finite(tensor, index);
    take(row);
  });
}

void StoredTensorReader::read_chunk(TensorFile& file, uint64_t offset, ElementType type,
                                    std::span<std::byte> into) {
  file.read(offset, into);
  const auto hash = XXH3_128bits_withSeed(into.data(), into.size(), static_cast<uint64_t>(type));
  chunk_hashes_.insert(chunk_hashes_.end(), {hash.low64, hash.high64});
}

std::string StoredTensors::digest() const {
  std::vector<uint64_t> hashes;
  for (const StoredTensorReader& reader : readers_)
    hashes.insert(hashes.end(), reader.chunk_hashes().begin(), reader.chunk_hashes().end());
  const auto hash = XXH3_128bits(hashes.data(), std::span(hashes).size_bytes());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace reprise
