#include "actors/upstream/health/upstream_info.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <ranges>

#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

uint32_t listed_context(const Json& entry) {
  for (const char* key : {"max_model_len", "context_length", "context_window"}) {
    if (const auto tokens = entry.find(key)) return tokens->as_uint32();
  }
  return 0;
}

/// One line of Prometheus' text format.
struct Sample {
  /// Without the engine's prefix.
  std::string_view name;
  std::string_view labels;
  double value = 0;

  std::string_view label(std::string_view key) const {
    for (size_t at = labels.find(key); at != labels.npos; at = labels.find(key, at + 1)) {
      const std::string_view rest = labels.substr(at + key.size());
      if ((at == 0 || labels[at - 1] == ',') && rest.starts_with("=\""))
        return rest.substr(2, rest.find('"', 2) - 2);
    }
    return {};
  }

  uint32_t count(std::string_view key) const {
    const std::string_view digits = label(key);
    uint32_t number = 0;
    std::from_chars(digits.begin(), digits.end(), number);
    return number;
  }

  uint32_t whole() const { return static_cast<uint32_t>(std::clamp(value, 0.0, 1e9)); }
};

std::optional<Sample> sample_in(std::string_view line) {
  constexpr std::array<std::string_view, 4> prefixes{"vllm:", "sglang:", "sglang_", "llamacpp:"};
  const auto* prefix = std::ranges::find_if(prefixes, [&](auto start) { return line.starts_with(start); });
  const size_t name_end = line.find_first_of("{ ");
  if (prefix == prefixes.end() || name_end == line.npos) return std::nullopt;
  Sample sample{line.substr(prefix->size(), name_end - prefix->size())};
  const size_t value_start = line[name_end] == '{' ? line.rfind("} ") + 2 : name_end + 1;
  if (value_start <= name_end) return std::nullopt;
  if (line[name_end] == '{') sample.labels = line.substr(name_end + 1, value_start - name_end - 3);
  const std::string_view value = line.substr(value_start);
  const bool is_number = std::from_chars(value.begin(), value.end(), sample.value).ec == std::errc();
  return is_number && sample.value >= 0 ? std::optional(sample) : std::nullopt;
}

void note_sample(const Sample& sample, EngineMetrics& metrics) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, sample.name);
  };
  if (is_among({"num_requests_waiting", "num_queue_reqs", "requests_deferred"})) {
    metrics.waiting = metrics.waiting.value_or(0) + sample.whole();
  } else if (is_among({"prompt_tokens_total", "generation_tokens_total", "realtime_tokens_total",
                       "n_decode_total"})) {
    metrics.work = metrics.work.value_or(0) + sample.value;
  } else if (sample.name == "max_total_num_tokens") {
    metrics.kv_tokens = sample.whole();
  } else if (sample.name == "page_size") {
    metrics.block_tokens = sample.whole();
  } else if (sample.name == "cache_config_info") {
    metrics.block_tokens = std::max(sample.count("block_size"), sample.count("page_size"));
    const uint64_t blocks = std::max(sample.count("num_gpu_blocks"), sample.count("num_pages"));
    metrics.kv_tokens = std::max(metrics.kv_tokens, blocks * metrics.block_tokens);
    metrics.caches_prefixes = sample.label("enable_prefix_caching") != "False";
  }
}

}  // namespace

std::string_view to_string(EngineKind kind) {
  constexpr std::array names{"other", "vllm", "sglang", "llama-server"};
  return names.at(std::to_underlying(kind));
}

ModelListing ModelListing::read(const Json& body) {
  static const std::map<std::string_view, EngineKind> by_owner{
      {"vllm", EngineKind::vllm}, {"sglang", EngineKind::sglang}, {"llamacpp", EngineKind::llama_server}};
  ModelListing listing;
  const std::vector<Json> entries = body.at("data").items();
  for (const Json& entry : entries) {
    if (const auto kind = by_owner.find(string_or_empty(entry, "owned_by")); kind != by_owner.end())
      listing.kind = kind->second;
    if (!string_or_empty(entry, "parent").empty()) continue;
    // vLLM lists one model under each of its names.
    ServedModel model{std::string(entry.at("id").as_string()), std::string(string_or_empty(entry, "root")),
                      listed_context(entry)};
    if (model.root.empty() || !std::ranges::contains(listing.models, model.root, &ServedModel::root))
      listing.models.push_back(std::move(model));
  }
  for (const Json& entry : entries) {
    const auto base = std::ranges::find(listing.models, string_or_empty(entry, "parent"), &ServedModel::name);
    if (base != listing.models.end())
      base->adapters.push_back(
          {std::string(entry.at("id").as_string()), std::string(string_or_empty(entry, "root"))});
  }
  if (listing.models.empty()) throw body.at("data").invalid("lists no model");
  return listing;
}

EngineMetrics EngineMetrics::read(std::string_view text, std::optional<uint32_t> rank) {
  EngineMetrics metrics;
  for (const auto line : std::views::split(text, '\n')) {
    const std::optional<Sample> sample = sample_in(std::string_view(line));
    if (!sample) continue;
    const std::string_view rank_label = sample->label("engine").empty() ? "dp_rank" : "engine";
    if (!rank || sample->label(rank_label).empty() || sample->count(rank_label) == *rank)
      note_sample(*sample, metrics);
  }
  return metrics;
}

std::vector<std::string> UpstreamInfo::missing_flags(bool has_events) const {
  struct Flags {
    const char* tools;
    const char* caching;
    const char* reports;
    const char* metrics;
    const char* events;
  };
  constexpr std::array by_kind{
      Flags{},
      Flags{"--enable-auto-tool-choice --tool-call-parser", "--enable-prefix-caching",
            "--enable-prompt-tokens-details", "metrics (drop --disable-log-stats)", "--kv-events-config"},
      Flags{"--tool-call-parser", nullptr, "--enable-cache-report", "--enable-metrics", "--kv-events-config"},
      Flags{"--jinja", nullptr, "--cache-prompt", "--metrics"}};
  const Flags& flags = by_kind.at(std::to_underlying(kind));
  std::vector<std::string> lacking;
  for (const auto& [has_it, flag] :
       {std::pair(parses_tools, flags.tools), std::pair(metrics.caches_prefixes, flags.caching),
        std::pair(reports_cached_tokens, flags.reports),
        std::pair(metrics.waiting.has_value(), flags.metrics), std::pair(has_events, flags.events)}) {
    if (!has_it && flag != nullptr) lacking.emplace_back(flag);
  }
  return lacking;
}

}  // namespace reprise
