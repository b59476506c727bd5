#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "gpu/model/loaders/element_type.hpp"

namespace reprise {

class TensorFile;

/// The scales of a quantized tensor, where they are a tensor of their own. Each serves a tile of the values.
struct SeparateScales {
  TensorFile* file = nullptr;
  uint64_t offset = 0;
  /// FP8's are floats of this type. MXFP4's are exponents, a byte each.
  ElementType type{};
  uint32_t tile_rows = 1;
  uint32_t tile_columns = 0;
  /// For a part of the tensor: the row at which it starts.
  uint64_t first_row = 0;
};

/// Where a tensor, or a part of one, lies in a file, and how it is to be read. All its dimensions but the
/// last count as rows.
struct Tensor {
  TensorFile* file = nullptr;
  std::string name;
  ElementType type{};
  uint64_t offset = 0;
  uint32_t rows = 0;
  uint32_t columns = 0;
  SeparateScales scales;

  /// Whether the file has `columns` rows of `rows` values.
  bool is_transposed = false;
  /// If not 0, the file alternates the two halves of each run of so many rows: it has the first row of each
  /// half, then the second of each, and so on.
  uint32_t interleaved_rows = 0;
  /// Each value is read as `value * factor + addend`.
  float factor = 1;
  float addend = 0;

  /// Some of the rows of a tensor that is not transposed. They are whole runs, if it is interleaved.
  Tensor row_range(uint32_t first, uint32_t count) const {
    Tensor part = *this;
    part.offset += bytes_of(type, uint64_t{first} * columns);
    part.scales.first_row += first;
    part.rows = count;
    return part;
  }

  Tensor interleaved(uint32_t run_rows) const {
    Tensor reordered = *this;
    reordered.interleaved_rows = run_rows;
    return reordered;
  }

  /// `interleaved_rows` is not carried over.
  Tensor transposed() const {
    Tensor turned = *this;
    std::swap(turned.rows, turned.columns);
    turned.is_transposed = !is_transposed;
    turned.interleaved_rows = 0;
    return turned;
  }

  /// A vector as a column, which can be cut by rows as its layer's weights are.
  Tensor as_column() const {
    Tensor column = *this;
    std::swap(column.rows, column.columns);
    return column;
  }

  /// Where the file has a row.
  uint32_t stored_row(uint32_t row) const {
    if (interleaved_rows == 0) return row;
    const uint32_t within = row % interleaved_rows;
    const uint32_t half = interleaved_rows / 2;
    return row - within + within % half * 2 + within / half;
  }

  Tensor affine(float times, float plus = 0) const {
    Tensor mapped = *this;
    mapped.factor = times;
    mapped.addend = plus;
    return mapped;
  }
};

/// The rows of a tensor of this shape.
inline uint32_t rows_of(const std::vector<uint32_t>& shape) {
  uint32_t rows = 1;
  for (size_t dimension = 0; dimension + 1 < shape.size(); ++dimension) rows *= shape[dimension];
  return rows;
}

/// The tensors of a fused linear layer, such as Q, K and V. There is a bias for each weight, or for none.
struct StackedTensors {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
};

}  // namespace reprise
