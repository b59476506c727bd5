#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "gpu/cpu/activations.hpp"
#include "gpu/cpu/attention.hpp"
#include "gpu/cpu/cpu_model.hpp"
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

  CpuDevice(const CpuModel& model, const EngineInfo& engine, uint32_t threads);

  static Activations allocate(uint32_t rows, uint32_t columns, Precision /*minimum*/) {
    return {rows, columns};
  }
  void embed(const TokenBatch& batch, const Matrix& table, Activations& output);
  void normalize(const Activations& input, const Vector& gains, Activations& output);
  void multiply(const Activations& input, const Matrix& matrix, Activations& output);
  void multiply_add(const Activations& input, const Matrix& matrix, Activations& output);
  void normalize_heads(const CpuModel::PackedWeights::HeadNorms& norms, Activations& qkv);
  void rotate_and_store(uint32_t layer, Activations& qkv);
  void attend(uint32_t layer, const Activations& qkv, Activations& output);
  void gate(Activations& gate_up);
  void keep_sampled(const TokenBatch& batch, Activations& hidden, Activations& qkv);

  /// Samples a token for each of the batch's samples. Overwrites the logits.
  std::vector<SampledToken> sample(const TokenBatch& batch, Activations& logits);

  const PagePool& pages() const { return pages_; }

  /// From now on, kernels return at once and leave their results undefined. Any thread may call it.
  void abandon() { abandoned_ = true; }

 private:
  void for_each_row(const auto& body);
  void run_product(const Activations& input, const Matrix& matrix, Activations& output, bool add_to_output);

  const ModelConfig& config_;
  const Kernels& kernels_;
  ThreadPool threads_;
  PagePool pages_;
  Attention attention_;
  std::atomic<bool> abandoned_ = false;

  std::vector<TokenBatch::Row> rows_;
  /// Each row's rope cosines and sines, which all layers share.
  Activations rope_table_;
  Memory packed_input_;
};

}  // namespace reprise::cpu
