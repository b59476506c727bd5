#include "gpu/model/loaders/tensor_reader.hpp"

namespace reprise {

void TensorReader::read_rows(const Tensor& tensor, const TakeRow& take) {
  std::vector<float> row(tensor.columns);
  if (tensor.is_transposed) {
    const std::vector<float> stored = read(tensor.transposed());
    for (uint32_t index = 0; index < tensor.rows; ++index) {
      const size_t place = tensor.stored_row(index);
      for (size_t column = 0; column < row.size(); ++column)
        row[column] = stored[column * tensor.rows + place];
      take(row);
    }
  } else if (tensor.factor != 1 || tensor.addend != 0) {
    read_stored_rows(tensor, [&](std::span<const float> stored) {
      for (size_t column = 0; column < row.size(); ++column)
        row[column] = stored[column] * tensor.factor + tensor.addend;
      take(row);
    });
  } else {
    read_stored_rows(tensor, take);
  }
}

std::vector<float> TensorReader::read(const Tensor& tensor) {
  std::vector<float> values;
  values.reserve(size_t{tensor.rows} * tensor.columns);
  read_rows(tensor, [&](std::span<const float> row) { values.insert(values.end(), row.begin(), row.end()); });
  return values;
}

}  // namespace reprise
