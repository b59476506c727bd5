#pragma once

#include "apps/bench/client.hpp"

/// Three fixed workloads, whose figures docs/reference/benchmarks.md quotes. By default they give the server
/// no hint of session or class. Each returns a JSON object, and throws an `Error` if a call fails.
namespace reprise::bench {

struct PresetOptions {
  uint64_t seed = 1;
  /// Calls or loops at once.
  uint32_t agents = 8;
  uint32_t turns = 6;
  /// The interactive calls to make alone, and again during the flood.
  uint32_t probes = 30;
  /// The long part of a prompt.
  uint32_t words = 1500;
  /// What each turn of a loop adds, as a tool's result.
  uint32_t append_words = 60;
  uint32_t reply_tokens = 8;
  /// Whether the agents' calls send `x-reprise-class: agent`.
  bool names_class = false;
};

/// Tool loops that share a system prompt, each with a growing history.
std::string measure_agents(const Endpoint& endpoint, const PresetOptions& size, const std::stop_token& stop);
/// Sub-agents that fork at once from one long, new context.
std::string measure_fanout(const Endpoint& endpoint, const PresetOptions& size, const std::stop_token& stop);
/// Interactive calls, first alone and then beside an agent that floods the server with long, uncached
/// prompts.
std::string measure_noisy(const Endpoint& endpoint, const PresetOptions& size, const std::stop_token& stop);

}  // namespace reprise::bench
