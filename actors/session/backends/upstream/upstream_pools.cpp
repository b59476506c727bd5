#include "actors/session/backends/upstream/upstream_pools.hpp"

#include <algorithm>
#include <ranges>

namespace reprise {

void UpstreamPools::note(const Address& worker, const std::string& model, UpstreamModelInfo traits) {
  pools_[model][worker] = std::move(traits);
}

void UpstreamPools::forget(const Address& worker, const std::string& model) {
  auto& pool = pools_[model];
  pool.erase(worker);
  if (pool.empty()) pools_.erase(model);
}

std::string UpstreamPools::tokenizer_of(const std::string& model) const {
  std::string chosen;
  if (!pools_.contains(model)) return chosen;
  for (const UpstreamModelInfo& traits : pools_.at(model) | std::views::values)
    chosen = std::max(chosen, traits.tokenizer);
  return chosen;
}

std::optional<TextModel> UpstreamPools::model_of(const std::string& model, const TextModel* text) const {
  const auto found = pools_.find(model);
  if (found == pools_.end()) return std::nullopt;
  TextModel made{.name = model};
  if (text != nullptr) {
    made.tokenizer = text->tokenizer;
    made.chat_template = text->chat_template.transform(&ChatTemplate::without_inlining);
  }
  UpstreamPool& pool = made.upstream.emplace(found->second.begin()->second.features);
  for (const UpstreamModelInfo& traits : found->second | std::views::values) {
    made.context_tokens = std::max(made.context_tokens, traits.context_tokens);
    EngineFeatures& shared = pool.features;
    shared.accepts_later_system_messages &= traits.features.accepts_later_system_messages;
    shared.takes_images &= traits.features.takes_images;
    shared.takes_named_tool &= traits.features.takes_named_tool;
    if (shared.budget_field != traits.features.budget_field) shared.budget_field.clear();
    for (const std::string& adapter : traits.adapters) pool.workers_without_adapter.try_emplace(adapter);
  }
  for (auto& [adapter, lacking] : pool.workers_without_adapter) {
    for (const auto& [worker, traits] : found->second) {
      if (!std::ranges::contains(traits.adapters, adapter)) lacking.push_back(worker);
    }
  }
  return made;
}

}  // namespace reprise
