#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/block_key.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json.hpp"

namespace reprise {

enum class EngineKind : uint8_t { other, vllm, sglang, llama_server };

std::string_view to_string(EngineKind kind);

struct Adapter {
  std::string name;
  /// Where its weights were loaded from.
  std::string root;

  bool operator==(const Adapter&) const = default;
};

/// A base model, as `/v1/models` lists it.
struct ServedModel {
  std::string name;
  /// The hub id or the folder that it was loaded from, if the engine says.
  std::string root;
  /// 0 if the engine does not say.
  uint32_t context_tokens = 0;
  std::vector<Adapter> adapters;
};

struct ModelListing {
  /// Throws an `Error` if it is not a list of models, or has none.
  static ModelListing read(const Json& body);

  EngineKind kind = EngineKind::other;
  std::vector<ServedModel> models;
};

/// The figures in an engine's `/metrics`, for one rank or all. A count is absent if the engine has no such
/// metric.
struct EngineMetrics {
  static EngineMetrics read(std::string_view text, std::optional<uint32_t> rank = {});

  std::optional<uint32_t> waiting;
  /// A sum of counters that grows whenever the engine makes progress.
  std::optional<double> work;
  /// 0 where they are not known.
  uint32_t block_tokens = 0;
  uint64_t kv_tokens = 0;
  bool caches_prefixes = true;
};

/// What the probe has detected about one model of one upstream.
struct UpstreamInfo {
  /// The engine's name for a LoRA adapter.
  std::string name_of(const std::string& adapter) const {
    return kind == EngineKind::sglang ? model.name + ":" + adapter : adapter;
  }
  /// The engine flags that are not set, and that tool calls or good routing need.
  std::vector<std::string> missing_flags(bool has_events) const;
  /// Whether it keeps the caches of different `cache_salt`s apart.
  bool honours_cache_salt() const { return kind == EngineKind::vllm || kind == EngineKind::sglang; }

  EngineKind kind = EngineKind::other;
  ServedModel model;
  bool has_health = false;
  EngineMetrics metrics;
  /// llama-server's; 0 for any other engine.
  uint32_t slots = 0;
  bool shows_slots = false;
  /// Whether it has vLLM's `/is_sleeping`.
  bool may_sleep = false;
  /// Whether an idle slot keeps its prompt. If not, the server moves it to a cache that naming a slot
  /// bypasses.
  bool keeps_slots = false;
  bool reports_cached_tokens = false;
  EngineFeatures features;
  /// Whether it takes a call that offers tools.
  bool parses_tools = true;
  /// The block format of the engine's connector, if it has one.
  std::optional<FormatId> connector_format;
  /// Measured by the probe. The defaults are those of a large model on a GPU.
  double prompt_token_s = 1e-4;
  double step_s = 0.02;
};

}  // namespace reprise
