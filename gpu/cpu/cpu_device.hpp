#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "gpu/cpu/activations.hpp"
#include "gpu/cpu/attention.hpp"
#include "gpu/cpu/cpu_model.hpp"
#include "gpu/cpu/delta_net.hpp"
#include "gpu/cpu/experts.hpp"
#include "gpu/cpu/matrix_products.hpp"
#include "gpu/cpu/page_pool.hpp"
#include "gpu/cpu/thread_pool.hpp"
#include "gpu/model/layers/forward_device.hpp"
#include "gpu/model/layers/token_batch.hpp"

namespace reprise::cpu {

/// The `ForwardDevice` of the CPU: it divides each kernel's work among threads.
class CpuDevice {
 public:
  using Activations = cpu::Activations;
  using Matrix = PackedMatrix;
  using Vector = std::vector<float>;
  using Weights = CpuModel::PackedWeights;

  CpuDevice(const CpuModel& model, const EngineInfo& engine, uint32_t threads,
            uint32_t kv_bits = default_kv_bits);

  static Activations allocate(uint32_t rows, uint32_t columns, Precision /*minimum*/) {
    return {rows, columns};
  }
  void embed(const TokenBatch& batch, const Matrix& table, Activations& output);
  void normalize(const Activations& input, const Vector& gains, Activations& output);
  void multiply(const Activations& input, const Matrix& matrix, Activations& output);
  void multiply_add(const Activations& input, const Matrix& matrix, Activations& output);
  void rotate_and_store(uint32_t layer, const Weights::Attention& weights, Activations& projected);
  void attend(uint32_t layer, const Weights::Attention& weights, const Activations& projected,
              Activations& output);
  void gate(const MlpSpec& mlp, Activations& gate_up);
  void keep_sampled(const TokenBatch& batch, Activations& hidden, std::initializer_list<Activations*> others);

  void run_delta_net(uint32_t layer, const Weights::DeltaNet& weights, const Activations& projected,
                     Activations& output);
  void run_experts(const ExpertsSpec& spec, const Weights::Experts& weights, Activations& router_logits,
                   const Activations& input, Activations& output);
  void add(const Activations& addend, Activations& sum);
  void scale(const Vector& factor, Activations& values);
  void cap_logits(float cap, Activations& logits);
  void embed_layers(const Weights::LayerEmbeddings& weights, Activations& projected);
  void gate_by_layer_embedding(uint32_t layer, const Activations& embeddings, Activations& gates);

  /// Samples a token for each of the batch's samples, and settles its drafts. Overwrites the logits.
  std::vector<SampledToken> sample(const TokenBatch& batch, Activations& logits);

  const PagePool& pages() const { return pages_; }

  /// From now on, kernels return at once and leave their results undefined. Any thread may call it.
  void abandon() { abandoned_ = true; }

 private:
  void for_each_row(const auto& body);
  void run_product(const Activations& input, const Matrix& matrix, Activations& output, bool add_to_output);
  void fill_rope_tables(size_t row);
  /// Normalises and rotates consecutive heads of queries or of keys.
  void prepare_heads(const AttentionSpec& spec, const std::optional<Vector>& gains, size_t row,
                     std::span<float> heads) const;
  Attention& attention_for(const AttentionSpec& spec);

  const ModelConfig& config_;
  const Kernels& kernels_;
  ThreadPool threads_;
  PagePool pages_;
  MatrixProducts products_;
  /// One for each shape of attention among the layers.
  std::vector<Attention> attentions_;
  std::optional<DeltaNet> delta_net_;
  std::optional<Experts> experts_;
  std::atomic<bool> abandoned_ = false;

  std::vector<TokenBatch::Row> rows_;
  /// For each of the model's RoPEs, each row's cosines and sines.
  std::vector<Activations> rope_tables_;
  Vector unit_gains_ = Vector(limits::model_head_size, 1);
};

static_assert(DeltaNetDevice<CpuDevice> && ExpertsDevice<CpuDevice> && LayerEmbeddingsDevice<CpuDevice>);

}  // namespace reprise::cpu
