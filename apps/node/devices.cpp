#include "apps/node/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <future>

#include "gpu/cpu/memory.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// `Node` is `NodeSpec`, const or not.
template <class Node>
auto workers_of(Node& node) {
  std::vector<decltype(std::get_if<WorkerSpec>(&node.actors[0].details))> workers;
  for (auto& actor : node.actors) {
    if (auto* worker = std::get_if<WorkerSpec>(&actor.details)) workers.push_back(worker);
  }
  return workers;
}

using Folders = std::map<std::string, std::filesystem::path>;
using GpuWorkers = std::map<const WorkerSpec*, GpuWorker>;

GpuWorkers prepare_gpu(uint32_t gpu, const std::vector<const WorkerSpec*>& workers, const Folders& folders) {
  std::map<std::string, std::shared_ptr<const CudaModel>> loaded;
  for (const WorkerSpec* worker : workers) {
    if (loaded.contains(worker->model)) continue;
    const std::filesystem::path& folder = folders.at(worker->model);
    check_cuda_kernels(ModelConfig::load(folder), gpu);
    loaded[worker->model] = load_cuda_model(folder, gpu);
  }

  // Pools of a stated size are made for a moment, to find a mistake now and to leave the rest to the others.
  std::vector<std::unique_ptr<Engine>> stated;
  for (const WorkerSpec* worker : workers) {
    if (worker->kv_tokens > 0) stated.push_back(make_cuda_engine(loaded[worker->model], {worker->kv_tokens}));
  }
  const auto others = static_cast<uint32_t>(workers.size() - stated.size());
  GpuWorkers prepared;
  for (const WorkerSpec* worker : workers) {
    const auto& weights = loaded[worker->model];
    const uint32_t kv_tokens =
        worker->kv_tokens > 0 ? worker->kv_tokens : affordable_kv_tokens(weights, others);
    prepared[worker] = {weights, {.kv_tokens = kv_tokens, .warm_sequences = worker->max_sequences}};
  }
  return prepared;
}

/// As much as the pool holds, within a quarter of the machine's memory for all, as the system cannot take
/// pinned memory back.
uint32_t default_host_tokens(const GpuWorker& worker, size_t workers) {
  const size_t affordable =
      machine_memory_bytes() / 4 / workers / info_of(*worker.weights).kv_bytes_per_token;
  return static_cast<uint32_t>(std::min<size_t>(affordable, worker.engine.kv_tokens));
}

}  // namespace

std::optional<Device> Device::parse(std::string_view text) {
  if (text == "cpu") return Device{Kind::cpu};
  constexpr std::string_view prefix = "cuda:";
  if (!text.starts_with(prefix)) return std::nullopt;
  uint32_t gpu = 0;
  const auto [end, failure] = std::from_chars(text.begin() + prefix.size(), text.end(), gpu);
  if (failure != std::errc() || end != text.end() || gpu >= limits::cuda_gpus) return std::nullopt;
  return Device{Kind::cuda, gpu};
}

void assign_devices(NodeSpec& node) {
  const auto on_cpu = [](const WorkerSpec* worker) { return worker->device.kind == Device::Kind::cpu; };
  if (std::ranges::all_of(workers_of(node), on_cpu)) return;
  const GpuSurvey survey = survey_gpus();

  if (const auto workers = workers_of(node);
      workers.size() == 1 && workers[0]->device.kind == Device::Kind::unspecified && !survey.usable.empty()) {
    const ActorSpec each{"worker", *workers[0]};
    node.actors.insert(node.actors.end(), survey.usable.size() - 1, each);
  }

  std::map<uint32_t, uint32_t> workers_on;
  std::vector<Device*> open;
  for (WorkerSpec* worker : workers_of(node)) {
    if (worker->device.kind == Device::Kind::cuda) {
      survey.require(worker->device.gpu);
      ++workers_on[worker->device.gpu];
    } else if (!on_cpu(worker)) {
      open.push_back(&worker->device);
    }
  }
  if (open.empty()) return;
  if (survey.usable.empty()) {
    if (survey.has_gpu) {
      throw Error::invalid(fmt::format(
          R"(cannot use this machine's GPU: {}. To use the CPU, pass --device cpu, or give the worker device = "cpu")",
          survey.obstacle));
    }
    log::info("using the CPU, as {}", survey.obstacle);
    for (Device* device : open) *device = {Device::Kind::cpu};
    return;
  }
  if (!survey.obstacle.empty()) log::info("{}", survey.obstacle);
  for (Device* device : open) {
    *device = {Device::Kind::cuda,
               std::ranges::min(survey.usable, {}, [&](uint32_t gpu) { return workers_on[gpu]; })};
    ++workers_on[device->gpu];
  }
}

GpuWorkers prepare_gpus(const NodeSpec& node, const ModelStore& models) {
  const auto all_workers = workers_of(node);
  std::map<uint32_t, std::vector<const WorkerSpec*>> workers_on;
  Folders folders;
  for (const WorkerSpec* worker : all_workers) {
    if (worker->device.kind != Device::Kind::cuda) continue;
    workers_on[worker->device.gpu].push_back(worker);
    if (!folders.contains(worker->model)) folders[worker->model] = models.folder(worker->model);
  }

  // Loading takes a core for some seconds, so the GPUs do it together.
  std::map<uint32_t, std::future<GpuWorkers>> loading;
  for (const auto& [gpu, workers] : workers_on) {
    loading[gpu] = std::async(std::launch::async, prepare_gpu, gpu, workers, folders);
  }
  GpuWorkers prepared;
  for (auto& [gpu, outcome] : loading) {
    try {
      prepared.merge(outcome.get());
    } catch (const Error& error) {
      throw error.within(fmt::format("cannot serve on cuda:{}", gpu));
    }
  }

  for (const WorkerSpec* spec : all_workers) {
    if (!prepared.contains(spec)) continue;
    GpuWorker& worker = prepared[spec];
    worker.host_tokens = spec->host_tokens.value_or(default_host_tokens(worker, all_workers.size()));
    const CudaModelInfo& info = info_of(*worker.weights);
    log::info(
        "a worker for {} on cuda:{} ({}): {} MB of weights, {} KV tokens in {} MB, and {} in {} MB of pinned "
        "memory",
        in_quotes(spec->model), info.gpu, info.gpu_name, info.weight_bytes / 1'000'000,
        worker.engine.kv_tokens, worker.engine.kv_tokens * info.kv_bytes_per_token / 1'000'000,
        worker.host_tokens, worker.host_tokens * info.kv_bytes_per_token / 1'000'000);
  }
  return prepared;
}

}  // namespace reprise
