// Times the CPU engine, and prints a line of JSON for engine_limits.py and rivals/engine_speed.py.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <string>

#include "gpu/engine_factory.hpp"
#include "gpu/engine_wait.hpp"
#include "schema/error.hpp"
#include "schema/tuning.hpp"
#include "schema/util/json_writer.hpp"
#include "tools/bench/micro/timing.hpp"

namespace reprise {
namespace {

constexpr std::string_view usage = R"(usage: engine_speed MODEL THREADS [OPTION...] METRIC...
  prefill:N     a prompt of N tokens
  chunk:N       the middle 512 tokens of that prompt, which cost what its average token does
  decode:N      one sequence's last steps up to N tokens
  batch:N       the same for 8 sequences
  forks:N       the same for 8 forks of one prompt
  load          only the time and memory up to the first token, which are always given
  --kv-bits N   16 or 8
  --steps N     of decoding; 16 by default
  --prefilled   fill the cache by a real prefill, not by copies of one block)";

constexpr uint32_t block_tokens = tuning::block_tokens;
constexpr uint32_t batch_sequences = 8;
constexpr uint32_t chunk_tokens = 512;

struct SpeedOptions {
  EngineOptions engine;
  uint32_t steps = 16;
  bool prefilled = false;
  std::vector<std::string_view> metrics;
};

/// The multiplications by weights that a token needs in one layer.
double layer_products(const ModelConfig& config, const LayerSpec& layer) {
  const AttentionSpec* attention = layer.attention();
  double outputs = attention != nullptr
                       ? attention->projected_size() + attention->query_size()
                       : layer.delta_net()->projected_size() + layer.delta_net()->value_size();
  if (layer.mlp) outputs += 3.0 * layer.mlp->size;
  if (const auto& experts = layer.experts)
    outputs +=
        3.0 * (experts->active * experts->mlp.size + experts->shared_size.value_or(0)) + experts->count;
  return outputs * config.hidden_size;
}

/// The multiplications and additions of the matrix products and attention that a token of a prompt needs, on
/// average. Of a last layer of attention, that is only its keys and values.
double prefill_operations(const ModelConfig& config, uint32_t tokens) {
  double products = 0;
  for (const LayerSpec& layer : config.layers) {
    const AttentionSpec* attention = layer.attention();
    if (attention != nullptr && &layer == &config.layers.back()) {
      products += 2.0 * config.hidden_size * attention->kv_size();
      continue;
    }
    products += layer_products(config, layer);
    if (attention != nullptr)
      products += 2.0 * attention->query_size() * std::min(tokens / 2, attention->window.value_or(tokens));
  }
  return 2 * products;
}

/// An engine of its own, with room for some sequences of one length.
class SpeedTest {
 public:
  SpeedTest(const EngineFactory& factory, SpeedOptions options, uint32_t sequences, uint32_t tokens)
      : options_(std::move(options)), sequences_(sequences), tokens_(tokens), random_(tokens) {
    options_.engine.kv_tokens = block_tokens;
    const EngineInfo info = factory.make_engine(options_.engine)->info();
    if (tokens > info.context_tokens) throw Error::context_overflow(tokens, info.context_tokens);
    full_pages_ = tokens / block_tokens + 1;
    ring_blocks_ = info.cache.window_blocks + step_blocks(info.step_tokens, block_tokens);
    sequence_pages_ = full_pages_ + ring_blocks_ * info.cache.window_pages + info.cache.state_pages;
    options_.engine.kv_tokens = sequences * sequence_pages_ * block_tokens;
    engine_ = factory.make_engine(options_.engine);
  }

  /// Runs the first sequence from `begin` to `end`, and samples a token if that is its end.
  void run_prompt(uint32_t begin, uint32_t end) {
    const uint32_t chunk = engine_->info().step_tokens;
    for (uint32_t position = begin; position < end; position += chunk) {
      const uint32_t count = std::min(chunk, end - position);
      run_step(*engine_, {{slice(0, position, count, position + count == tokens_)}});
    }
  }

  /// Tokens a second for the middle `count` tokens of the prompt.
  double prefill(uint32_t count) {
    const uint32_t begin = (tokens_ - count) / 2;
    fill_cache(begin);
    return count / seconds_of([&] { run_prompt(begin, begin + count); });
  }

  /// Tokens a second, over all the sequences. Forks have the first one's pages for the prompt.
  double decode(bool are_forks) {
    if (tokens_ <= options_.steps + 1) throw Error::invalid("the sequences are too short for so many steps");
    const uint32_t prompt = tokens_ - options_.steps - 1;
    const auto step_at = [&](uint32_t position) {
      Step step;
      for (uint32_t sequence = 0; sequence < sequences_; ++sequence) {
        Slice& added = step.slices.emplace_back(slice(sequence, position, 1, true));
        if (are_forks) std::copy_n(pages_of(0).begin(), prompt / block_tokens, added.pages.begin());
      }
      run_step(*engine_, std::move(step));
    };
    fill_cache(prompt);
    step_at(prompt);
    const double seconds = seconds_of([&] {
      for (uint32_t position = prompt + 1; position < tokens_; ++position) step_at(position);
    });
    return sequences_ * options_.steps / seconds;
  }

  /// What one sequence's step of decoding reads from the cache, on average.
  size_t cache_bytes() const {
    const uint32_t blocks = (tokens_ - options_.steps / 2) / block_tokens;
    return engine_->info().page_bytes * (blocks + engine_->info().cache.checkpoint_pages(blocks));
  }

 private:
  /// Gives every sequence so many tokens in pages of its own. It writes to all the pages, so that they are in
  /// memory as in a running server.
  void fill_cache(uint32_t tokens) {
    const uint32_t real_blocks = options_.prefilled ? std::max(tokens / block_tokens, 1U) : 1;
    run_prompt(0, std::min(real_blocks * block_tokens, tokens_));
    const uint32_t window_pages = engine_->info().cache.window_pages;
    const uint32_t first_state_page = full_pages_ + ring_blocks_ * window_pages;
    const auto source_of = [&](uint32_t page) {
      if (page < full_pages_) return page % real_blocks;
      if (page < first_state_page) return full_pages_ + (page - full_pages_) % (real_blocks * window_pages);
      return page;
    };
    std::map<uint32_t, std::vector<std::byte>> sources;
    std::vector<PageCopy> reads;
    std::vector<PageCopy> writes;
    for (uint32_t page = 0; page < sequences_ * sequence_pages_; ++page) {
      const auto [source, is_new] =
          sources.try_emplace(source_of(page % sequence_pages_), engine_->info().page_bytes);
      if (is_new) reads.push_back({Page{source->first}, source->second.data()});
      writes.push_back({Page{page}, source->second.data()});
    }
    copy_pages(*engine_, &Engine::read_pages, std::move(reads));
    copy_pages(*engine_, &Engine::write_pages, std::move(writes));
  }

  /// Its full pages, a ring of window pages, and its state.
  std::vector<Page> pages_of(uint32_t sequence) const {
    std::vector<Page> pages(sequence_pages_);
    for (uint32_t block = 0; block < sequence_pages_; ++block)
      pages[block] = Page{sequence * sequence_pages_ + block};
    return pages;
  }

  Slice slice(uint32_t sequence, uint32_t position, uint32_t count, bool sampled) {
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random_() % engine_->info().vocabulary_size);
    const CacheSpec& cache = engine_->info().cache;
    const std::vector<Page> pages = pages_of(sequence);
    Slice slice{.position = position,
                .tokens = std::move(tokens),
                .pages = {pages.begin(), pages.begin() + full_pages_},
                .window = {.first_block = cache.first_window_block(position / block_tokens)},
                .samples = sampled ? 1U : 0U,
                .sampling = greedy_};
    for (uint32_t block = slice.window.first_block; block * block_tokens < position + count; ++block) {
      const auto first = pages.begin() + full_pages_ + ptrdiff_t{block % ring_blocks_} * cache.window_pages;
      slice.window.pages.insert(slice.window.pages.end(), first, first + cache.window_pages);
    }
    slice.state.output.assign(pages.end() - cache.state_pages, pages.end());
    if (position > 0) slice.state.input = slice.state.output;
    return slice;
  }

  SpeedOptions options_;
  uint32_t sequences_;
  uint32_t tokens_;
  uint32_t full_pages_ = 0;
  uint32_t ring_blocks_ = 0;
  uint32_t sequence_pages_ = 0;
  std::unique_ptr<Engine> engine_;
  std::shared_ptr<const Sampling> greedy_ = std::make_shared<Sampling>(Sampling{.temperature = 0});
  std::minstd_rand random_;
};

uint32_t positive_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end() || number == 0)
    throw Error::invalid(fmt::format("'{}' is not a positive number\n{}", text, usage));
  return number;
}

/// `words` are the arguments from THREADS on.
SpeedOptions parse_options(std::span<char*> words) {
  SpeedOptions options{.engine = {.threads = positive_number(words.front())}};
  for (size_t index = 1; index < words.size(); ++index) {
    const std::string_view word = words[index];
    const auto value = [&] { return positive_number(++index < words.size() ? words[index] : ""); };
    if (word == "--kv-bits") {
      options.engine.kv_bits = value();
    } else if (word == "--steps") {
      options.steps = value();
    } else if (word == "--prefilled") {
      options.prefilled = true;
    } else if (word != "load") {
      options.metrics.push_back(word);
    }
  }
  return options;
}

/// A size from /proc/self/status, such as `VmRSS:`.
size_t status_bytes(std::string_view name) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != name;) continue;
  size_t kib = 0;
  status >> kib;
  return kib * 1024;
}

EngineFactory measure_load(const std::string& model, const SpeedOptions& options, JsonWriter& report) {
  const auto start = std::chrono::steady_clock::now();
  EngineFactory factory({Device::Kind::cpu}, model);
  SpeedTest test(factory, options, 1, 1);
  test.run_prompt(0, 1);
  report.field("ready_s", Seconds(std::chrono::steady_clock::now() - start).count());
  report.field("peak_bytes", status_bytes("VmHWM:"));
  report.field("resident_bytes", status_bytes("VmRSS:"));
  report.field("weight_bytes", factory.weight_bytes());
  return factory;
}

void measure(const std::string& model, const SpeedOptions& options, JsonWriter& report) {
  const EngineFactory factory = measure_load(model, options, report);
  const ModelConfig config = ModelConfig::load(model);
  for (const std::string_view metric : options.metrics) {
    const std::string_view kind = metric.substr(0, metric.find(':'));
    const uint32_t tokens = positive_number(metric.substr(metric.find(':') + 1));
    if (kind == "prefill" || kind == "chunk") {
      SpeedTest test(factory, options, 1, tokens);
      report.field(metric, test.prefill(kind == "chunk" ? std::min(tokens, chunk_tokens) : tokens));
      report.field(fmt::format("{} operations", metric), prefill_operations(config, tokens));
    } else if (kind == "decode" || kind == "batch" || kind == "forks") {
      SpeedTest test(factory, options, kind == "decode" ? 1 : batch_sequences, tokens);
      report.field(metric, test.decode(kind == "forks"));
      if (kind == "decode") report.field(fmt::format("{} cache_bytes", metric), test.cache_bytes());
    } else {
      throw Error::invalid(fmt::format("there is no metric '{}'\n{}", metric, usage));
    }
  }
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) try {
  if (argc < 4) throw reprise::Error::invalid(std::string(reprise::usage));
  const reprise::SpeedOptions options = reprise::parse_options({argv + 2, argv + argc});
  reprise::JsonWriter report;
  report.object([&] { reprise::measure(argv[1], options, report); });
  std::cout << report.text() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
