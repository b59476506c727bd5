#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "gpu/model/loaders/tensor_file.hpp"
#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// Reads tensors from files, in any element type, and hashes what it reads.
class StoredTensorReader final : public TensorReader {
 public:
  void read_quantized_rows(const Tensor& tensor, const TakeQuantizedRow& take) override;
  const std::vector<uint64_t>& chunk_hashes() const { return chunk_hashes_; }

 private:
  void read_stored_rows(const Tensor& tensor, const TakeRow& take) override;
  /// Calls `take(row, bytes)` for each row in turn, where `row` is its number in the file.
  void for_each_row(const Tensor& tensor, const auto& take);
  void read_chunk(TensorFile& file, uint64_t offset, ElementType type, std::span<std::byte> into);

  std::vector<uint64_t> chunk_hashes_;
};

/// A source whose tensors are in files. A file format adds the way to find them.
class StoredTensors : public TensorSource {
 public:
  TensorReader& new_reader() final { return readers_.emplace_back(); }
  /// A 128-bit hash of the type and bytes of all that was read, in order. Sharding has no bearing on it.
  std::string digest() const final;

 private:
  std::deque<StoredTensorReader> readers_;
};

}  // namespace reprise
