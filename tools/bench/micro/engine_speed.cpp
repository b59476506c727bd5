// Times the CPU engine on one prefill, and then on decoding at that depth. It prints a line of JSON, for
// engine_limits.py and rivals/engine_speed.py.

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <string>

#include "gpu/engine_factory.hpp"
#include "gpu/engine_wait.hpp"
#include "schema/error.hpp"
#include "tools/bench/micro/timing.hpp"

namespace reprise {
namespace {

constexpr uint32_t max_sequences = 8;

class SpeedTest {
 public:
  SpeedTest(const std::string& folder, uint32_t threads, uint32_t depth, uint32_t steps)
      : depth_(depth),
        steps_(steps),
        sequence_pages_((depth + steps) / 16 + 1),
        config_(ModelConfig::load(folder)),
        factory_({Device::Kind::cpu}, folder),
        engine_(
            factory_.make_engine({.kv_tokens = max_sequences * sequence_pages_ * 16, .threads = threads})) {
    if (depth + steps > engine_->info().context_tokens)
      throw Error::context_overflow(depth + steps, engine_->info().context_tokens);
  }

  /// Tokens a second for a prompt of `depth`, until its first token is sampled.
  double prefill(uint32_t depth) {
    const uint32_t chunk = engine_->info().step_tokens;
    return per_second(depth, [&] {
      for (uint32_t position = 0; position < depth; position += chunk) {
        const uint32_t tokens = std::min(chunk, depth - position);
        run_step(*engine_, {{slice(0, position, tokens, position + tokens == depth)}});
      }
    });
  }

  /// Gives each other sequence its own copy of the first one's KV, so that none is read from a shared cache.
  void copy_prompt() {
    std::vector<std::byte> bytes(sequence_pages_ * engine_->info().page_bytes);
    copy_pages(*engine_, &Engine::read_pages, end_to_end(pages_of(0), bytes));
    for (uint32_t sequence = 1; sequence < max_sequences; ++sequence) {
      copy_pages(*engine_, &Engine::write_pages, end_to_end(pages_of(sequence), bytes));
    }
    run_step(*engine_, {});
  }

  /// Tokens a second, over all the sequences. Forks have the first one's pages for the prompt.
  double decode(uint32_t sequences, bool are_forks = false) {
    return per_second(sequences * steps_, [&] {
      for (uint32_t position = depth_; position < depth_ + steps_; ++position) {
        Step step;
        for (uint32_t sequence = 0; sequence < sequences; ++sequence) {
          Slice& added = step.slices.emplace_back(slice(sequence, position, 1, true));
          if (are_forks) std::copy_n(pages_of(0).begin(), depth_ / 16, added.pages.begin());
        }
        run_step(*engine_, std::move(step));
      }
    });
  }

  /// The multiplications and additions that a token of the prompt needs, on average. Of the last layer, that
  /// is only its keys and values.
  double prefill_operations() const {
    const double hidden = config_.hidden_size;
    const double products = hidden * (config_.qkv_size() + config_.query_size() + 3.0 * config_.mlp_size);
    const double attention = 2.0 * config_.query_size() * depth_ / 2;
    return 2 * ((config_.layers - 1) * (products + attention) + hidden * 2 * config_.kv_size());
  }

  /// The bytes that decoding one token reads, for a model with tied embeddings.
  size_t decode_bytes() const { return factory_.weight_bytes() + factory_.kv_bytes_per_token() * depth_; }

 private:
  static double per_second(uint32_t tokens, const auto& work) { return tokens / seconds_of(work); }

  std::vector<Page> pages_of(uint32_t sequence) const {
    std::vector<Page> pages(sequence_pages_);
    for (uint32_t block = 0; block < sequence_pages_; ++block)
      pages[block] = Page{sequence * sequence_pages_ + block};
    return pages;
  }

  Slice slice(uint32_t sequence, uint32_t position, uint32_t count, bool sampled) {
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random_() % engine_->info().vocabulary_size);
    return {position, tokens, pages_of(sequence), sampled ? 1U : 0U, greedy_};
  }

  uint32_t depth_;
  uint32_t steps_;
  uint32_t sequence_pages_;
  ModelConfig config_;
  EngineFactory factory_;
  std::unique_ptr<Engine> engine_;
  std::shared_ptr<const Sampling> greedy_ = std::make_shared<Sampling>(Sampling{.temperature = 0});
  std::minstd_rand random_{depth_};
};

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) try {
  if (argc != 5) throw reprise::Error::invalid("usage: engine_speed MODEL_FOLDER THREADS DEPTH STEPS");
  const auto number = [&](int index) { return static_cast<uint32_t>(std::stoul(argv[index])); };
  reprise::SpeedTest test(argv[1], number(2), number(3), number(4));
  // A warm-up, which also faults the KV pool's pages in, as in a running server.
  test.prefill(std::min(number(3), 64U));
  test.copy_prompt();
  const double prefill = test.prefill(number(3));
  test.copy_prompt();
  const double alone = test.decode(1);
  const double batched = test.decode(reprise::max_sequences);
  const double forked = test.decode(reprise::max_sequences, true);
  fmt::println(R"({{"prefill": {:.1f}, "decode_1": {:.1f}, "decode_8": {:.1f}, "decode_8_forks": {:.1f}, )"
               R"("prefill_operations": {:.0f}, "decode_bytes": {}}})",
               prefill, alone, batched, forked, test.prefill_operations(), test.decode_bytes());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
