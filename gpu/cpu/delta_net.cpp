#include "gpu/cpu/delta_net.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

namespace reprise::cpu {
namespace {

size_t largest(const ModelConfig& config, auto measure) {
  return config.largest([&](const LayerSpec& layer) {
    return layer.delta_net() != nullptr ? std::invoke(measure, *layer.delta_net()) : 0;
  });
}

/// In doubles, so that the result does not depend on how the C library rounds.
DeltaGates gates_of(double beta, double time_step, double decay_rate) {
  const double softplus = std::max(time_step, 0.0) + std::log1p(std::exp(-std::abs(time_step)));
  const double log_decay = -decay_rate * softplus;
  // What would survive a faster decay is far below rounding, and could be subnormal, which is slow.
  constexpr double min_log_decay = -40;
  return {log_decay < min_log_decay ? 0 : static_cast<float>(std::exp(log_decay)), sigmoid(beta)};
}

}  // namespace

DeltaNet::DeltaNet(const ModelConfig& config, const EngineInfo& engine, const Kernels& kernels,
                   const PagePool& pages, ThreadPool& threads)
    : config_(config),
      max_rows_(engine.step_tokens),
      kernels_(kernels),
      pages_(pages),
      threads_(threads),
      convolved_(max_rows_ * largest(config, &DeltaNetSpec::qkv_size) * sizeof(float)),
      gates_(max_rows_ * largest(config, &DeltaNetSpec::value_heads)),
      discarded_(engine.step_samples, largest(config, &DeltaNetSpec::value_size)) {
  for (size_t layer = 0; layer < config.layers.size(); ++layer) {
    if (const DeltaNetSpec* spec = config.layers[layer].delta_net())
      drafts_.emplace(layer, Drafts{nullptr, {engine.step_samples, spec->projected_size()}});
  }
}

void DeltaNet::plan(const TokenBatch& batch) {
  runs_.clear();
  draft_rows_.clear();
  for (size_t row = 0; row < batch.rows.size(); row += runs_.back().rows) {
    const Slice& slice = *batch.rows[row].slice;
    const size_t rows = slice.tokens.size();
    const size_t kept_rows = rows - (std::max(slice.samples, 1U) - 1);
    runs_.push_back({&slice, slice.state.input, slice.position, row, rows, kept_rows});
    for (size_t draft = kept_rows; draft < rows; ++draft) draft_rows_.push_back(row + draft);
  }
}

void DeltaNet::run(size_t layer, const Weights& weights, const Activations& projected, Activations& output) {
  const DeltaNetSpec& spec = *config_.layers[layer].delta_net();
  run_pass({layer, spec, weights, projected, output}, runs_);
  Drafts& drafts = drafts_.at(layer);
  drafts.weights = &weights;
  for (size_t draft = 0; draft < draft_rows_.size(); ++draft)
    std::copy_n(projected.row(draft_rows_[draft]).begin(), spec.projected_size(),
                drafts.projected.row(draft).begin());
}

void DeltaNet::accept_drafts(std::span<const SampledToken> sampled) {
  std::vector<Run> accepted;
  size_t first_draft = 0;
  for (const Run& run : runs_) {
    const Slice& slice = *run.slice;
    const auto drafts = std::span(slice.tokens).subspan(run.kept_rows);
    const auto rows = static_cast<size_t>(
        std::ranges::mismatch(drafts, sampled, {}, {}, &SampledToken::token).in1 - drafts.begin());
    if (rows > 0)
      accepted.push_back({&slice, slice.state.output, run.position + run.kept_rows, first_draft, rows, rows});
    first_draft += drafts.size();
    sampled = sampled.subspan(slice.samples);
  }
  if (accepted.empty()) return;
  for (const auto& [layer, drafts] : drafts_)
    run_pass({layer, *config_.layers[layer].delta_net(), *drafts.weights, drafts.projected, discarded_},
             accepted);
}

void DeltaNet::run_pass(const Pass& pass, std::span<const Run> runs) {
  // Head by head, so that each thread gets its share of a long run.
  threads_.run((2 * pass.spec.key_heads + pass.spec.value_heads) * runs.size(),
               [&](size_t task) { convolve(pass, runs[task % runs.size()], task / runs.size()); });
  threads_.run(pass.spec.value_heads * runs.size(),
               [&](size_t task) { recur(pass, runs[task % runs.size()], task / runs.size()); });
}

void DeltaNet::follow(const Run& run, size_t offset, std::span<float> part, const auto& advance) const {
  const StatePages& state = run.slice->state;
  size_t done = 0;
  const auto advance_to = [&](size_t rows) {
    if (rows > done) advance(run.first_row + done, run.first_row + rows);
    done = rows;
  };
  pages_.read_state(run.input, offset, part);
  if (!state.snapshot.empty() && state.snapshot_position > run.position &&
      state.snapshot_position <= run.position + run.kept_rows) {
    advance_to(state.snapshot_position - run.position);
    pages_.write_state(state.snapshot, offset, part);
  }
  advance_to(run.kept_rows);
  pages_.write_state(state.output, offset, part);
  advance_to(run.rows);
}

void DeltaNet::convolve(const Pass& pass, const Run& run, size_t head) {
  const DeltaNetSpec& spec = pass.spec;
  const DeltaNetLayout layout(spec);
  const size_t leading_heads = std::min<size_t>(head, size_t{2} * spec.key_heads);
  const size_t column = leading_heads * spec.key_head_size + (head - leading_heads) * spec.value_head_size;
  const bool is_value = column >= size_t{2} * spec.key_size();
  const size_t size = is_value ? spec.value_head_size : spec.key_head_size;
  const float length = head < spec.key_heads ? 1 / std::sqrt(static_cast<float>(size)) : 1;

  std::array<float, size_t{limits::model_convolution_taps} * limits::model_head_size> history;
  const size_t offset = pages_.layout().state_offset(pass.layer) + layout.history_offset(column);
  follow(run, offset, std::span(history).first(layout.history_rows * size), [&](size_t first, size_t end) {
    // The inputs that a row's taps read, oldest first.
    std::array<const float*, limits::model_convolution_taps> inputs{};
    for (size_t tap = 0; tap < layout.history_rows; ++tap) inputs[tap + 1] = &history[tap * size];
    const auto taps = std::span(inputs).first(spec.convolution_taps);
    for (size_t row = first; row < end; ++row) {
      std::ranges::rotate(taps, taps.begin() + 1);
      taps.back() = &pass.projected.row(row)[column];
      const std::span output(convolved(column, size, row), size);
      kernels_.convolve(taps, &pass.weights.convolution[column], spec.qkv_size(), pass.projected.stride(),
                        output);
      if (!is_value) kernels_.set_length(output, length);
    }
    for (size_t tap = 0; tap < layout.history_rows; ++tap)
      std::memmove(&history[tap * size], taps[tap + 1], size * sizeof(float));
  });
}

void DeltaNet::recur(const Pass& pass, const Run& run, size_t head) {
  const DeltaNetSpec& spec = pass.spec;
  const DeltaNetLayout layout(spec);
  const size_t key_size = spec.key_head_size;
  const size_t size = spec.value_head_size;
  const size_t query_column = spec.key_head_of(static_cast<uint32_t>(head)) * key_size;
  const size_t end_row = run.first_row + run.rows;

  const double stored_rate = pass.weights.decay_rates[head];
  const double decay_rate = spec.log_decay_rates ? std::exp(stored_rate) : stored_rate;
  DeltaGates* gates = &gates_[head * max_rows_];
  for (size_t row = run.first_row; row < end_row; ++row) {
    const auto projected = pass.projected.row(row);
    gates[row] =
        gates_of(projected[spec.beta_column() + head],
                 projected[spec.time_step_column() + head] + pass.weights.time_step_biases[head], decay_rate);
  }

  // A state's columns do not interact, so a tile of them stays in the first-level cache for the whole run.
  alignas(64) std::array<float, limits::model_head_size * state_tile_columns> state;
  for (size_t tile = 0; tile < layout.head_tiles; ++tile) {
    const size_t column = tile * state_tile_columns;
    const size_t offset = pages_.layout().state_offset(pass.layer) + layout.tile_offset(head, tile);
    follow(run, offset, std::span(state).first(layout.tile_floats), [&](size_t first, size_t end) {
      kernels_.delta_rule(
          {.gates = {gates + first, gates + end},
           .queries = convolved(query_column, key_size, first),
           .keys = convolved(spec.key_size() + query_column, key_size, first),
           .key_size = key_size,
           .values = convolved(size_t{2} * spec.key_size() + head * size, size, first) + column,
           .value_stride = size,
           .columns = std::min(state_tile_columns, size - column),
           .output = &pass.output.row(first)[head * size + column],
           .output_stride = pass.output.stride()},
          state.data());
    });
  }

  std::array<float, limits::model_head_size> gated;
  for (size_t row = run.first_row; row < end_row; ++row) {
    float* output = &pass.output.row(row)[head * size];
    kernels_.normalize(output, pass.weights.norm, config_.norm_epsilon, gated.data());
    kernels_.gate(Gate::silu, pass.projected.row(row).subspan(spec.qkv_size() + head * size, size),
                  gated.data(), output);
  }
}

}  // namespace reprise::cpu
