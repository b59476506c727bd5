#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "gpu/cpu/layout.hpp"

namespace reprise::cpu {

/// Part of a matrix product: some rows of the input times some panels of the matrix.
struct Product {
  /// Whole tiles, as `Kernels::pack_input` wrote them.
  const std::byte* input = nullptr;
  size_t rows = 0;
  MatrixView matrix;
  size_t first_panel = 0;
  size_t end_panel = 0;
  /// Column 0 of the first row.
  float* output = nullptr;
  size_t output_stride = 0;
  bool add_to_output = false;
};

/// A table of the SIMD kernels for one instruction set. Each runs on the calling thread, and is
/// batch-invariant: a row's or a query's bits do not depend on the others in the call.
struct Kernels {
  std::string_view instruction_set;
  /// Packed input is a series of tiles of this many rows, each of `tile_group_bytes` for each group.
  size_t tile_rows;
  size_t tile_group_bytes;

  /// Adds each weight's share of the row's sum of squares. False if the weights are too large to pack.
  bool (*add_input_shares)(std::span<const float> weights, float* shares);
  /// Quantizes one output's weights, each times its factor, into a column of a panel. Gives their scale.
  float (*pack_weights)(std::span<const float> weights, const float* factors, int16_t* panel, size_t column);
  void (*pack_input)(std::span<const float> values, const float* factors, std::byte* input, size_t row);
  void (*multiply)(const Product& product);

  void (*store_kv)(const float* key, const float* value, const HeadKv& kv, uint32_t position);
  void (*pack_query)(std::span<const float> values, uint32_t position, Query& query);
  /// Attends over one range. No query is before it, and those that are within it come in order of position.
  void (*attend)(std::span<const Query> queries, const HeadKv& kv, size_t range, PartialAttention* results);
  void (*merge)(PartialAttention& total, const PartialAttention& next, const HeadLayout& layout);

  /// RMS norm. `output` may be `input`.
  void (*normalize)(const float* input, std::span<const float> gains, float epsilon, float* output);
  /// RoPE: rotates each pair `head[i]`, `head[i + planes]`. `cos_sin` holds the cosines and then the sines.
  void (*rotate)(std::span<float> head, const float* cos_sin);
  /// `gates = silu(gates) * values`.
  void (*gate)(std::span<float> gates, const float* values);

  /// Replaces NaN by minus infinity and infinity by the largest float, and gives the greatest logit.
  float (*sanitize_logits)(std::span<float> logits);
  /// Replaces each logit by `exp((logit - peak) / temperature)`, and gives their sum.
  float (*exponentiate)(std::span<float> logits, float peak, float temperature);
};

/// The kernel tables that this CPU supports, fastest first. There is always one.
const std::vector<Kernels>& supported_kernels();

}  // namespace reprise::cpu
