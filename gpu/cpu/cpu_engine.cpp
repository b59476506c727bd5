#include "gpu/cpu/cpu_engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <system_error>

#include "gpu/cpu/cpu_device.hpp"
#include "gpu/cpu/tuning.hpp"
#include "gpu/job_thread.hpp"
#include "gpu/model/layers/forward_pass.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

/// The state that the engine's threads use. Their jobs share ownership, since a `done` may destroy the
/// engine.
struct EngineCore {
  EngineCore(std::shared_ptr<const CpuModel> weights, const EngineInfo& engine, CpuOptions options)
      : model(std::move(weights)), info(engine), device(*model, info, options.threads, options.kv_bits) {}

  StepResult run(const Step& step) {
    const auto start = std::chrono::steady_clock::now();
    const TokenBatch batch(step, info);
    auto tokens = device.sample(batch, forward.run(model->weights, batch));
    return {batch.by_slice(std::move(tokens)), std::chrono::steady_clock::now() - start};
  }

  std::shared_ptr<const CpuModel> model;
  EngineInfo info;
  cpu::CpuDevice device;
  ForwardPass<cpu::CpuDevice> forward{device, model->info.config, info};
  std::vector<Memory> host_memory;
  std::atomic<bool> stopped = false;
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(std::shared_ptr<EngineCore> core) : core_(std::move(core)) {}
  ~CpuEngine() override {
    core_->stopped = true;
    core_->device.abandon();
  }

  const EngineInfo& info() const override { return core_->info; }

  void submit(Step step, std::function<void(StepResult)> done) override {
    steps_.post([core = core_, step = std::move(step), done = std::move(done)] {
      StepResult result = core->run(step);
      if (!core->stopped) done(std::move(result));
    });
  }

  void read_pages(std::vector<PageCopy> copies, std::function<void()> done) override {
    copy_pages(std::move(copies), std::move(done),
               [](std::span<std::byte> page, std::byte* host) { std::ranges::copy(page, host); });
  }

  void write_pages(std::vector<PageCopy> copies, std::function<void()> done) override {
    copy_pages(std::move(copies), std::move(done), [](std::span<std::byte> page, std::byte* host) {
      std::copy_n(host, page.size(), page.data());
    });
  }

  std::span<std::byte> allocate_host(size_t bytes) override {
    return {core_->host_memory.emplace_back(bytes).as<std::byte>(), bytes};
  }

 private:
  void copy_pages(std::vector<PageCopy> copies, std::function<void()> done, auto copy) {
    copies_.post([core = core_, copies = std::move(copies), done = std::move(done), copy] {
      for (const auto& [page, host] : copies) {
        ensure(std::to_underlying(page) < core->info.pages, "a copied page is in the pool");
        copy(core->device.pages().bytes_of(page), host);
      }
      if (!core->stopped) done();
    });
  }

  std::shared_ptr<EngineCore> core_;
  JobThread steps_;
  JobThread copies_;
};

void check_options(const CpuModelInfo& model, const CpuCacheInfo& cache, CpuOptions options) {
  if (options.threads < 1 || options.threads > limits::cpu_threads) {
    throw Error::invalid(
        fmt::format("--threads must be from 1 to {}, not {}", limits::cpu_threads, options.threads));
  }
  if (options.kv_tokens < tuning::block_tokens) {
    throw Error::invalid(
        fmt::format("--kv-tokens must be at least {}, not {}", tuning::block_tokens, options.kv_tokens));
  }
  const size_t memory = machine_memory_bytes();
  const size_t max_tokens =
      cache.tokens_in((memory - std::min(memory, model.weight_bytes)) / cache.page_bytes);
  if (options.kv_tokens > max_tokens) {
    throw Error::invalid(fmt::format(
        "--kv-tokens {} needs {} MiB; beside the weights, this machine's {} MiB hold at most {} tokens",
        options.kv_tokens, cache.pages_for(options.kv_tokens) * cache.page_bytes >> 20, memory >> 20,
        max_tokens));
  }
}

}  // namespace

size_t CpuCacheInfo::pages_for(size_t kv_tokens) const {
  return kv_tokens / tuning::block_tokens * (1 + spec.window_pages) + spec.working_pages(0, 0);
}

size_t CpuCacheInfo::tokens_in(size_t pages) const {
  return (pages - std::min(pages, pages_for(0))) / (1 + spec.window_pages) * tuning::block_tokens;
}

std::unique_ptr<Engine> make_cpu_engine(std::shared_ptr<const CpuModel> model, CpuOptions options) {
  const CpuCacheInfo cache = cache_info_of(*model, options.kv_bits);
  check_options(model->info, cache, options);
  const EngineInfo info{
      .format = cache.format,
      .block_tokens = tuning::block_tokens,
      .pages = static_cast<uint32_t>(cache.pages_for(options.kv_tokens)),
      .page_bytes = cache.page_bytes,
      .vocabulary_size = model->info.config.vocabulary_size,
      .context_tokens = model->info.config.context_tokens,
      .step_tokens = model->info.step_tokens,
      .step_samples = tuning::cpu_step_samples,
      .cache = cache.spec,
      .expert_share = model->info.config.expert_share(),
  };
  try {
    return std::make_unique<CpuEngine>(std::make_shared<EngineCore>(std::move(model), info, options));
  } catch (const std::system_error& failure) {
    throw Error::invalid(fmt::format("cannot start the engine's threads: {}", failure.what()));
  }
}

}  // namespace reprise
