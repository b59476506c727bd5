#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "gpu/engine_wait.hpp"
#include "schema/limits.hpp"
#include "tools/bench/micro/gpu/step_load.hpp"
#include "tools/bench/micro/timing.hpp"

namespace reprise::bench {

/// Times an engine through its interface, and checks what it computes meanwhile.
class EngineBench {
 public:
  /// Computes the first sequence, in chunks that no load has, and keeps its log-probabilities where each load
  /// ends. The arguments must outlive this.
  EngineBench(Engine& engine, const LoadLayout& layout, std::span<const StepLoad> loads)
      : engine_(engine), layout_(layout) {
    constexpr uint32_t max_copied_tokens = 4096;
    const EngineInfo& info = engine.info();
    for (const StepLoad& load : loads) expected_[load.end()].resize(info.vocabulary_size);
    uint32_t position = 0;
    for (auto& [end, logprobs] : expected_) {
      const StepLoad stretch{.sequences = 1, .position = position, .tokens = end - position};
      const StepResult result =
          run(layout.steps_of(stretch, info.step_tokens * 3 / 4 - 1, {.top_logprobs = info.vocabulary_size}));
      for (const auto& [token, logprob] : result.sampled[0][0].top) logprobs.at(token) = logprob;
      position = end;
    }
    copied_pages_ = layout.pages_of({.tokens = std::min(position, max_copied_tokens)}, 0);
    host_ = engine.allocate_host(copied_pages_.size() * info.page_bytes);
  }

  struct Measured {
    double seconds = 0;
    /// The RMS difference of the top logprobs from the expected ones, for the worst sequence.
    double error = 0;
  };

  /// The other sequences first get their KV from the first, by way of the host, so the error covers that too.
  Measured measure(const StepLoad& load) {
    const size_t pages = layout_.pages_of(load, 0).size();
    for (size_t first = 0; first < pages && load.sequences > 1; first += copied_pages_.size()) {
      for (uint32_t sequence = 0; sequence < load.sequences; ++sequence) {
        const std::vector<Page> own = layout_.pages_of(load, sequence);
        copy(sequence == 0 ? &Engine::read_pages : &Engine::write_pages,
             std::span(own).subspan(first, std::min(copied_pages_.size(), pages - first)));
      }
    }

    const uint32_t chunk_tokens = engine_.info().step_tokens / load.sequences;
    const std::vector<Step> steps = layout_.steps_of(load, chunk_tokens, {.temperature = 0});
    Measured measured{.seconds = median_seconds([&] { run(steps); })};

    const StepResult checked =
        run(layout_.steps_of(load, chunk_tokens, {.top_logprobs = limits::top_logprobs}));
    for (const auto& samples : checked.sampled) {
      double squares = 0;
      for (const auto& [token, logprob] : samples[0].top)
        squares += std::pow(logprob - expected_.at(load.end())[token], 2);
      const double error = std::sqrt(squares / static_cast<double>(samples[0].top.size()));
      measured.error =
          std::max(measured.error, std::isfinite(error) ? error : std::numeric_limits<float>::max());
    }
    return measured;
  }

  /// Bytes a second, for scattered pages.
  double offload_rate() { return copy_rate(&Engine::read_pages); }
  double restore_rate() {
    copy(&Engine::read_pages, copied_pages_);  // So that the pages get back what they held.
    return copy_rate(&Engine::write_pages);
  }

 private:
  StepResult run(const std::vector<Step>& steps) {
    StepResult last;
    for (const Step& step : steps) last = run_step(engine_, step);
    return last;
  }

  void copy(PageCopyCall direction, std::span<const Page> pages) {
    const auto host = host_.first(pages.size() * engine_.info().page_bytes);
    copy_pages(engine_, direction, end_to_end({pages.begin(), pages.end()}, host));
  }

  double copy_rate(PageCopyCall direction) {
    return static_cast<double>(host_.size()) / median_seconds([&] { copy(direction, copied_pages_); });
  }

  Engine& engine_;
  const LoadLayout& layout_;
  /// The first sequence's leading pages, and host memory to hold them.
  std::vector<Page> copied_pages_;
  std::span<std::byte> host_;
  /// The expected logprobs, by the end position of a load and then by token.
  std::map<uint32_t, std::vector<float>> expected_;
};

}  // namespace reprise::bench
