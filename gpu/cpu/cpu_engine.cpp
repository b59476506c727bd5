#include "gpu/cpu/cpu_engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "gpu/cpu/cpu_device.hpp"
#include "gpu/model/forward.hpp"

namespace reprise {
namespace {

/// All that the engine's thread uses. The thread shares it, since a `done` may destroy the engine.
class EngineCore {
 public:
  using Job = std::function<void(EngineCore&)>;

  EngineCore(std::shared_ptr<const CpuModel> model, const EngineInfo& info, uint32_t threads)
      : model_(std::move(model)),
        info_(info),
        device_(*model_, info_, threads),
        forward_(device_, model_->info.config, info_) {}

  const EngineInfo& info() const { return info_; }
  bool stopped() const { return stopped_; }

  void post(Job job) {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    wake_.notify_one();
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    device_.abandon();
    wake_.notify_one();
  }

  void serve() {
    while (const Job job = next_job()) job(*this);
  }

  StepResult run(const Step& step) {
    const auto start = std::chrono::steady_clock::now();
    const Batch batch(step, info_);
    auto tokens = device_.sample(batch, forward_.run(model_->weights, batch));
    StepResult result;
    result.sampled.resize(step.slices.size());
    for (size_t index = 0; index < tokens.size(); ++index) {
      result.sampled[batch.samples[index].slice].push_back(std::move(tokens[index]));
    }
    result.elapsed = std::chrono::steady_clock::now() - start;
    return result;
  }

  std::span<std::byte> bytes_of(Page page) const {
    ensure(std::to_underlying(page) < info_.pages, "a copied page is in the pool");
    return device_.pages().bytes_of(page);
  }

 private:
  Job next_job() {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return stopped_ || !jobs_.empty(); });
    if (stopped_) return nullptr;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::shared_ptr<const CpuModel> model_;
  EngineInfo info_;
  cpu::CpuDevice device_;
  ForwardPass<cpu::CpuDevice> forward_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> jobs_;
  std::atomic<bool> stopped_ = false;
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(std::shared_ptr<EngineCore> core)
      : core_(std::move(core)), thread_([core = core_] { core->serve(); }) {}

  ~CpuEngine() override {
    core_->stop();
    if (thread_.get_id() == std::this_thread::get_id()) thread_.detach();
  }

  const EngineInfo& info() const override { return core_->info(); }

  void submit(Step step, std::function<void(StepResult)> done) override {
    core_->post([step = std::move(step), done = std::move(done)](EngineCore& core) {
      StepResult result = core.run(step);
      if (!core.stopped()) done(std::move(result));
    });
  }

  void read_pages(std::vector<Page> pages, std::span<std::byte> into, std::function<void()> done) override {
    ensure(into.size() == pages.size() * info().page_bytes, "the buffer is as large as its pages");
    core_->post([pages = std::move(pages), into, done = std::move(done)](EngineCore& core) {
      std::byte* next = into.data();
      for (const Page page : pages) next = std::ranges::copy(core.bytes_of(page), next).out;
      if (!core.stopped()) done();
    });
  }

  void write_pages(std::vector<Page> pages, std::span<const std::byte> from,
                   std::function<void()> done) override {
    ensure(from.size() == pages.size() * info().page_bytes, "the buffer is as large as its pages");
    core_->post([pages = std::move(pages), from, done = std::move(done)](EngineCore& core) {
      const size_t page_bytes = core.info().page_bytes;
      for (size_t index = 0; index < pages.size(); ++index) {
        std::ranges::copy(from.subspan(index * page_bytes, page_bytes), core.bytes_of(pages[index]).data());
      }
      if (!core.stopped()) done();
    });
  }

 private:
  std::shared_ptr<EngineCore> core_;
  std::jthread thread_;
};

void check_options(const CpuModelInfo& model, CpuOptions options) {
  if (options.threads < 1 || options.threads > limits::cpu_threads) {
    throw Error::invalid(
        fmt::format("--threads must be from 1 to {}, not {}", limits::cpu_threads, options.threads));
  }
  if (options.kv_tokens < limits::block_tokens) {
    throw Error::invalid(
        fmt::format("--kv-tokens must be at least {}, not {}", limits::block_tokens, options.kv_tokens));
  }
  const size_t memory = machine_memory_bytes();
  const size_t most_tokens = (memory - std::min(memory, model.weight_bytes)) / model.kv_bytes_per_token;
  if (options.kv_tokens > most_tokens) {
    throw Error::invalid(fmt::format(
        "--kv-tokens {} needs {} MiB; beside the weights, this machine's {} MiB hold at most {} tokens",
        options.kv_tokens, options.kv_tokens * model.kv_bytes_per_token >> 20, memory >> 20, most_tokens));
  }
}

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(std::shared_ptr<const CpuModel> model, CpuOptions options) {
  check_options(model->info, options);
  const EngineInfo info{
      .format = model->info.format,
      .block_tokens = limits::block_tokens,
      .pages = options.kv_tokens / limits::block_tokens,
      .page_bytes = model->info.kv_bytes_per_token * limits::block_tokens,
      .vocabulary_size = model->info.config.vocabulary_size,
      .context_tokens = model->info.config.context_tokens,
      .step_tokens = limits::cpu_step_tokens,
      .step_samples = limits::cpu_step_samples,
  };
  try {
    return std::make_unique<CpuEngine>(std::make_shared<EngineCore>(std::move(model), info, options.threads));
  } catch (const std::system_error& failure) {
    throw Error::invalid(fmt::format("cannot start the engine's thread: {}", failure.what()));
  }
}

}  // namespace reprise
