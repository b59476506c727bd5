#pragma once

#include "actors/runtime/supervisor.hpp"
#include "actors/upstream/discovery.hpp"
#include "tests/actors/upstream/fake_engine.hpp"

namespace reprise::fuzz {

/// A fake engine of the model `big`, which gives every request the same reply.
class FixedReplyEngine : public HttpClient {
 public:
  static ChildSpec discovery(SimulatedScheduler& scheduler, bool checks_bodies) {
    const auto engine = std::make_shared<FixedReplyEngine>(scheduler, checks_bodies);
    const UpstreamList upstreams{{"big", {.name = "big", .url = "http://big", .client = engine}}};
    return {{"keeper", "back/keeper-0"}, [upstreams] {
              return make_discovery([upstreams](const auto& listener) { listener(upstreams); });
            }};
  }

  FixedReplyEngine(SimulatedScheduler& scheduler, bool checks_bodies)
      : engine_(std::make_shared<FakeEngine>(scheduler)), checks_bodies_(checks_bodies) {}

  std::unique_ptr<HttpTransfer> send(HttpCall call, Listener listener) override {
    if (call.path.ends_with("completions")) {
      const std::string body = std::string(call.body) + call.body_end;
      if (checks_bodies_) {
        EXPECT_NO_THROW(JsonDocument{body}) << body;
      }
      call = {.path = "/v1/chat/completions",
              .body = R"({"model":"big","messages":[{"role":"user","content":"Hi."}],"max_tokens":3)",
              .body_end = body.contains(R"("include_usage")")
                              ? R"(,"stream":true,"stream_options":{"include_usage":true}})"
                              : "}"};
    }
    return engine_->send(std::move(call), std::move(listener));
  }

 private:
  std::shared_ptr<FakeEngine> engine_;
  bool checks_bodies_;
};

}  // namespace reprise::fuzz
