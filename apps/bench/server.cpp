#include "apps/bench/server.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "apps/bench/words.hpp"

namespace reprise::bench {
namespace {

struct ListedModel {
  std::string id;
  std::optional<uint32_t> context_tokens;
};

/// The endpoint's model, or else the first.
ListedModel find_model(const Endpoint& endpoint, const std::stop_token& stop) {
  const std::string source = endpoint.address() + "/v1/models";
  const JsonDocument list(Client(endpoint, stop).get("/v1/models"), source);
  const std::vector<Json> models = list.root().at("data").items();
  if (models.empty()) throw Error::invalid(source + " lists no model");
  const auto named = std::ranges::find(models, std::string_view(endpoint.model),
                                       [](const Json& model) { return model.at("id").as_string(); });
  // A server of one model may take any name for it.
  if (named == models.end() && !endpoint.model.empty() && models.size() > 1) return {endpoint.model};
  const Json& model = named == models.end() ? models.front() : *named;
  ListedModel found{endpoint.model.empty() ? std::string(model.at("id").as_string()) : endpoint.model};
  for (const std::string_view key : {"context_window", "context_length", "max_model_len"}) {
    if (const auto tokens = model.find(key)) found.context_tokens = tokens->as_uint32(1);
  }
  return found;
}

uint32_t tokens_of(Client& client, const std::string& text) {
  constexpr int max_attempts = 3;
  constexpr Seconds max_backoff{10};
  const ChatCall call{{{"user", text}}, "probe", 1, {}, std::chrono::minutes(2)};
  for (int tries = 1;; ++tries) {
    try {
      return client.complete(call).prompt_tokens;
    } catch (const Error& error) {
      if (error.remedy() != Remedy::back_off || tries == max_attempts) throw;
      client.sleep(std::clamp<Seconds>(error.retry_after(), Seconds(1), max_backoff));
    }
  }
}

}  // namespace

Endpoint with_model(Endpoint endpoint, const std::stop_token& stop) {
  endpoint.address();  // Throws if the URL is invalid.
  if (endpoint.model.empty()) endpoint.model = find_model(endpoint, stop).id;
  return endpoint;
}

Server Server::probe(Endpoint endpoint, std::optional<uint32_t> context_tokens, const std::stop_token& stop) {
  const std::string address = endpoint.address();
  if (endpoint.model.empty() || !context_tokens) {
    const ListedModel model = find_model(endpoint, stop);
    endpoint.model = model.id;
    if (model.context_tokens)
      context_tokens = std::min(*model.context_tokens, context_tokens.value_or(*model.context_tokens));
  }
  if (!context_tokens) {
    throw Error::invalid(fmt::format("{} does not say how long the context of {} is; give it as --context",
                                     address, in_quotes(endpoint.model)));
  }

  Client client(endpoint, stop);
  const std::string words = Words().all();
  const double once = tokens_of(client, words);
  const double per_word = (tokens_of(client, words + ' ' + words) - once) / workload::Request::vocab_size;
  if (per_word <= 0) throw Error::invalid(address + " counts no more prompt_tokens for a longer prompt");
  const double added = std::max(once - per_word * workload::Request::vocab_size, 0.0);
  return {std::move(endpoint), *context_tokens, static_cast<uint32_t>(std::round(added)), per_word};
}

uint32_t Server::max_call_tokens() const {
  if (tokens_per_word <= 1) return context_tokens;
  // Some words are split, and a prompt may have more than its share of them.
  constexpr double margin = 1.05;
  return static_cast<uint32_t>(context_tokens / (tokens_per_word * margin));
}

}  // namespace reprise::bench
