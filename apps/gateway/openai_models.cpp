#include "apps/gateway/openai_models.hpp"

#include "schema/json_writer.hpp"

namespace reprise {

std::string model_card(const ModelCard& card) {
  JsonWriter json;
  json.object([&] {
    json.field("id", card.id);
    json.field("object", "model");
    json.field("created", card.created_s);
    json.field("owned_by", "reprise");
    json.field("max_model_len", card.context_tokens);
  });
  return json.take();
}

std::string model_list(std::span<const ModelCard> cards) {
  JsonWriter json;
  json.object([&] {
    json.field("object", "list");
    json.key("data").array([&] {
      for (const ModelCard& card : cards) json.raw(model_card(card));
    });
  });
  return json.take();
}

}  // namespace reprise
