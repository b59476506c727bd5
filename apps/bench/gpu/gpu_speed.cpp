// The CUDA engine's speed with random weights in Llama-3.1-8B's shape, against what the same card does with
// nothing else in the way. `--toy` shrinks everything, to try the program itself.

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <iostream>

#include "gpu/cuda/activations.hpp"
#include "gpu/cuda/blas.hpp"
#include "gpu/cuda/cuda_model.hpp"
#include "gpu/model/draw.hpp"
#include "gpu/model/random_tensors.hpp"
#include "schema/tuning.hpp"

namespace reprise {
namespace {

struct Scale {
  uint32_t layers, hidden, mlp, query_heads, kv_heads, vocabulary;
  /// Of each sequence, before it decodes.
  uint32_t depth;
  uint32_t sequences;
  uint32_t decode_steps;
  /// The side of the plain product's matrices.
  uint32_t side;

  ModelConfig config() const {
    return {.family = "llama",
            .vocabulary_size = vocabulary,
            .context_tokens = depth + decode_steps,
            .layers = layers,
            .hidden_size = hidden,
            .mlp_size = mlp,
            .query_heads = query_heads,
            .kv_heads = kv_heads,
            .head_size = hidden / query_heads,
            .norm_epsilon = 1e-5F,
            .rope_frequencies = std::vector(hidden / query_heads / 2, 0.01F)};
  }
};

constexpr Scale llama_8b{32, 4096, 14336, 32, 8, 128'256, 4096, 32, 64, 8192};
constexpr Scale toy{2, 16, 24, 2, 1, 50, 32, 2, 2, 16};

/// The median of five, after one to warm up.
double seconds_for(const auto& work) {
  work();
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = Seconds(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// What the card does by itself, each a second.
struct Yardsticks {
  explicit Yardsticks(uint32_t side) {
    const cuda::Stream stream;
    const auto per_second = [&](double amount, const auto& queue) {
      constexpr int repeats = 20;
      return repeats * amount / seconds_for([&] {
               for (int i = 0; i < repeats; ++i) queue();
               stream.finish();
             });
    };

    // Random values, as a card multiplies zeros faster.
    const size_t elements = size_t{side} * side;
    const size_t bytes = elements * sizeof(cuda::Bf16);
    const cuda::Buffer host(cuda::Place::pinned_host, bytes);
    for (size_t i = 0; i < elements; ++i) host.as<uint16_t>()[i] = 0x3e00 | (scramble(i) & 0x81ff);
    const cuda::Activations input(stream, side, side, Precision::half);
    const cuda::Activations output(stream, side, side, Precision::half);
    const auto in = input.first<cuda::Bf16>(side);
    const auto out = output.first<cuda::Bf16>(side);
    to_device_bytes = per_second(static_cast<double>(bytes), [&] { stream.copy(in.data, host.as(), bytes); });
    to_host_bytes = per_second(static_cast<double>(bytes), [&] { stream.copy(host.as(), in.data, bytes); });

    const cuda::Blas blas(stream);
    flops = per_second(2.0 * side * side * side, [&] { blas.multiply(in, in, 0, out); });

    const cuda::Buffer from(cuda::Place::device, 8 * bytes);
    const cuda::Buffer to(cuda::Place::device, from.bytes());
    memory_bytes =
        per_second(2 * static_cast<double>(to.bytes()), [&] { stream.copy(to.as(), from.as(), to.bytes()); });
  }

  double flops;
  /// Read plus written, in a copy.
  double memory_bytes;
  double to_host_bytes;
  double to_device_bytes;
};

class GpuSpeedTest {
 public:
  GpuSpeedTest(const Scale& scale, uint32_t gpu)
      : scale_(scale),
        config_(scale.config()),
        sequence_pages_(cuda::divide_up(config_.context_tokens, tuning::block_tokens)) {
    RandomTensors tensors;
    engine_ = make_cuda_engine(load_cuda_model(config_, tensors, gpu),
                               {scale.sequences * sequence_pages_ * tuning::block_tokens});
    for (uint32_t sequence = 0; sequence < scale.sequences; ++sequence) prefill(sequence);
  }

  void report(const Yardsticks& card) {
    const double depth = scale_.depth;
    const double prefill_s = seconds_for([&] { prefill(0); });
    // The last layer stops at its KV for all but the last token, and what is not done is not counted.
    const double flops = 2 * depth *
                         ((config_.layers - 1) * (layer_weights() + depth * config_.query_size()) +
                          1.0 * config_.hidden_size * config_.qkv_size());
    print(fmt::format("prefill of {}", depth), depth / prefill_s, flops / prefill_s / card.flops, 55);

    const double token_bytes = static_cast<double>(engine_->info().page_bytes) / tuning::block_tokens;
    const double weight_bytes =
        2 * (config_.layers * layer_weights() + 1.0 * config_.hidden_size * config_.vocabulary_size);
    for (const uint32_t sequences : {1U, scale_.sequences}) {
      const double step_s = seconds_for([&] { decode(sequences); }) / scale_.decode_steps;
      print(fmt::format("decode of {} at {}", sequences, depth), sequences / step_s,
            (weight_bytes + sequences * depth * token_bytes) / step_s / card.memory_bytes, 75);
    }

    const auto host = engine_->allocate_host(sequence_pages_ * engine_->info().page_bytes);
    const auto bytes = static_cast<double>(host.size());
    const double offload_s = seconds_for([&] { copy(&Engine::read_pages, host); });
    print("offload", bytes / token_bytes / offload_s, bytes / offload_s / card.to_host_bytes, 85);
    const double restore_s = seconds_for([&] { copy(&Engine::write_pages, host); });
    print("restore", bytes / token_bytes / restore_s, bytes / restore_s / card.to_device_bytes, 85);
  }

 private:
  static void print(const std::string& what, double tokens_per_s, double share, int target_percent) {
    fmt::println("{:<22}{:>9.0f} tokens/s{:>7.1f}% of the card; the target of {}% is {}", what, tokens_per_s,
                 100 * share, target_percent, 100 * share >= target_percent ? "met" : "MISSED");
  }

  double layer_weights() const {
    return 1.0 * config_.hidden_size * (config_.qkv_size() + config_.query_size() + 3 * config_.mlp_size);
  }

  /// Sequences take pages in turn, so that no two of one are neighbours.
  std::vector<Page> pages_of(uint32_t sequence) const {
    std::vector<Page> pages(sequence_pages_);
    for (uint32_t block = 0; block < sequence_pages_; ++block)
      pages[block] = Page{block * scale_.sequences + sequence};
    return pages;
  }

  Slice slice(uint32_t sequence, uint32_t position, uint32_t count, bool sampled) {
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(scramble(++draws_) % config_.vocabulary_size);
    return {position, tokens, pages_of(sequence), sampled ? 1U : 0U, greedy_};
  }

  void prefill(uint32_t sequence) {
    const uint32_t chunk = engine_->info().step_tokens;
    for (uint32_t position = 0; position < scale_.depth; position += chunk) {
      const uint32_t tokens = std::min(chunk, scale_.depth - position);
      run({{slice(sequence, position, tokens, position + tokens == scale_.depth)}});
    }
  }

  void decode(uint32_t sequences) {
    for (uint32_t position = scale_.depth; position < config_.context_tokens; ++position) {
      Step step;
      for (uint32_t sequence = 0; sequence < sequences; ++sequence)
        step.slices.push_back(slice(sequence, position, 1, true));
      run(std::move(step));
    }
  }

  void run(Step step) {
    const auto done = std::make_shared<std::promise<void>>();
    engine_->submit(std::move(step), [done](const StepResult&) { done->set_value(); });
    done->get_future().wait();
  }

  void copy(auto direction, std::span<std::byte> host) {
    const auto done = std::make_shared<std::promise<void>>();
    (engine_.get()->*direction)(end_to_end(pages_of(0), host), [done] { done->set_value(); });
    done->get_future().wait();
  }

  Scale scale_;
  ModelConfig config_;
  uint32_t sequence_pages_;
  std::unique_ptr<Engine> engine_;
  std::shared_ptr<const Sampling> greedy_ = std::make_shared<Sampling>(Sampling{.temperature = 0});
  uint64_t draws_ = 0;
};

void measure(const Scale& scale) {
  const GpuSurvey survey = survey_gpus();
  if (survey.usable.empty()) throw Error::invalid(survey.obstacle);
  const uint32_t gpu = survey.usable.front();
  check_cuda_kernels(scale.config(), gpu);
  cuda::use_gpu(gpu);
  const Yardsticks card(scale.side);
  fmt::println("{}: {:.0f} TFLOP/s in bf16, {:.0f} GB/s of memory, {:.1f} GB/s to the host and {:.1f} back",
               cuda::properties_of(gpu).name, card.flops / 1e12, card.memory_bytes / 1e9,
               card.to_host_bytes / 1e9, card.to_device_bytes / 1e9);
  GpuSpeedTest(scale, gpu).report(card);
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) try {
  const bool is_toy = argc == 2 && std::string_view(argv[1]) == "--toy";
  if (argc > 1 && !is_toy) throw reprise::Error::invalid("usage: gpu_speed [--toy]");
  reprise::measure(is_toy ? reprise::toy : reprise::llama_8b);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
