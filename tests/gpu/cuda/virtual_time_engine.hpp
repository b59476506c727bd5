#pragma once

#include "gpu/engine_wait.hpp"
#include "gpu/timed/timed_engine.hpp"

namespace reprise {

/// Puts an engine that has threads on virtual time: each call waits for its work, which then seems to have
/// taken a millisecond.
class VirtualTimeEngine final : public Engine, DeviceTransfers {
 public:
  using Done = std::function<void()>;

  /// It offers at most `transfer_bytes` of the engine's transfer memory.
  VirtualTimeEngine(std::unique_ptr<Engine> engine, Defer defer, size_t transfer_bytes)
      : engine_(std::move(engine)), defer_(std::move(defer)), transfer_bytes_(transfer_bytes) {}

  const EngineInfo& info() const override { return engine_->info(); }
  std::span<std::byte> allocate_host(size_t bytes) override { return engine_->allocate_host(bytes); }
  DeviceTransfers* device_transfers() override { return this; }

  void submit(Step step, std::function<void(StepResult)> done) override {
    const auto result = std::make_shared<StepResult>();
    const auto start = [&](const Done& finish) {
      engine_->submit(std::move(step), [result, finish](StepResult real) {
        *result = {std::move(real.sampled), work_time};
        finish();
      });
    };
    run(start, [result, done] { done(std::move(*result)); });
  }

  void read_pages(std::vector<PageCopy> copies, Done done) override {
    run([&](const Done& finish) { engine_->read_pages(copies, finish); }, done);
  }

  void write_pages(std::vector<PageCopy> copies, Done done) override {
    run([&](const Done& finish) { engine_->write_pages(copies, finish); }, done);
  }

 private:
  static constexpr std::chrono::milliseconds work_time{1};

  Memory memory() const override {
    const auto [owner, addresses] = engine_->device_transfers()->memory();
    return {owner, addresses.first(std::min(addresses.size(), transfer_bytes_))};
  }

  void gather(std::vector<Page> pages, std::span<std::byte> into, std::span<uint64_t> digests,
              Done done) override {
    run([&](const Done& finish) { engine_->device_transfers()->gather(pages, into, digests, finish); }, done);
  }

  void receive(const std::byte* from, std::span<std::byte> into, std::span<uint64_t> digests,
               Done done) override {
    run([&](const Done& finish) { engine_->device_transfers()->receive(from, into, digests, finish); }, done);
  }

  void run(const auto& start, const Done& done) {
    await_done(start);
    defer_(work_time, [is_alive = std::weak_ptr(engine_), done] {
      if (!is_alive.expired()) done();
    });
  }

  std::shared_ptr<Engine> engine_;
  Defer defer_;
  size_t transfer_bytes_;
};

}  // namespace reprise
