#include "gpu/cuda/cuda_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/cuda/bf16.hpp"
#include "gpu/cuda/blas.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/cuda/supported_models.hpp"
#include "gpu/cuda/tuning.hpp"
#include "gpu/model/loaders/weight_loader.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace cuda {
namespace {

/// Raise this with any change to what a page's bytes mean, or to how precise they are.
constexpr int numerics_version = 1;
constexpr uint32_t min_architecture = 80;

Rows<Bf16> shape_of(const StackedTensors& stack) {
  const uint32_t inputs = stack.weights.front().columns;
  Rows<Bf16> shape{.columns = inputs, .stride = round_up(inputs, pack_elements)};
  for (const Tensor& tensor : stack.weights) shape.count += tensor.rows;
  return shape;
}

size_t bytes_of(Rows<Bf16> rows) {
  return size_t{rows.count} * rows.stride * sizeof(Bf16);
}

/// A dry run of a `WeightLoader`: it finds any missing or misshapen tensor before the first is read.
struct Measurer {
  size_t bytes = 0;

  size_t operator()(const StackedTensors& stack) { return bytes += bytes_of(shape_of(stack)); }
  size_t operator()(const Tensor& tensor) { return bytes += tensor.columns * sizeof(float); }
};

/// Copies tensors to the GPU through a pinned staging buffer: matrices as bf16, vectors as f32.
class Uploader {
 public:
  explicit Uploader(TensorSource& source) : reader_(source.new_reader()) {}

  Matrix operator()(const StackedTensors& stack) {
    Rows<Bf16> weights = shape_of(stack);
    Buffer memory = fill<Bf16>(bytes_of(weights), [&](const auto& append) {
      std::vector<Bf16> row(weights.stride);
      for (const Tensor& tensor : stack.weights) {
        reader_.read_rows(tensor, [&](std::span<const float> values) {
          std::ranges::transform(values, row.begin(), to_bf16);
          append(row);
        });
      }
    });
    weights.data = memory.as<Bf16>();
    return {std::move(memory), weights, floats(read(stack.biases))};
  }

  Buffer operator()(const Tensor& tensor) { return floats(read({tensor})); }

  Buffer floats(std::vector<float> values) {
    values.resize(round_up(values.size(), pack_elements));
    return fill<float>(values.size() * sizeof(float), [&](const auto& append) { append(values); });
  }

 private:
  std::vector<float> read(const std::vector<Tensor>& vectors) {
    std::vector<float> values;
    for (const Tensor& tensor : vectors) {
      reader_.read_rows(
          tensor, [&](std::span<const float> row) { values.insert(values.end(), row.begin(), row.end()); });
    }
    return values;
  }

  /// Device memory that holds what `write` appends, a row at a time.
  template <class Element>
  Buffer fill(size_t bytes, const auto& write) {
    Buffer memory(Place::device, bytes);
    size_t sent = 0;
    size_t staged = 0;
    const auto flush = [&] {
      stream_.copy(memory.as() + sent, staging_.as(), staged);
      stream_.finish();
      sent += std::exchange(staged, 0);
    };
    write([&](std::span<const Element> row) {
      if (staged + row.size_bytes() > staging_.bytes()) flush();
      std::ranges::copy(std::as_bytes(row), staging_.as() + staged);
      staged += row.size_bytes();
    });
    flush();
    return memory;
  }

  static_assert(tuning::cuda_staging_bytes >=
                    size_t{3} * limits::model_heads * cuda_max_head_size * sizeof(float),
                "the longest row, a bias of queries, keys and values, must fit");

  TensorReader& reader_;
  Stream stream_;
  Buffer staging_{Place::pinned_host, tuning::cuda_staging_bytes};
};

}  // namespace
}  // namespace cuda

void DetectedGpus::require(uint32_t gpu) const {
  if (std::ranges::find(usable, gpu) != usable.end()) return;
  const std::string others =
      fmt::format("this machine's usable GPUs are cuda:{}", fmt::join(usable, ", cuda:"));
  const std::string why = usable.empty()            ? unusable_reason
                          : unusable_reason.empty() ? others
                                                    : unusable_reason + "; " + others;
  throw Error::invalid(fmt::format("cannot use cuda:{}: {}", gpu, why));
}

DetectedGpus detect_gpus() {
  try {
    DetectedGpus gpus{.has_gpu = true};
    const uint32_t count = cuda::count_gpus();
    for (uint32_t gpu = 0; gpu < count; ++gpu) {
      const cuda::GpuProperties properties = cuda::properties_of(gpu);
      if (properties.architecture >= cuda::min_architecture) {
        gpus.usable.push_back(gpu);
      } else {
        gpus.unusable_reason = fmt::format("cuda:{} ({}) is sm_{}, and the kernels need sm_{} or later", gpu,
                                           properties.name, properties.architecture, cuda::min_architecture);
      }
    }
    if (!gpus.usable.empty()) cuda::Blas::load();
    return gpus;
  } catch (const Error& error) {
    return {.unusable_reason = error.what(), .has_gpu = cuda::is_gpu_present()};
  }
}

std::shared_ptr<const CudaModel> load_cuda_model(const ModelConfig& config, TensorSource& source,
                                                 uint32_t gpu) {
  ensure(config.extensions().empty(), "a model for a GPU has been through fit_to_cuda");
  detect_gpus().require(gpu);
  cuda::use_gpu(gpu);
  cuda::Measurer measurer;
  WeightLoader(config, source, measurer).load();
  if (const size_t free = cuda::free_bytes(); measurer.bytes > free) {
    throw Error::invalid(fmt::format("the weights in {} need {} MiB, but cuda:{} has {} MiB free",
                                     source.origin(), measurer.bytes >> 20, gpu, free >> 20));
  }

  cuda::Uploader uploader(source);
  auto weights = WeightLoader(config, source, uploader).load();
  const cuda::Heads heads = cuda::heads_of(config);
  const size_t page_bytes = config.layers.size() * heads.kv * heads.head_elements() * sizeof(cuda::Bf16);
  const auto format =
      format_id(fmt::format("cuda bf16 version={} block={} head={} weights={} {}", cuda::numerics_version,
                            tuning::block_tokens, heads.padded_size(), source.digest(), config.describe()));
  CudaModelInfo info{
      config, gpu, cuda::properties_of(gpu).name, measurer.bytes, page_bytes / tuning::block_tokens, format};
  return std::make_shared<CudaModel>(std::move(info), std::move(weights),
                                     uploader.floats(config.ropes.front().frequencies));
}

const CudaModelInfo& info_of(const CudaModel& model) {
  return model.info;
}

EngineInfo CudaModel::engine_info(const CudaOptions& options) const {
  return {.format = info.format,
          .block_tokens = tuning::block_tokens,
          .pages = options.kv_tokens / tuning::block_tokens,
          .page_bytes = info.kv_bytes_per_token * tuning::block_tokens,
          .vocabulary_size = info.config.vocabulary_size,
          .context_tokens = info.config.context_tokens,
          .step_tokens = options.step_tokens,
          .step_samples = options.step_samples};
}

}  // namespace reprise
