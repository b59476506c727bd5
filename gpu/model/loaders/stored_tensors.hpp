#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpu/model/loaders/tensor_file.hpp"
#include "gpu/model/loaders/tensor_source.hpp"

namespace reprise {

/// Reads tensors from files, in any element type. A file format adds the way to find them.
class StoredTensors : public TensorSource {
 public:
  void read_quantized_rows(const Tensor& tensor, const TakeQuantizedRow& take) final;
  /// A 128-bit hash of the type and bytes of all that was read, in order. Sharding has no bearing on it.
  std::string digest() const final;

 private:
  void read_stored_rows(const Tensor& tensor, const TakeRow& take) final;
  /// Calls `take(row, bytes)` for each row in turn, where `row` is its number in the file.
  void for_each_row(const Tensor& tensor, const auto& take);
  /// Reads from a file, and adds what it read to the digest.
  void read_chunk(TensorFile& file, uint64_t offset, ElementType type, std::span<std::byte> into);

  std::vector<uint64_t> chunk_hashes_;
};

}  // namespace reprise
