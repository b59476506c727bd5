// A server of the production actors whose model reads its replies from standard input: a byte is a token, and
// a zero byte ends a reply. It serves until it is killed.
//
//     scripted_server CONTEXT_TOKENS [TENANTS]

#include <unistd.h>

#include <cstdio>
#include <functional>

#include "actors/router/placement/least_cost.hpp"
#include "actors/router/router.hpp"
#include "actors/runtime/runtime.hpp"
#include "actors/runtime/supervisor.hpp"
#include "actors/tenants/tenant_spec.hpp"
#include "actors/worker/worker.hpp"
#include "apps/gateway/gateway.hpp"
#include "apps/net/http_server.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "schema/log.hpp"
#include "tests/support/toy_model.hpp"

int main(int count, char** arguments) {
  using namespace reprise;
  log::start();
  const auto context_tokens = static_cast<uint32_t>(std::stoul(arguments[1]));
  const auto tenants = std::make_shared<Tenants>();
  if (count > 2) tenants->replace(parse_tenants(arguments[2], "tenants"));
  const auto models = std::make_shared<ModelCatalog>();
  models->add(toy::model());

  const auto next_token = [](uint32_t /*position*/) {
    const int byte = std::getchar();
    return byte > 0 ? static_cast<Token>(byte) : toy::end_of_message;
  };
  const TimedOptions engine{.kv_tokens = 4 * context_tokens,
                            .context_tokens = context_tokens,
                            .vocabulary_size = toy::vocabulary_size,
                            .step_cost = Seconds(100e-6),
                            .token_cost = Seconds(1e-6),
                            .attention_cost = {},
                            .script = next_token};

  HttpServer http("127.0.0.1", 0);
  Scheduler scheduler(4);
  Runtime runtime(scheduler, 1);
  const auto gateway = [&] {
    return make_gateway({models, std::bind_front(&HttpServer::serve, &http), tenants});
  };
  const auto router = [] { return make_router([] { return std::make_unique<LeastCost>(); }); };
  const auto worker = [&] {
    return make_worker(make_timed_engine(engine, std::bind_front(&Scheduler::after, &scheduler)),
                       {.tokenizer = toy::model()->tokenizer});
  };
  runtime.spawn(std::make_unique<Supervisor>(std::vector<ChildSpec>{{{"gateway", "gateway"}, gateway},
                                                                    {{"router", "router"}, router},
                                                                    {{"worker", "worker", "toy"}, worker}}));
  log::info("serving on {}", http.url());
  pause();
}
