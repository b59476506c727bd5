#include "gpu/cpu/cpu_device.hpp"

#include <algorithm>
#include <cmath>

#include "gpu/cpu/sampler.hpp"

namespace reprise::cpu {
namespace {

/// A task's share of the packed input. With a panel, it fits the smallest second-level caches of servers.
constexpr size_t input_block_bytes = size_t{320} << 10;
/// From this many rows for each thread, it is cheaper to divide the rows among threads than the weights.
constexpr size_t min_rows_per_thread = 96;
/// Enough that a slow thread delays the rest little, and few enough that each reads a long run of memory.
constexpr size_t tasks_per_thread = 4;

size_t tile_bytes(const Kernels& kernels, size_t inputs) {
  return divide_up(inputs, group_inputs) * kernels.tile_group_bytes;
}

}  // namespace

CpuDevice::CpuDevice(const CpuModel& model, const EngineInfo& engine, uint32_t threads)
    : config_(model.info.config),
      kernels_(model.kernels),
      threads_(threads),
      pages_(config_, engine),
      attention_(config_, kernels_, pages_, threads_),
      rope_table_(engine.step_tokens, config_.head_size),
      packed_input_(
          divide_up(engine.step_tokens, kernels_.tile_rows) *
          tile_bytes(kernels_, std::max({config_.hidden_size, config_.query_size(), config_.mlp_size}))) {}

void CpuDevice::for_each_row(const auto& body) {
  if (abandoned_) return;
  // A whole number of tiles for every instruction set, so that threads do not write to one cache line.
  constexpr size_t task_rows = 12;
  threads_.run(divide_up(rows_.size(), task_rows), [&](size_t task) {
    const size_t end = std::min(rows_.size(), (task + 1) * task_rows);
    for (size_t row = task * task_rows; row < end; ++row) body(row);
  });
}

void CpuDevice::embed(const TokenBatch& batch, const Matrix& table, Activations& output) {
  rows_ = batch.rows;
  attention_.plan(rows_);
  for_each_row([&](size_t row) {
    table.unpack(rows_[row].token, output.row(row).data());
    const auto cos_sin = rope_table_.row(row);
    const size_t planes = config_.rope_frequencies.size();
    for (size_t plane = 0; plane < planes; ++plane) {
      // The angle is rounded to a float, as it was in training.
      const double angle = static_cast<float>(rows_[row].position) * config_.rope_frequencies[plane];
      cos_sin[plane] = static_cast<float>(std::cos(angle));
      cos_sin[planes + plane] = static_cast<float>(std::sin(angle));
    }
  });
}

void CpuDevice::normalize(const Activations& input, const Vector& gains, Activations& output) {
  for_each_row([&](size_t row) {
    kernels_.normalize(input.row(row).data(), gains, config_.norm_epsilon, output.row(row).data());
  });
}

void CpuDevice::multiply(const Activations& input, const Matrix& matrix, Activations& output) {
  run_product(input, matrix, output, false);
}

void CpuDevice::multiply_add(const Activations& input, const Matrix& matrix, Activations& output) {
  run_product(input, matrix, output, true);
}

void CpuDevice::run_product(const Activations& input, const Matrix& matrix, Activations& output,
                            bool add_to_output) {
  if (rows_.empty() || abandoned_) return;
  auto* packed = packed_input_.as<std::byte>();
  for_each_row([&](size_t row) {
    kernels_.pack_input(input.row(row).first(matrix.inputs()), matrix.input_factors(), packed, row);
  });

  const size_t bytes_per_tile = tile_bytes(kernels_, matrix.inputs());
  const size_t tiles = divide_up(rows_.size(), kernels_.tile_rows);
  const size_t blocks = std::max(divide_up(tiles * bytes_per_tile, input_block_bytes),
                                 std::min<size_t>(threads_.threads(), rows_.size() / min_rows_per_thread));
  const size_t block_tiles = divide_up(tiles, blocks);
  const size_t stripes = std::min(matrix.panels(), tasks_per_thread * threads_.threads());
  threads_.run(divide_up(tiles, block_tiles) * stripes, [&](size_t task) {
    const size_t first_tile = task / stripes * block_tiles;
    const size_t first_row = first_tile * kernels_.tile_rows;
    const size_t stripe = task % stripes;
    kernels_.multiply({
        .input = packed + first_tile * bytes_per_tile,
        .rows = std::min(block_tiles * kernels_.tile_rows, rows_.size() - first_row),
        .matrix = matrix.view(),
        .first_panel = matrix.panels() * stripe / stripes,
        .end_panel = matrix.panels() * (stripe + 1) / stripes,
        .output = output.row(first_row).data(),
        .output_stride = output.stride(),
        .add_to_output = add_to_output,
    });
  });
}

void CpuDevice::normalize_heads(const CpuModel::PackedWeights::HeadNorms& norms, Activations& qkv) {
  for_each_row([&](size_t row) {
    for (size_t head = 0; head < config_.query_heads + config_.kv_heads; ++head) {
      float* values = &qkv.row(row)[head * config_.head_size];
      kernels_.normalize(values, head < config_.query_heads ? norms.query : norms.key, config_.norm_epsilon,
                         values);
    }
  });
}

void CpuDevice::rotate_and_store(uint32_t layer, Activations& qkv) {
  const size_t size = config_.head_size;
  for_each_row([&](size_t row) {
    const auto heads = qkv.row(row);
    for (size_t head = 0; head < config_.query_heads + config_.kv_heads; ++head) {
      kernels_.rotate(heads.subspan(head * size, size), rope_table_.row(row).data());
    }
    for (size_t head = 0; head < config_.kv_heads; ++head) {
      const float* key = &heads[config_.query_size() + head * size];
      kernels_.store_kv(key, key + config_.kv_size(), pages_.head(*rows_[row].slice, layer, head),
                        rows_[row].position);
    }
  });
}

void CpuDevice::attend(uint32_t layer, const Activations& qkv, Activations& output) {
  if (!abandoned_) attention_.run(layer, qkv, output);
}

void CpuDevice::gate(Activations& gate_up) {
  for_each_row([&](size_t row) {
    const auto halves = gate_up.row(row);
    kernels_.gate(halves.first(config_.mlp_size), &halves[config_.mlp_size]);
  });
}

void CpuDevice::keep_sampled(const TokenBatch& batch, Activations& hidden, Activations& qkv) {
  for (size_t kept = 0; kept < batch.samples.size(); ++kept) {
    const size_t row = batch.samples[kept].row;
    if (row == kept) continue;
    rows_[kept] = rows_[row];
    std::ranges::copy(hidden.row(row), hidden.row(kept).begin());
    std::ranges::copy(qkv.row(row), qkv.row(kept).begin());
  }
  rows_.resize(batch.samples.size());
  attention_.plan(rows_);
}

std::vector<SampledToken> CpuDevice::sample(const TokenBatch& batch, Activations& logits) {
  std::vector<SampledToken> tokens(batch.samples.size());
  threads_.run(tokens.size(), [&](size_t index) {
    tokens[index] = sample_token(kernels_, batch.samples[index], logits.row(index));
  });
  return tokens;
}

}  // namespace reprise::cpu
