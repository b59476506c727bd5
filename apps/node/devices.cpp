#include "apps/node/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "apps/node/machine.hpp"
#include "gpu/cpu/memory.hpp"
#include "gpu/cuda/supported_models.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

std::vector<WorkerSpec*> workers_of(NodeSpec& node) {
  std::vector<WorkerSpec*> workers;
  for (ActorSpec& actor : node.actors) {
    if (auto* worker = std::get_if<WorkerSpec>(&actor.details)) workers.push_back(worker);
  }
  return workers;
}

using ModelPaths = std::map<std::string, std::filesystem::path>;
using EnginePlans = std::map<const WorkerSpec*, EnginePlan>;

/// `workers` are all on one GPU. `max_host_bytes` bounds the default host tier of each.
EnginePlans plan_on_gpu(const std::vector<const WorkerSpec*>& workers, const ModelPaths& paths,
                        size_t max_host_bytes) {
  std::map<std::string, EngineFactory> factories;
  for (const WorkerSpec* worker : workers)
    factories.try_emplace(worker->model, worker->device, paths.at(worker->model));
  // Pools of an explicit size are allocated briefly, to report errors early and to measure what they leave.
  std::vector<std::unique_ptr<Engine>> explicit_pools;
  for (const WorkerSpec* worker : workers) {
    if (worker->kv_tokens > 0)
      explicit_pools.push_back(factories.at(worker->model).make_engine({.kv_tokens = worker->kv_tokens}));
  }
  const auto others = static_cast<uint32_t>(workers.size() - explicit_pools.size());
  EnginePlans plans;
  for (const WorkerSpec* worker : workers) {
    const EngineFactory& factory = factories.at(worker->model);
    const uint32_t kv_tokens = worker->kv_tokens > 0 ? worker->kv_tokens : factory.default_kv_tokens(others);
    const auto host_tokens =
        static_cast<uint32_t>(std::min<size_t>(max_host_bytes / factory.kv_bytes_per_token(), kv_tokens));
    plans.emplace(worker, EnginePlan{factory,
                                     {.kv_tokens = kv_tokens, .warm_sequences = worker->max_sequences},
                                     worker->host_tokens.value_or(host_tokens)});
  }
  return plans;
}

}  // namespace

void assign_devices(NodeSpec& node) {
  const auto on_cpu = [](const WorkerSpec* worker) { return worker->device.kind == Device::Kind::cpu; };
  if (std::ranges::all_of(workers_of(node), on_cpu)) return;
  const DetectedGpus gpus = detect_gpus();

  if (const auto workers = workers_of(node);
      workers.size() == 1 && workers[0]->device.kind == Device::Kind::unspecified && !gpus.usable.empty()) {
    const ActorSpec each{"worker", *workers[0]};
    node.actors.insert(node.actors.end(), gpus.usable.size() - 1, each);
  }

  std::map<uint32_t, uint32_t> workers_on;
  std::vector<Device*> unassigned;
  for (WorkerSpec* worker : workers_of(node)) {
    if (worker->device.kind == Device::Kind::cuda) {
      gpus.require(worker->device.gpu);
      ++workers_on[worker->device.gpu];
    } else if (!on_cpu(worker)) {
      unassigned.push_back(&worker->device);
    }
  }
  if (unassigned.empty()) return;
  if (gpus.usable.empty()) {
    if (gpus.has_gpu) {
      throw Error::invalid(fmt::format(
          R"(cannot use this machine's GPU: {}. To use the CPU, pass --device cpu, or give the worker device = "cpu")",
          gpus.unusable_reason));
    }
    log::info("using the CPU, as {}", gpus.unusable_reason);
    for (Device* device : unassigned) *device = {Device::Kind::cpu};
    return;
  }
  if (!gpus.unusable_reason.empty()) log::info("{}", gpus.unusable_reason);
  for (Device* device : unassigned) {
    *device = {Device::Kind::cuda,
               std::ranges::min(gpus.usable, {}, [&](uint32_t gpu) { return workers_on[gpu]; })};
    ++workers_on[device->gpu];
  }
}

EnginePlanner::EnginePlanner(const NodeSpec& node, const ModelStore& models)
    : models_(models), worker_count_(static_cast<uint32_t>(std::ranges::distance(node.each<WorkerSpec>()))) {
  std::map<uint32_t, std::vector<const WorkerSpec*>> workers_on;
  ModelPaths paths;
  for (const WorkerSpec& worker : node.each<WorkerSpec>()) {
    if (worker.device.kind != Device::Kind::cuda) continue;
    check_gpu_kv_bits(worker.kv_bits);
    workers_on[worker.device.gpu].push_back(&worker);
    if (paths.contains(worker.model)) continue;
    fit_to_cuda(models.config(worker.model));  // Refuses a model before its download.
    paths[worker.model] = models.weights(worker.model);
  }
  // Loading takes a core for some seconds, so the GPUs load in parallel.
  std::map<uint32_t, std::future<EnginePlans>> loading;
  for (const auto& [gpu, workers] : workers_on) {
    // The system cannot reclaim pinned memory, so all the host tiers together default to a quarter of it.
    const size_t max_host_bytes = machine_memory_bytes() / 4 / worker_count_;
    loading[gpu] = std::async(std::launch::async, plan_on_gpu, workers, paths, max_host_bytes);
  }
  for (auto& [gpu, plans] : loading) {
    try {
      gpu_plans_.merge(plans.get());
    } catch (const Error& error) {
      throw error.within(fmt::format("cannot serve on cuda:{}", gpu));
    }
  }
}

EnginePlan EnginePlanner::plan(const WorkerSpec& worker) {
  return gpu_plans_.contains(&worker) ? gpu_plans_.at(&worker) : plan_on_cpu(worker);
}

EnginePlan EnginePlanner::plan_on_cpu(const WorkerSpec& worker) {
  if (!cpu_factories_.contains(worker.model))
    cpu_factories_.try_emplace(worker.model, worker.device, models_.weights(worker.model));
  const EngineFactory& factory = cpu_factories_.at(worker.model);
  const uint32_t default_tokens = factory.default_kv_tokens(worker_count_, worker.kv_bits);
  const EngineOptions options{
      .kv_tokens = worker.kv_tokens > 0 ? worker.kv_tokens : default_tokens,
      .kv_bits = worker.kv_bits,
      .threads = worker.threads > 0 ? worker.threads : std::max(machine::cores() / worker_count_, 1U)};
  // On a CPU both tiers are the same memory, so the host tier defaults to what a smaller pool leaves unused.
  const uint32_t unused_tokens = default_tokens - std::min(default_tokens, options.kv_tokens);
  return {factory, options, worker.host_tokens.value_or(unused_tokens)};
}

}  // namespace reprise
