#include "gpu/cpu/packed_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gpu/cpu/panel_writer.hpp"
#include "gpu/model/loaders/tensor_file.hpp"

namespace reprise::cpu {
namespace {

/// Tensors that are packed together, and the shape that they get.
struct Part {
  std::span<const Tensor> tensors;
  MatrixView view;

  size_t weight_bytes() const { return round_up(view.panel_count() * view.panel_bytes(), line_bytes); }
  /// Those of 16-bit weights' scales and input factors.
  size_t scale_bytes() const {
    return view.quantization ? 0 : float_bytes(view.outputs) + float_bytes(view.inputs);
  }
  static size_t float_bytes(size_t count) { return round_up(count * sizeof(float), line_bytes); }
};

/// The shape of one tensor by itself.
MatrixView view_of(const Tensor& tensor) {
  MatrixView view{.inputs = tensor.columns, .outputs = tensor.rows};
  if (is_quantized(tensor.type)) {
    ensure(!tensor.is_transposed && tensor.addend == 0, "a quantized matrix is multiplied as it is stored");
    view.quantization = Quantization::of(tensor.type);
    view.factor = tensor.factor;
  }
  return view;
}

std::vector<Part> parts_of(const StackedTensors& stack) {
  std::vector<Part> parts;
  size_t outputs = 0;
  for (const Tensor& tensor : stack.weights) {
    MatrixView view = view_of(tensor);
    view.first_output = std::exchange(outputs, outputs + tensor.rows);
    Part* last = parts.empty() ? nullptr : &parts.back();
    if (last != nullptr && last->view.quantization == view.quantization && last->view.factor == view.factor) {
      last->tensors = {last->tensors.data(), last->tensors.size() + 1};
      last->view.outputs += view.outputs;
    } else {
      parts.push_back({{&tensor, 1}, view});
    }
  }
  return parts;
}

size_t bias_bytes(const StackedTensors& stack) {
  size_t count = 0;
  for (const Tensor& tensor : stack.biases) count += size_t{tensor.rows} * tensor.columns;
  return Part::float_bytes(count);
}

/// Models often pair a huge activation with tiny weights, and a scale that either shared with its neighbours
/// would lose them. So each input's weights are divided by their typical size, and the input is multiplied by
/// it: the product is the same, and a value is large only if it counts for much.
void find_input_factors(const Part& part, TensorReader& reader, const Kernels& kernels, float* factors) {
  // Shares, not squares, so that a few outputs with large weights do not decide for all.
  std::vector<float> shares(part.view.inputs);
  for (const Tensor& tensor : part.tensors) {
    reader.read_rows(tensor, [&](std::span<const float> weights) {
      if (!kernels.add_input_shares(weights, shares.data()))
        throw tensor.file->invalid(tensor.name, "has values that are too large");
    });
  }
  const float even_share =
      static_cast<float>(part.view.panel_count() * panel_columns) / static_cast<float>(shares.size());
  constexpr float min_factor = 1e-6F;
  for (const float share : shares) *factors++ = std::max(std::sqrt(share / even_share), min_factor);
}

void pack_floats(Part& part, TensorReader& reader, const Kernels& kernels, std::byte* storage) {
  auto* scales = reinterpret_cast<float*>(storage + part.weight_bytes());
  auto* factors =
      reinterpret_cast<float*>(storage + part.weight_bytes() + Part::float_bytes(part.view.outputs));
  part.view.scales = scales;
  part.view.input_factors = factors;
  find_input_factors(part, reader, kernels, factors);
  std::vector<float> inverses(part.view.inputs);
  for (size_t i = 0; i < inverses.size(); ++i) inverses[i] = 1 / factors[i];

  size_t output = 0;
  for (const Tensor& tensor : part.tensors) {
    reader.read_rows(tensor, [&](std::span<const float> weights) {
      auto* panel = reinterpret_cast<int16_t*>(storage + output / panel_columns * part.view.panel_bytes());
      scales[output] = kernels.pack_weights(weights, inverses.data(), panel, output % panel_columns);
      ++output;
    });
  }
}

void pack_quantized(const Part& part, const Quantization& quantization, TensorReader& reader,
                    std::byte* storage) {
  PanelWriter writer(quantization, part.view.inputs, storage);
  for (const Tensor& tensor : part.tensors)
    reader.read_quantized_rows(tensor, [&](const QuantizedRow& row) { writer.add(row); });
  writer.finish();
}

}  // namespace

size_t PackedMatrix::bytes_for(const StackedTensors& stack) {
  size_t bytes = bias_bytes(stack);
  for (const Part& part : parts_of(stack)) bytes += part.weight_bytes() + part.scale_bytes();
  return bytes;
}

PackedMatrix::PackedMatrix(const StackedTensors& stack, TensorReader& reader, const Kernels& kernels,
                           std::byte* storage) {
  auto* biases = reinterpret_cast<float*>(std::exchange(storage, storage + bias_bytes(stack)));
  for (Part& part : parts_of(stack)) {
    if (part.view.quantization) {
      pack_quantized(part, *part.view.quantization, reader, storage);
    } else {
      pack_floats(part, reader, kernels, storage);
    }
    part.view.panels = std::exchange(storage, storage + part.weight_bytes() + part.scale_bytes());
    if (!stack.biases.empty()) part.view.biases = biases + part.view.first_output;
    parts_.push_back(part.view);
  }
  for (const Tensor& tensor : stack.biases) {
    reader.read_rows(tensor,
                     [&](std::span<const float> row) { biases = std::ranges::copy(row, biases).out; });
  }
}

}  // namespace reprise::cpu
