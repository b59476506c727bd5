#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "tests/support/simulated_cluster.hpp"

namespace reprise::explained {

using Messages = std::vector<std::string>;

inline std::string message_json(std::string_view role, std::string_view content, std::string_view more = {}) {
  return fmt::format(R"({{"role": "{}", "content": "{}"{}}})", role, content, more);
}

/// Text of `bytes` bytes, and as many tokens, that is unique to `topic`.
inline std::string filler(std::string_view topic, size_t bytes) {
  std::string text;
  while (text.size() < bytes) text += fmt::format("{} ", topic);
  return text.substr(0, bytes);
}

/// Adds a reply, and a question of 200 tokens.
inline Messages with_turn(Messages messages, std::string_view topic) {
  messages.push_back(message_json("assistant", fmt::format("Now for {}.", topic)));
  messages.push_back(message_json("user", filler(topic, 200)));
  return messages;
}

inline Messages first_turn(const std::string& system = filler("rules", 2000),
                           std::string_view topic = "apples") {
  return {message_json("system", system), message_json("user", filler(topic, 200))};
}

/// A simulated cluster with a gateway and a router, to which each test adds workers.
class Cluster : public testing::Test, public SimulatedCluster {
 protected:
  void start_front(const ChildSpec& routing = router("router"), const Prices& prices = {}) {
    start("front", {gateway(prices), session_host(), routing});
  }

  void start_worker(const std::string& name, const TimedOptions& engine = {},
                    const WorkerOptions& options = {}, const std::string& served = "toy") {
    start(name, {worker(name, engine, options, served)});
    settle();
  }

  Client begin(const Messages& messages, std::string_view more = {}, uint32_t max_tokens = 4) {
    const std::string body =
        fmt::format(R"({{"model": "{}", "messages": [{}], "max_tokens": {}, "ignore_eos": true{}}})", model,
                    fmt::join(messages, ","), max_tokens, more);
    return send({"POST", "/v1/chat/completions", headers, body});
  }

  Client ask(const Messages& messages, std::string_view more = {}) {
    Client client = await(begin(messages, more));
    EXPECT_TRUE(client->succeeded()) << client->body;
    return client;
  }

  Client get(const std::string& path) { return await(send({"GET", path, headers})); }
  Client explain(const Client& reply) {
    return get(fmt::format("/reprise/calls/{}", reply->documents.front().root().at("id").as_string()));
  }

  /// A reply's miss as JSON, or `none`.
  static std::string miss_of(const Client& reply) {
    const auto miss = reply->last().at("reprise").find("miss");
    return miss ? miss->dump() : "none";
  }

  std::string model = "toy";
  Headers headers;
};

}  // namespace reprise::explained
