#include "gpu/cpu/cpu_device.hpp"

#include <algorithm>
#include <cmath>

#include "gpu/cpu/row_tasks.hpp"
#include "gpu/cpu/sampler.hpp"

namespace reprise::cpu {

CpuDevice::CpuDevice(const CpuModel& model, const EngineInfo& engine, uint32_t threads, uint32_t kv_bits)
    : config_(model.info.config),
      kernels_(model.kernels),
      threads_(threads),
      pages_(config_, kv_bits, engine.pages),
      products_(kernels_, threads_) {
  for (const Rope& rope : config_.ropes)
    rope_tables_.emplace_back(engine.step_tokens, 2 * rope.frequencies.size());
  for (const LayerSpec& layer : config_.layers) {
    if (const AttentionSpec* spec = layer.attention()) attention_for(*spec);
    if (layer.delta_net() != nullptr && !delta_net_)
      delta_net_.emplace(config_, engine, kernels_, pages_, threads_);
    if (layer.experts && !experts_)
      experts_.emplace(config_, engine.step_tokens, kernels_, threads_, products_);
  }
}

Attention& CpuDevice::attention_for(const AttentionSpec& spec) {
  const auto found = std::ranges::find(attentions_, AttentionShape(spec), &Attention::shape);
  return found != attentions_.end() ? *found : attentions_.emplace_back(spec, kernels_, pages_, threads_);
}

void CpuDevice::for_each_row(const auto& body) {
  if (!abandoned_) run_rows(threads_, rows_.size(), body);
}

void CpuDevice::embed(const TokenBatch& batch, const Matrix& table, Activations& output) {
  rows_ = batch.rows;
  for (Attention& attention : attentions_) attention.plan(rows_);
  if (delta_net_) delta_net_->plan(batch);
  for_each_row([&](size_t row) {
    const auto& [token, position, slice] = rows_[row];
    std::ranges::fill(output.row(row), 0.0F);
    kernels_.add_weights(table.parts().front(), token, output.row(row).data());
    kernels_.scale(output.row(row), config_.embedding_scale);
    fill_rope_tables(row);
    if (position % panel_columns == 0) pages_.clear_window_padding(slice->window, position / panel_columns);
  });
}

void CpuDevice::fill_rope_tables(size_t row) {
  for (size_t index = 0; index < config_.ropes.size(); ++index) {
    const auto& [frequencies, amplitude] = config_.ropes[index];
    const auto cos_sin = rope_tables_[index].row(row);
    for (size_t plane = 0; plane < frequencies.size(); ++plane) {
      // The angle is rounded to a float, as it was in training.
      const double angle = static_cast<float>(rows_[row].position) * frequencies[plane];
      cos_sin[plane] = static_cast<float>(std::cos(angle)) * amplitude;
      cos_sin[frequencies.size() + plane] = static_cast<float>(std::sin(angle)) * amplitude;
    }
  }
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
  const MatrixProducts::Group all{&matrix, 0, rows_.size()};
  products_.run({&all, 1}, input, output, {.add_to_output = add_to_output});
}

void CpuDevice::prepare_heads(const AttentionSpec& spec, const std::optional<Vector>& gains, size_t row,
                              std::span<float> heads) const {
  for (size_t first = 0; first < heads.size(); first += spec.head_size) {
    if (gains) kernels_.normalize(&heads[first], *gains, config_.norm_epsilon, &heads[first]);
    if (!spec.rope) continue;
    const auto cos_sin = rope_tables_[*spec.rope].row(row);
    kernels_.rotate(heads.subspan(first, cos_sin.size()), cos_sin.data());
  }
}

void CpuDevice::rotate_and_store(uint32_t layer, const Weights::Attention& weights, Activations& projected) {
  const AttentionSpec& spec = config_.attention(layer);
  const size_t size = spec.head_size;
  const size_t group_size = spec.query_size() / spec.kv_heads;
  for_each_row([&](size_t row) {
    prepare_heads(spec, weights.query_norm, row, projected.row(row).first(spec.query_size()));
    if (spec.shared_kv_layer) return;
    for (size_t head = 0; head < spec.kv_heads; ++head) {
      const auto key = projected.row(row).subspan(spec.query_size() + head * size, size);
      float* value = key.data() + spec.kv_size();
      if (spec.value_norm) {
        kernels_.normalize(spec.keys_as_values ? key.data() : value, std::span(unit_gains_).first(size),
                           config_.norm_epsilon, value);
      }
      prepare_heads(spec, weights.key_norm, row, key);
      const auto queries = projected.row(row).subspan(head * group_size, group_size);
      kernels_.store_kv({key.data(), value, queries}, pages_.head(*rows_[row].slice, layer, head),
                        rows_[row].position);
    }
  });
}

void CpuDevice::attend(uint32_t layer, const Weights::Attention& weights, const Activations& projected,
                       Activations& output) {
  if (abandoned_) return;
  const AttentionSpec& spec = config_.attention(layer);
  attention_for(spec).run({layer, weights.sinks ? weights.sinks->data() : nullptr, projected, output});
  if (!spec.output_gate) return;
  for_each_row([&](size_t row) {
    float* heads = output.row(row).data();
    kernels_.gate(Gate::sigmoid, projected.row(row).subspan(spec.qkv_size(), spec.query_size()), heads,
                  heads);
  });
}

void CpuDevice::gate(const MlpSpec& mlp, Activations& gate_up) {
  for_each_row([&](size_t row) {
    kernels_.gate_row(config_.activation, gate_up.row(row).first(size_t{2} * mlp.size));
  });
}

void CpuDevice::keep_sampled(const TokenBatch& batch, Activations& hidden,
                             std::initializer_list<Activations*> others) {
  for (size_t kept = 0; kept < batch.samples.size(); ++kept) {
    const size_t row = batch.samples[kept].row;
    if (row == kept) continue;
    const auto keep = [&](Activations& buffer) {
      std::ranges::copy(buffer.row(row), buffer.row(kept).begin());
    };
    rows_[kept] = rows_[row];
    keep(hidden);
    std::ranges::for_each(rope_tables_, keep);
    for (Activations* other : others) {
      if (other != nullptr) keep(*other);
    }
  }
  rows_.resize(batch.samples.size());
  for (Attention& attention : attentions_) attention.plan(rows_);
}

void CpuDevice::run_delta_net(uint32_t layer, const Weights::DeltaNet& weights, const Activations& projected,
                              Activations& output) {
  if (delta_net_ && !abandoned_) delta_net_->run(layer, weights, projected, output);
}

void CpuDevice::run_experts(const ExpertsSpec& spec, const Weights::Experts& weights,
                            Activations& router_logits, const Activations& input, Activations& output) {
  if (experts_ && !abandoned_) experts_->run(spec, weights, rows_.size(), router_logits, input, output);
}

void CpuDevice::add(const Activations& addend, Activations& sum) {
  for_each_row([&](size_t row) { kernels_.add(addend.row(row), 1, sum.row(row).data()); });
}

void CpuDevice::scale(const Vector& factor, Activations& values) {
  for_each_row([&](size_t row) { kernels_.scale(values.row(row), factor.front()); });
}

void CpuDevice::cap_logits(float cap, Activations& logits) {
  for_each_row([&](size_t row) { kernels_.soft_cap(logits.row(row), cap); });
}

void CpuDevice::embed_layers(const Weights::LayerEmbeddings& weights, Activations& projected) {
  for_each_row([&](size_t row) {
    const auto parts = projected.row(row);
    for (size_t first = 0; first < parts.size(); first += weights.norm.size())
      kernels_.normalize(&parts[first], weights.norm, config_.norm_epsilon, &parts[first]);
    kernels_.add_weights(weights.table.parts().front(), rows_[row].token, parts.data());
  });
}

void CpuDevice::gate_by_layer_embedding(uint32_t layer, const Activations& embeddings, Activations& gates) {
  const size_t size = config_.layer_embedding_size;
  for_each_row([&](size_t row) {
    kernels_.gate(Gate::gelu_tanh, gates.row(row).first(size), &embeddings.row(row)[layer * size],
                  gates.row(row).data());
  });
}

std::vector<SampledToken> CpuDevice::sample(const TokenBatch& batch, Activations& logits) {
  std::vector<SampledToken> tokens(batch.samples.size());
  threads_.run(tokens.size(), [&](size_t index) {
    tokens[index] = sample_token(kernels_, batch.samples[index], logits.row(index));
  });
  if (delta_net_ && !abandoned_) delta_net_->accept_drafts(tokens);
  return tokens;
}

}  // namespace reprise::cpu
