#include <fmt/format.h>

#include <algorithm>

#include "actors/router/least_cost.hpp"
#include "actors/router/router.hpp"
#include "actors/runtime/runtime.hpp"
#include "actors/runtime/supervisor.hpp"
#include "actors/worker/worker.hpp"
#include "apps/gateway/gateway.hpp"
#include "apps/gateway/http_server.hpp"
#include "apps/hub/hub.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/interrupts.hpp"
#include "apps/reprise/machine.hpp"
#include "gpu/cpu/cpu_engine.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// Room for a whole context and for several agents' histories, within half of the memory that the weights
/// leave.
uint32_t default_kv_tokens(const CpuModelInfo& model, uint32_t workers) {
  constexpr uint32_t ample_tokens = 65'536;
  const size_t spare_bytes = machine::memory_bytes() - std::min(machine::memory_bytes(), model.weight_bytes);
  const size_t affordable =
      std::max<size_t>(spare_bytes / 2 / workers / model.kv_bytes_per_token, limits::block_tokens);
  return static_cast<uint32_t>(
      std::min<size_t>(affordable, std::max(ample_tokens, model.config.context_tokens)));
}

}  // namespace

void serve(const ServeOptions& options) {
  const Interrupts interrupts;
  machine::allow_many_files();
  // First, so that a port in use is found before a long download.
  HttpServer http(options.host, options.port);

  const std::filesystem::path folder =
      fetch_model(options.model, HubSettings::from_environment(),
                  {.check_config = ModelConfig::load, .stop = interrupts.token()});
  ModelConfig::load(folder);
  const auto catalog = std::make_shared<ModelCatalog>();
  catalog->add(TextModel::load(options.model, folder));
  const std::shared_ptr<const CpuModel> weights = load_cpu_model(folder);
  const CpuModelInfo& info = info_of(*weights);
  const CpuOptions engine{
      .threads = options.threads > 0 ? options.threads : std::max(machine::cores() / options.workers, 1U),
      .kv_tokens = options.kv_tokens > 0 ? options.kv_tokens : default_kv_tokens(info, options.workers)};

  std::vector<Charge> charges;
  for (uint32_t index = 0; index < options.workers; ++index) {
    charges.push_back({{"worker", fmt::format("local/worker-{}", index), options.model},
                       [=] { return make_worker(make_cpu_engine(weights, engine), options.max_sequences); }});
  }
  charges.push_back(
      {{"router", "local/router-0"}, [] { return make_router(std::make_unique<LeastCost>()); }});
  charges.push_back(
      {{"gateway", "local/gateway-0"},
       [&] { return make_gateway(catalog, [&](HttpHandler handler) { http.serve(std::move(handler)); }); }});

  Scheduler scheduler(std::clamp(machine::cores(), 2U, 8U));
  Runtime runtime(scheduler, machine::fresh_seed());
  runtime.spawn(std::make_unique<Supervisor>(std::move(charges)));
  log::info("{}: {} MB of weights, {} kernels; {} x ({} threads, {} KV tokens in up to {} MB)", options.model,
            info.weight_bytes / 1'000'000, info.instruction_set, options.workers, engine.threads,
            engine.kv_tokens, engine.kv_tokens * info.kv_bytes_per_token / 1'000'000);
  log::info("serving on {}", http.url());
  interrupts.wait();
  log::info("stopping");
}

}  // namespace reprise
