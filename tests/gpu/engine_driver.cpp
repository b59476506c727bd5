// Runs an engine for the Python tests. Each line of input is a JSON command and gets a line of JSON back.
// Bulk data goes through the file that the command names.

#include <fmt/format.h>

#include <fstream>
#include <iostream>

#include "gpu/cpu/tuning.hpp"
#include "gpu/engine_factory.hpp"
#include "gpu/engine_wait.hpp"
#include "gpu/model/loaders/model_tensors.hpp"
#include "schema/util/file.hpp"
#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

template <class Number>
std::vector<Number> numbers_in(Json array) {
  std::vector<Number> numbers;
  for (const Json item : array.items()) numbers.push_back(Number{item.as_uint32()});
  return numbers;
}

Slice slice_in(Json slice, std::shared_ptr<const Sampling> sampling) {
  const auto pages = [&](std::string_view key) { return numbers_in<Page>(slice.at(key)); };
  return {.position = slice.at("position").as_uint32(),
          .tokens = numbers_in<Token>(slice.at("tokens")),
          .pages = pages("pages"),
          .window = {slice.at("first_block").as_uint32(), pages("window")},
          .state = {pages("input"), pages("output"), pages("snapshot"),
                    slice.at("snapshot_position").as_uint32()},
          .samples = slice.at("samples").as_uint32(),
          .sampling = std::move(sampling)};
}

void write_bytes(const std::string& path, std::span<const std::byte> bytes) {
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

/// Writes the values of one of a model's tensors as floats.
void read_tensor(Json command, const std::string& path) {
  const std::filesystem::path model = command.at("model").as_string();
  const auto tensors = open_tensors(model, ModelConfig::load(model));
  const Tensor tensor =
      tensors->find(std::string(command.at("name").as_string()), numbers_in<uint32_t>(command.at("shape")));
  const std::vector<float> values = tensors->new_reader().read(tensor);
  write_bytes(path, std::as_bytes(std::span(values)));
}

class Driver {
 public:
  void handle(Json command, JsonWriter& reply) {
    const auto verb = command.at("verb").as_string();
    const std::string path(command.at("path").as_string());
    if (verb == "instruction_sets") {
      reply.key("names").array([&] {
        for (const auto name : cpu_instruction_sets()) reply.value(name);
      });
    }
    if (verb == "gpus") {
      reply.field("usable", detect_gpus().usable.size());
      reply.field("unusable_reason", detect_gpus().unusable_reason);
    }
    if (verb == "open") open(command, path, reply);
    if (verb == "read_tensor") read_tensor(command, path);
    if (verb == "step") step(command, path);
    if (verb == "read_pages") read_pages(numbers_in<Page>(command.at("pages")), path);
    if (verb == "write_pages") write_pages(numbers_in<Page>(command.at("pages")), path);
  }

 private:
  void open(Json command, const std::string& folder, JsonWriter& reply) {
    engine_.reset();
    const auto instruction_set = command.at("instruction_set").as_string();
    Device device{Device::Kind::cpu};
    if (instruction_set == "cuda") {
      const DetectedGpus gpus = detect_gpus();
      if (gpus.usable.empty()) throw Error::invalid(gpus.unusable_reason);
      device = {Device::Kind::cuda, gpus.usable.front()};
    }
    const EngineFactory factory(device, folder, {.instruction_set = instruction_set, .self_check = false});
    const uint32_t kv_bits = command.at("kv_bits").as_uint32();
    engine_ = factory.make_engine({.kv_tokens = command.at("kv_tokens").as_uint32(),
                                   .kv_bits = kv_bits,
                                   .threads = command.at("threads").as_uint32(),
                                   .step_tokens = tuning::cpu_step_tokens,
                                   .step_samples = tuning::cpu_step_samples});
    reply.field("weight_bytes", factory.weight_bytes());
    reply.field("format", std::to_underlying(engine_->info().format));
    reply.field("pages", engine_->info().pages);
    reply.field("page_bytes", engine_->info().page_bytes);
    reply.field("vocabulary_size", engine_->info().vocabulary_size);
    reply.field("context_tokens", engine_->info().context_tokens);
    reply.field("step_tokens", engine_->info().step_tokens);
    reply.field("window_pages", engine_->info().cache.window_pages);
    reply.field("window_blocks", engine_->info().cache.window_blocks);
    reply.field("state_pages", engine_->info().cache.state_pages);
    reply.field("default_kv_tokens",
                device.kind == Device::Kind::cpu ? factory.default_kv_tokens(1, kv_bits) : 0);
  }

  /// Samples greedily, and writes each sample's log-probabilities, for the whole vocabulary.
  void step(Json command, const std::string& path) {
    const uint32_t vocabulary = engine_->info().vocabulary_size;
    const auto sampling = std::make_shared<Sampling>(Sampling{.temperature = 0, .top_logprobs = vocabulary});
    Step step;
    for (const Json slice : command.at("slices").items()) step.slices.push_back(slice_in(slice, sampling));
    const StepResult result = run_step(*engine_, std::move(step));

    std::vector<float> logprobs;
    for (const auto& samples : result.sampled) {
      for (const SampledToken& sample : samples) {
        const size_t row = logprobs.size();
        logprobs.resize(row + vocabulary);
        for (const auto& [token, logprob] : sample.top) logprobs[row + token] = logprob;
      }
    }
    write_bytes(path, std::as_bytes(std::span(logprobs)));
  }

  void read_pages(const std::vector<Page>& pages, const std::string& path) {
    std::vector<std::byte> bytes(pages.size() * engine_->info().page_bytes);
    copy_pages(*engine_, &Engine::read_pages, end_to_end(pages, bytes));
    write_bytes(path, bytes);
  }

  void write_pages(const std::vector<Page>& pages, const std::string& path) {
    std::string bytes = read_file(path);
    copy_pages(*engine_, &Engine::write_pages, end_to_end(pages, std::as_writable_bytes(std::span(bytes))));
  }

  std::unique_ptr<Engine> engine_;
};

}  // namespace
}  // namespace reprise

int main() {
  reprise::Driver driver;
  for (std::string line; std::getline(std::cin, line);) {
    reprise::JsonWriter reply;
    reply.object([&] {
      try {
        driver.handle(reprise::JsonDocument(line).root(), reply);
      } catch (const reprise::Error& error) {
        reply.field("error", error.what());
      }
    });
    std::cout << reply.text() << '\n' << std::flush;
  }
}
