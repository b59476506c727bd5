#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "gpu/cpu/layout.hpp"
#include "gpu/cpu/matrix_layout.hpp"
#include "gpu/model/config/model_config.hpp"

namespace reprise::cpu {

/// The totals of so many rows stay in the first-level cache. It is a step's tokens, rounded up to whole
/// tiles.
inline constexpr size_t max_product_rows = 264;
/// A product is fastest with a multiple of so many panels.
inline constexpr size_t task_panels = 2;

/// Part of a matrix product: some rows of the input times some panels of the matrix.
struct Product {
  /// As `Kernels::pack_input` wrote them.
  const std::byte* input = nullptr;
  size_t rows = 0;
  const MatrixView* matrix = nullptr;
  size_t first_panel = 0;
  size_t end_panel = 0;
  /// The matrix's first output, in the first row.
  float* output = nullptr;
  size_t output_stride = 0;
  bool add_to_output = false;
};

/// How much of a DeltaNet head's state survives a token, and how strongly the token writes to it.
struct DeltaGates {
  float decay = 0;
  float beta = 0;
};

/// Consecutive tokens of one sequence, for one tile of one DeltaNet head.
struct DeltaTokens {
  std::span<const DeltaGates> gates;
  /// Each token's, end to end.
  const float* queries = nullptr;
  const float* keys = nullptr;
  size_t key_size = 0;
  /// Each token has `columns` values and outputs, which is at most `state_tile_columns`.
  const float* values = nullptr;
  size_t value_stride = 0;
  size_t columns = 0;
  float* output = nullptr;
  size_t output_stride = 0;
};

enum class Gate { sigmoid, silu, gelu_tanh };

inline float sigmoid(double value) {
  return static_cast<float>(1 / (1 + std::exp(-value)));
}

/// A table of the SIMD kernels for one instruction set. Each runs on the calling thread, and is
/// batch-invariant: a row's or a query's bits do not depend on the others in the call.
struct Kernels {
  std::string_view instruction_set;

  /// Adds each weight's share of the row's sum of squares. False if the weights are too large to pack.
  bool (*add_input_shares)(std::span<const float> weights, float* shares);
  /// Quantizes one output's weights, each times its factor, into a column of a panel. Gives their scale.
  float (*pack_weights)(std::span<const float> weights, const float* factors, int16_t* panel, size_t column);
  /// The size of so many rows of a matrix's input, once they are packed.
  size_t (*input_bytes)(const MatrixView& matrix, size_t rows);
  /// Quantizes one of those rows.
  void (*pack_input)(const MatrixView& matrix, const float* values, std::byte* input, size_t row,
                     size_t rows);
  void (*multiply)(const Product& product);
  /// Adds the weights of one output to `sums`. This lets one matrix be both the embedding and the head.
  void (*add_weights)(const MatrixView& matrix, size_t output, float* sums);

  void (*store_kv)(const TokenHead& token, const HeadKv& kv, uint32_t position);
  /// Fills in all but the positions. The query's scores will be divided by `score_divisor`.
  void (*pack_query)(const float* head, const HeadLayout& layout, float score_divisor, Query& query);
  /// Attends over one range. Each query sees some of it, and those that see only part come in order of
  /// position.
  void (*attend)(std::span<const Query> queries, const HeadKv& kv, size_t range, PartialAttention* results);
  void (*merge)(PartialAttention& total, const PartialAttention& next, const HeadLayout& layout);
  /// Writes a head's output. Overwrites `total`.
  void (*finish_attention)(PartialAttention& total, const HeadLayout& layout, float* head);

  /// One token's depthwise convolution and SiLU. `inputs` has a row for each tap, and the next token's input
  /// is `row_stride` after the last.
  void (*convolve)(std::span<const float* const> inputs, const float* weights, size_t tap_stride,
                   size_t row_stride, std::span<float> output);
  /// L2 norm.
  void (*set_length)(std::span<float> values, float length);
  /// Runs the gated delta rule on one tile of a state.
  void (*delta_rule)(const DeltaTokens& tokens, float* state);

  /// RMS norm. `output` may be `input`.
  void (*normalize)(const float* input, std::span<const float> gains, float epsilon, float* output);
  /// RoPE: rotates each pair `head[i]`, `head[i + planes]`. `cos_sin` holds the cosines and then the sines.
  void (*rotate)(std::span<float> head, const float* cos_sin);
  /// `sums += values * factor`.
  void (*add)(std::span<const float> values, float factor, float* sums);
  void (*scale)(std::span<float> values, float factor);

  /// `output = function(gates) * values`. `output` may be either input.
  void (*gate)(Gate function, std::span<const float> gates, const float* values, float* output);
  /// Replaces the first half of an MLP's gate and up projections by their activation.
  void (*gate_row)(Activation activation, std::span<float> gate_up);
  /// `values = cap * tanh(values / cap)`.
  void (*soft_cap)(std::span<float> values, float cap);

  /// Replaces NaN by minus infinity and infinity by the largest float, and gives the greatest logit.
  float (*sanitize_logits)(std::span<float> logits);
  /// Replaces each logit by `exp((logit - peak) / temperature)`, and gives their sum.
  float (*exponentiate)(std::span<float> logits, float peak, float temperature);
};

/// The kernel tables that this CPU supports, fastest first. There is always one.
const std::vector<Kernels>& supported_kernels();

}  // namespace reprise::cpu
