#include "gpu/cuda/cuda_engine.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <system_error>

#include "gpu/cuda/page_copier.hpp"
#include "gpu/cuda/step_runner.hpp"
#include "gpu/cuda/transfer_memory.hpp"
#include "gpu/cuda/tuning.hpp"
#include "gpu/job_thread.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace cuda {
namespace {

/// The state that the engine's threads use. Their jobs share ownership, since a `done` may destroy the
/// engine.
struct EngineCore {
  EngineCore(std::shared_ptr<const CudaModel> weights, const EngineInfo& engine)
      : model(std::move(weights)), info(engine) {}

  /// Runs a job on this engine's GPU. False if the engine has been destroyed meanwhile.
  bool run_on_gpu(const auto& job) {
    try {
      use_gpu(model->info.gpu);
      job();
    } catch (const Error& failure) {
      log::error("cuda:{} has failed, and the process must be restarted: {}", model->info.gpu,
                 failure.what());
      std::_Exit(EXIT_FAILURE);
    }
    return !stopped;
  }

  std::shared_ptr<const CudaModel> model;
  EngineInfo info;
  Buffer pool = Buffer(Place::device, size_t{info.pages} * info.page_bytes);
  StepRunner steps{*model, info, pool};
  PageCopier reader{PageCopier::Direction::to_host, info, pool};
  PageCopier writer{PageCopier::Direction::to_device, info, pool};
  DeviceTransfers::Memory transfers = model->transfer_buffers->take(transfer_bytes(pool.bytes()));
  PageDigester outgoing{transfers.addresses, info.page_bytes};
  PageDigester incoming{transfers.addresses, info.page_bytes};
  std::vector<Buffer> host_memory;
  std::atomic<bool> stopped = false;
};

class CudaEngine final : public Engine, DeviceTransfers {
 public:
  explicit CudaEngine(std::shared_ptr<EngineCore> core) : core_(std::move(core)) {}
  ~CudaEngine() override {
    // This thread may be the one to free the memory, and must not start CUDA on another GPU to do so.
    core_->run_on_gpu([&] { core_->stopped = true; });
  }

  const EngineInfo& info() const override { return core_->info; }

  void submit(Step step, std::function<void(StepResult)> done) override {
    steps_.post([core = core_, step = std::move(step), done = std::move(done)] {
      StepResult result;
      if (core->run_on_gpu([&] { result = core->steps.run(step); })) done(std::move(result));
    });
  }

  void read_pages(std::vector<PageCopy> copies, std::function<void()> done) override {
    reads_.post([core = core_, copies = std::move(copies), done = std::move(done)] {
      if (core->run_on_gpu([&] { core->reader.copy(copies); })) done();
    });
  }

  void write_pages(std::vector<PageCopy> copies, std::function<void()> done) override {
    writes_.post([core = core_, copies = std::move(copies), done = std::move(done)] {
      if (core->run_on_gpu([&] { core->writer.copy(copies); })) done();
    });
  }

  std::span<std::byte> allocate_host(size_t bytes) override {
    use_gpu(core_->model->info.gpu);
    return {core_->host_memory.emplace_back(Place::pinned_host, bytes).as(), bytes};
  }

  DeviceTransfers* device_transfers() override { return this; }

 private:
  Memory memory() const override { return core_->transfers; }

  void gather(std::vector<Page> pages, std::span<std::byte> into, std::span<uint64_t> digests,
              std::function<void()> done) override {
    reads_.post([core = core_, copies = end_to_end(pages, into), into, digests, done = std::move(done)] {
      const auto job = [&] {
        core->reader.copy(copies);
        core->outgoing.receive(into.data(), into, digests);
      };
      if (core->run_on_gpu(job)) done();
    });
  }

  void receive(const std::byte* from, std::span<std::byte> into, std::span<uint64_t> digests,
               std::function<void()> done) override {
    writes_.post([core = core_, from, into, digests, done = std::move(done)] {
      if (core->run_on_gpu([&] { core->incoming.receive(from, into, digests); })) done();
    });
  }

  std::shared_ptr<EngineCore> core_;
  JobThread steps_;
  // Two threads, since PCIe is full duplex and a request's restore must not wait behind offloads.
  JobThread reads_;
  JobThread writes_;
};

}  // namespace
}  // namespace cuda

uint32_t affordable_kv_tokens(const std::shared_ptr<const CudaModel>& model, uint32_t engines) {
  const CudaModelInfo& info = model->info;
  cuda::use_gpu(info.gpu);
  const size_t page_bytes = info.kv_bytes_per_token * tuning::block_tokens;
  // The engine below then finds its transfer memory idle, so that is not counted as working memory.
  model->transfer_buffers->take(cuda::transfer_bytes(page_bytes));
  const size_t free = cuda::free_bytes();
  // What an engine needs beside its pool is measured, since part of it is cuBLAS's and the driver's.
  const auto smallest_engine = make_cuda_engine(model, {.kv_tokens = tuning::block_tokens});
  const size_t working_bytes = free - std::min(free, cuda::free_bytes() + page_bytes);
  const size_t share = (free - std::min(free, tuning::cuda_spare_bytes)) / engines;
  const size_t room = share - std::min(share, working_bytes);
  const size_t pages = (room - cuda::transfer_bytes(room / 2)) / page_bytes;
  if (pages == 0) {
    throw Error::invalid(
        fmt::format("no memory is left for KV: beside the weights {} MiB are free, {} MiB stay spare, and "
                    "each of {} workers needs {} MiB for its steps",
                    free >> 20, tuning::cuda_spare_bytes >> 20, engines, working_bytes >> 20));
  }
  return static_cast<uint32_t>(std::min<size_t>(pages * tuning::block_tokens, limits::kv_tokens));
}

std::unique_ptr<Engine> make_cuda_engine(std::shared_ptr<const CudaModel> model, CudaOptions options) {
  ensure(options.step_samples > 0 && options.step_samples <= options.step_tokens,
         "a step can hold its samples");
  if (options.kv_tokens < tuning::block_tokens) {
    throw Error::invalid(
        fmt::format("--kv-tokens must be at least {}, not {}", tuning::block_tokens, options.kv_tokens));
  }
  cuda::use_gpu(model->info.gpu);
  const EngineInfo info = model->engine_info(options);
  const size_t pool_bytes = info.pages * info.page_bytes;
  const size_t needed =
      pool_bytes + model->transfer_buffers->bytes_to_allocate(cuda::transfer_bytes(pool_bytes));
  if (const size_t free = cuda::free_bytes(); needed > free) {
    throw Error::invalid(fmt::format("--kv-tokens {} needs {} MiB, but cuda:{} has {} MiB free",
                                     options.kv_tokens, needed >> 20, model->info.gpu, free >> 20));
  }
  try {
    auto core = std::make_shared<cuda::EngineCore>(std::move(model), info);
    if (options.warm_sequences > 0) core->steps.warm_up(options.warm_sequences);
    return std::make_unique<cuda::CudaEngine>(std::move(core));
  } catch (const std::system_error& failure) {
    throw Error::invalid(fmt::format("cannot start the engine's threads: {}", failure.what()));
  }
}

}  // namespace reprise
