#include "apps/gateway/api/model_cards.hpp"

#include <fmt/chrono.h>

#include "schema/util/json_writer.hpp"

namespace reprise {

ModelCard card_of(const NamedModel& named, const ClusterView& cluster, int64_t created_s) {
  ModelCard card{.id = named.name(), .created_s = created_s};
  for (const WorkerStatus& worker : cluster.workers | std::views::values) {
    if (worker.model == named.model->name && worker.load.is_serving())
      card.context_tokens = std::max(card.context_tokens, worker.load.context_tokens);
  }
  if (card.context_tokens == 0 && cluster.has_scaler(named.model->name))
    card.context_tokens = named.model->context_tokens;
  return card;
}

std::vector<ModelCard> cards_of(const ModelCatalog& catalog, const ClusterView& cluster, int64_t created_s) {
  std::vector<ModelCard> cards;
  for (const std::string& name : catalog.names()) {
    const std::shared_ptr<const TextModel> model = catalog.find(name);
    if (!model || !(cluster.has_worker(name) || cluster.has_scaler(name))) continue;
    cards.push_back(card_of({model}, cluster, created_s));
    if (!model->upstream) continue;
    for (const std::string& adapter : model->upstream->workers_without_adapter | std::views::keys)
      cards.push_back(card_of({model, adapter}, cluster, created_s));
  }
  return cards;
}

std::string model_card(const ModelCard& card, Vendor vendor) {
  JsonWriter json;
  json.object([&] {
    json.field("id", card.id);
    if (vendor == Vendor::openai) {
      json.field("object", "model");
      json.field("created", card.created_s);
      json.field("owned_by", "reprise");
      json.field("max_model_len", card.context_tokens);
    } else {
      json.field("type", "model");
      json.field("display_name", card.id);
      json.field("created_at",
                 fmt::format("{:%FT%TZ}", std::chrono::sys_seconds(std::chrono::seconds(card.created_s))));
      json.field("lifecycle", "active");
      json.field("max_input_tokens", card.context_tokens);
    }
  });
  return json.take();
}

std::string model_list(std::span<const ModelCard> cards, Vendor vendor) {
  JsonWriter json;
  json.object([&] {
    if (vendor == Vendor::openai) {
      json.field("object", "list");
    } else {
      json.field("has_more", false);
      cards.empty() ? json.field("first_id", nullptr) : json.field("first_id", cards.front().id);
      cards.empty() ? json.field("last_id", nullptr) : json.field("last_id", cards.back().id);
    }
    json.key("data").array([&] {
      for (const ModelCard& card : cards) json.raw(model_card(card, vendor));
    });
  });
  return json.take();
}

}  // namespace reprise
