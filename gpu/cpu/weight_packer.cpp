#include "gpu/cpu/weight_packer.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "gpu/cpu/thread_pool.hpp"
#include "gpu/cpu/tuning.hpp"
#include "gpu/model/loaders/weight_loader.hpp"

namespace reprise::cpu {
namespace {

using Floats = std::vector<float>;
using Packed = std::variant<std::exception_ptr, PackedMatrix, Floats>;

/// Gives a `WeightLoader` the items that it asks for, which have been packed in that order.
struct Dealer {
  std::vector<Packed>::iterator next;

  PackedMatrix operator()(const StackedTensors& /*stack*/) { return take<PackedMatrix>(); }
  Floats operator()(const Tensor& /*tensor*/) { return take<Floats>(); }

  template <class Result>
  Result take() {
    if (const auto* failure = std::get_if<std::exception_ptr>(&*next)) std::rethrow_exception(*failure);
    return std::get<Result>(std::move(*next++));
  }
};

}  // namespace

WeightPacker::WeightPacker(const ModelConfig& config, TensorSource& source)
    : config_(config), source_(source) {
  auto list = [&]<class Tensors>(const Tensors& tensors) {
    items_.push_back({tensors, &source.new_reader(), matrix_bytes_});
    if constexpr (std::is_same_v<Tensors, StackedTensors>) {
      return matrix_bytes_ += PackedMatrix::bytes_for(tensors);
    } else {
      return vector_bytes_ += sizeof(float) * tensors.rows * tensors.columns;
    }
  };
  WeightLoader(config, source, list).load();
}

CpuModel::PackedWeights WeightPacker::pack(const Kernels& kernels, std::byte* storage) const {
  std::vector<Packed> packed(items_.size());
  std::atomic<size_t> next = 0;
  ThreadPool threads(std::clamp(std::thread::hardware_concurrency(), 1U, tuning::cpu_load_threads));
  // The items are taken in order, so that a disk is read forwards, and all before a failed one are finished.
  threads.run(threads.threads(), [&](size_t /*thread*/) {
    for (size_t index = next++; index < items_.size(); index = next++) {
      const auto& [tensors, reader, offset] = items_[index];
      try {
        if (const auto* stack = std::get_if<StackedTensors>(&tensors)) {
          packed[index] = PackedMatrix(*stack, *reader, kernels, storage + offset);
        } else {
          packed[index] = reader->read(std::get<Tensor>(tensors));
        }
      } catch (...) {
        packed[index] = std::current_exception();
        next = items_.size();
      }
    }
  });
  Dealer dealer{packed.begin()};
  return WeightLoader(config_, source_, dealer).load();
}

}  // namespace reprise::cpu
