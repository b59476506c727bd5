#include "gpu/timed/timed_engine.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <utility>

#include "schema/error.hpp"
#include "schema/ids.hpp"

namespace reprise {
namespace {

/// The stand-in for a model and its pool.
class HashModel {
 public:
  explicit HashModel(TimedOptions options) : options_(std::move(options)), cells_(options_.kv_tokens) {}

  const TimedOptions& options() const { return options_; }

  std::span<uint64_t> page(Page handle) {
    return std::span(cells_).subspan(size_t{std::to_underlying(handle)} * options_.block_tokens,
                                     options_.block_tokens);
  }

  std::vector<SampledToken> run(const Slice& slice) {
    std::vector<SampledToken> sampled;
    for (uint32_t index = 0; index < slice.tokens.size(); ++index) {
      const uint32_t position = slice.position + index;
      cell(slice, position) = stable_hash(slice.tokens[index], position == 0 ? 0 : cell(slice, position - 1));
      if (slice.tokens.size() - index <= slice.samples)
        sampled.push_back(sample(slice, position, sampled.size()));
    }
    return sampled;
  }

 private:
  uint64_t& cell(const Slice& slice, uint32_t position) {
    return page(slice.pages.at(position / options_.block_tokens))[position % options_.block_tokens];
  }

  SampledToken sample(const Slice& slice, uint32_t position, size_t number) {
    uint64_t draw =
        stable_hash(cell(slice, position), slice.sampling->temperature > 0 ? slice.sampling->seed : 0);
    for (uint32_t last = options_.block_tokens - 1; last < position; last += options_.block_tokens) {
      draw = stable_hash(cell(slice, last), draw);
    }
    const uint32_t size = options_.vocabulary_size;
    Token token = options_.script ? options_.script(position + 1) : static_cast<Token>(draw % size);
    for (uint32_t tried = 0; tried < size && !allowed(slice, number, token); ++tried)
      token = (token + 1) % size;

    SampledToken sampled{token};
    if (const auto top = slice.sampling->top_logprobs) {
      sampled.logprob = -std::log(static_cast<float>(size));
      for (uint32_t rank = 0; rank < *top; ++rank)
        sampled.top.push_back({(token + rank) % size, sampled.logprob});
    }
    return sampled;
  }

  bool allowed(const Slice& slice, size_t number, Token token) const {
    const size_t mask_words = (options_.vocabulary_size + 63) / 64;
    return slice.token_masks.empty() ||
           (slice.token_masks.at(number * mask_words + token / 64) >> token % 64 & 1) != 0;
  }

  TimedOptions options_;
  std::vector<uint64_t> cells_;
};

/// Runs each piece of work when its time is up, one after another, until it is destroyed.
class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  explicit Timeline(Defer defer) : defer_(std::move(defer)) {}

  void append(Seconds cost, std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    queue_.emplace_back(std::chrono::duration_cast<Duration>(cost), std::move(work));
    if (queue_.size() == 1) begin_next();
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    queue_.clear();
  }

 private:
  void begin_next() {
    defer_(queue_.front().first, [self = shared_from_this()] {
      const std::scoped_lock lock(self->mutex_);
      if (self->queue_.empty()) return;
      self->queue_.front().second();
      self->queue_.pop_front();
      if (!self->queue_.empty()) self->begin_next();
    });
  }

  Defer defer_;
  /// Recursive, because a completion may submit more.
  std::recursive_mutex mutex_;
  std::deque<std::pair<Duration, std::function<void()>>> queue_;
};

class TimedEngine : public Engine {
 public:
  TimedEngine(const TimedOptions& options, Defer defer)
      : info_{.format = format_id("timed " + options.weights),
              .block_tokens = options.block_tokens,
              .pages = options.kv_tokens / options.block_tokens,
              .page_bytes = options.block_tokens * sizeof(uint64_t),
              .vocabulary_size = options.vocabulary_size,
              .context_tokens = options.context_tokens,
              .step_tokens = options.step_tokens,
              .step_samples = options.step_samples},
        model_(options),
        steps_(std::make_shared<Timeline>(defer)),
        copies_(std::make_shared<Timeline>(std::move(defer))) {}

  ~TimedEngine() override {
    steps_->abandon();
    copies_->abandon();
  }

  const EngineInfo& info() const override { return info_; }

  void submit(Step step, std::function<void(StepResult)> done) override {
    const Seconds cost = cost_of(step);
    steps_->append(cost, [this, cost, step = std::move(step), done = std::move(done)] {
      StepResult result{.elapsed = std::chrono::duration_cast<Duration>(cost)};
      for (const Slice& slice : step.slices) result.sampled.push_back(model_.run(slice));
      done(std::move(result));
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

  std::span<std::byte> allocate_host(size_t bytes) override { return host_memory_.emplace_back(bytes); }

 private:
  Seconds cost_of(const Step& step) const {
    const TimedOptions& options = model_.options();
    Seconds cost = options.step_cost;
    size_t step_tokens = 0;
    size_t step_samples = 0;
    for (const Slice& slice : step.slices) {
      const auto tokens = static_cast<double>(slice.tokens.size());
      cost += tokens * (options.token_cost + (slice.position + tokens / 2) * options.attention_cost);
      step_tokens += slice.tokens.size();
      step_samples += slice.samples;
    }
    ensure(step_tokens <= info_.step_tokens && step_samples <= info_.step_samples, "a step is within bounds");
    return cost;
  }

  void copy_pages(std::vector<PageCopy> copies, std::function<void()> done, auto copy) {
    const Seconds cost = model_.options().page_copy_cost * copies.size();
    copies_->append(cost, [this, copy, copies = std::move(copies), done = std::move(done)] {
      for (const auto& [page, host] : copies) copy(std::as_writable_bytes(model_.page(page)), host);
      done();
    });
  }

  EngineInfo info_;
  HashModel model_;
  std::vector<std::vector<std::byte>> host_memory_;
  std::shared_ptr<Timeline> steps_;
  std::shared_ptr<Timeline> copies_;
};

}  // namespace

std::unique_ptr<Engine> make_timed_engine(const TimedOptions& options, Defer defer) {
  return std::make_unique<TimedEngine>(options, std::move(defer));
}

}  // namespace reprise
