#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "actors/upstream/discovery.hpp"
#include "tests/actors/upstream/fake_engine.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise::fronted {

using Messages = std::vector<std::string>;

inline std::string said(std::string_view role, std::string_view content) {
  return fmt::format(R"({{"role":"{}","content":"{}"}})", role, content);
}

/// About so many of a fake engine's tokens, like no other topic's.
inline std::string about(std::string_view topic, size_t tokens) {
  std::string text;
  while (text.size() < 4 * tokens) text += fmt::format("{} ", topic);
  return text;
}

inline Messages opening(std::string_view topic, size_t tokens = 50) {
  return {said("system", about("rules", 2000)), said("user", about(topic, tokens))};
}

inline Messages then(Messages messages, std::string_view topic = "more") {
  messages.push_back(said("assistant", "xxx"));
  messages.push_back(said("user", about(topic, 100)));
  return messages;
}

/// A fixture with a gateway and a router on one node, and on another the discovery actor for the fake engines
/// that a test adds.
class Fleet : public testing::Test, public SimulatedCluster {
 protected:
  Fleet() : SimulatedCluster(1, false) {}

  /// It joins with the next `list`.
  FakeEngine& add(const std::string& name) {
    const auto engine = engines[name] = std::make_shared<FakeEngine>(scheduler);
    upstreams[name] = {.name = name, .url = "http://" + name, .client = engine};
    return *engine;
  }

  void list() {
    if (!listener_) {
      start("front", {session_host(), gateway(), router("router")});
      const UpstreamListSource source = [this](auto listener) { listener_ = std::move(listener); };
      start("back", {{{"keeper", "back/keeper-0"}, [source] { return make_discovery(source); }}});
      settle();
    }
    listener_(upstreams);
    scheduler.run_for(std::chrono::seconds(1));
  }

  Client begin(const Messages& messages, std::string_view more = {}, uint32_t max_tokens = 3) {
    return send({"POST", path, headers,
                 fmt::format(R"({{"model":"{}","messages":[{}],"max_tokens":{}{}}})", model,
                             fmt::join(messages, ","), max_tokens, more)});
  }

  Client ask(const Messages& messages, std::string_view more = {}) {
    Client client = await(begin(messages, more));
    EXPECT_TRUE(client->succeeded()) << client->body;
    return client;
  }

  /// An engine's whole stream, with an event for each of `choices`.
  static HttpProgress stream_of(std::initializer_list<std::string_view> choices,
                                std::string_view usage = {}) {
    std::string body;
    for (const std::string_view choice : choices)
      body += fmt::format("data: {{\"choices\":[{}]}}\r\n\r\n", choice);
    if (!usage.empty()) body += fmt::format("data: {{\"choices\":[],\"usage\":{}}}\r\n\r\n", usage);
    return {.status = 200, .is_event_stream = true, .body = body + "data: [DONE]\r\n\r\n", .is_last = true};
  }

  static std::string reason_of(const Client& reply) {
    const auto miss = reply->last().at("reprise").find("miss");
    return miss ? std::string(miss->at("reason").as_string()) : "none";
  }

  FakeEngine& engine_of(const Client& reply) { return *engines.at(reply->worker().substr(sizeof "back")); }

  /// An actor's entry in the status. It is valid until the next is asked for.
  std::optional<Json> entry(const std::string& name) {
    status_ = await(send({"GET", "/admin/status"}));
    for (const Json& node : status_->last().at("nodes").items()) {
      for (const Json& actor : node.at("actors").items()) {
        if (actor.at("name").as_string() == "back/" + name) return actor;
      }
    }
    return std::nullopt;
  }

  Json status_of(const std::string& name) { return entry(name).value().at("upstream"); }

  static constexpr const char* streamed = R"(,"stream":true,"stream_options":{"include_usage":true})";

  std::map<std::string, std::shared_ptr<FakeEngine>> engines;
  UpstreamList upstreams;
  std::string path = "/v1/chat/completions";
  std::string model = "big";
  Headers headers;

 private:
  std::function<void(UpstreamList)> listener_;
  Client status_;
};

}  // namespace reprise::fronted
