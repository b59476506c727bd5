#include <array>

#include "actors/session/explain/comparison.hpp"
#include "actors/text/reply_text.hpp"
#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/reprise_object.hpp"
#include "apps/node/model_store.hpp"
#include "apps/reprise/inspect/explain.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

struct Body {
  CacheInputs inputs;
  std::vector<std::string> places;
};

Body read_body(const std::filesystem::path& file, WallTime date) {
  const JsonDocument document = JsonDocument::load(file);
  const Json body = document.root();
  if (const auto earlier = body.find("previous_response_id"))
    throw earlier->invalid("names a history that only the gateway has; explain the reply's id instead");
  ApiRequest request = read_request(detect_api(body), body);
  if (request.calls.size() != 1) throw body.at("prompt").invalid("must be a single prompt to be compared");
  Call& call = request.calls.front();
  const auto model = body.find("model");
  return {{model ? std::string(model->as_string()) : "", {}, call.cache_salt, std::move(call.prompt), date},
          std::move(request.places)};
}

std::shared_ptr<const TextModel> load_model(const std::string& name) {
  log::start(log::Level::info);
  const ClusterSpec no_cluster{};
  return ModelStore(no_cluster, {}).load_text(name);
}

/// The text around `offset`, cut at UTF-8 character boundaries.
std::string excerpt(std::string_view text, size_t offset) {
  constexpr size_t context_bytes = 40;
  const auto character_at = [&](size_t index) {
    index = std::min(index, text.size());
    while (index > 0 && index < text.size() && (text[index] & 0xC0) == 0x80) --index;
    return index;
  };
  const size_t begin = character_at(offset - std::min(offset, context_bytes));
  return repair_utf8(text.substr(begin, character_at(offset + context_bytes) - begin));
}

void write_counts(JsonWriter& json, const char* unit, size_t before, size_t after, size_t shared) {
  json.key(unit).object([&] {
    json.field("earlier", before);
    json.field("later", after);
    json.field("shared", shared);
  });
}

void write_divergence(JsonWriter& json, const Comparison& comparison, const Body& later,
                      const Comparison::TokenCounts* tokens) {
  constexpr std::array kinds{"edit", "replacement", "fork"};
  const Divergence& divergence = *comparison.divergence();
  json.key("divergence").object([&] {
    json.field("kind", kinds.at(std::to_underlying(divergence.kind)));
    json.field("reason", to_string(divergence.reason));
    if (tokens != nullptr) json.field("token", tokens->shared);
    if (const auto& message = divergence.message)
      write_message_place(json, *message, later.places.at(message->index));
    if (divergence.cause != MissCause::none) json.field("culprit", to_string(divergence.cause));
    if (comparison.text_after().empty()) return;
    json.field("earlier", excerpt(comparison.text_before(), comparison.same_bytes()));
    json.field("later", excerpt(comparison.text_after(), comparison.same_bytes()));
  });
}

}  // namespace

std::string compare_bodies(const std::filesystem::path& earlier, const std::filesystem::path& later,
                           const std::string& model) {
  const WallTime date = std::chrono::system_clock::now();
  const Body before = read_body(earlier, date);
  const Body after = read_body(later, date);
  const std::shared_ptr<const TextModel> text = model.empty() ? nullptr : load_model(model);
  const auto both = [&]<class Kind>() {
    return std::holds_alternative<Kind>(before.inputs.prompt) &&
           std::holds_alternative<Kind>(after.inputs.prompt);
  };
  if (text && !text->chat_template && both.operator()<Chat>())
    throw Error::invalid(in_quotes(model) + " has no chat template; leave out --model");

  const Comparison comparison(before.inputs, after.inputs, text.get());
  const bool has_tokens = text || both.operator()<Tokens>();
  const Comparison::TokenCounts counts = has_tokens ? comparison.count_tokens() : Comparison::TokenCounts();
  const Comparison::TokenCounts* tokens = has_tokens ? &counts : nullptr;
  JsonWriter json;
  json.object([&] {
    if (tokens != nullptr) write_counts(json, "tokens", tokens->before, tokens->after, tokens->shared);
    if (!comparison.text_after().empty()) {
      write_counts(json, "bytes", comparison.text_before().size(), comparison.text_after().size(),
                   comparison.same_bytes());
    }
    comparison.divergence() ? write_divergence(json, comparison, after, tokens)
                            : json.field("divergence", nullptr);
  });
  return json.take();
}

}  // namespace reprise
