#pragma once

#include <span>
#include <vector>

#include "gpu/cuda/activations.hpp"
#include "gpu/cuda/upload.hpp"
#include "gpu/model/layers/token_batch.hpp"

namespace reprise::cuda {

/// Chooses tokens on the GPU, so that only they come back and not the logits.
class Sampler {
 public:
  Sampler(const Stream& stream, uint32_t max_samples, uint32_t vocabulary_size);

  /// Adds what the kernels need to the step's upload.
  void plan(std::span<const TokenBatch::Sample> samples, Upload& upload);
  /// Waits for the stream, and gives a token for each planned sample.
  std::vector<SampledToken> sample(const Upload& upload, const Activations& logits);

 private:
  const Stream& stream_;
  uint32_t vocabulary_size_;
  Activations adjusted_;
  Activations scratch_;
  /// The kernel writes to the host itself, so that no step waits for a copy engine.
  Buffer results_;

  std::vector<SampleTask> tasks_;
  Part<SampleTask> uploaded_tasks_;
};

}  // namespace reprise::cuda
