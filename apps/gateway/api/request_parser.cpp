#include "apps/gateway/api/request_parser.hpp"

#include <fmt/format.h>

#include "apps/gateway/api/hints.hpp"
#include "apps/gateway/api/passthrough/passthrough_request.hpp"
#include "apps/gateway/api/request_fields.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// Estimates the memory that all copies of a request's messages take beside their text. It can far exceed the
/// body.
size_t overhead_bytes_of(const ApiRequest& request) {
  constexpr size_t part_bytes = 512;
  const Chat* chat = std::get_if<Chat>(&request.calls.front().prompt);
  size_t parts = request.calls.size();
  for (const ChatMessage& message : chat != nullptr ? chat->messages : std::span<const ChatMessage>())
    parts += 1 + message.tool_calls.size() + message.attachments.size();
  return parts * part_bytes;
}

}  // namespace

AcceptedRequest RequestParser::accept(Api api, Purpose purpose, const Tenant& tenant, HttpRequest& http,
                                      Time now) {
  const JsonDocument document = parse_body(http);
  const Json body = document.root();
  refuse_repeated_members(body);
  const auto model_name = body.find("model");
  const NamedModel named = find_model(model_name ? model_name->as_string() : "");
  AcceptedRequest accepted{.model = named.model, .session_names = SessionNames::read(http, body)};
  size_t referred_bytes = 0;
  const auto find_reply = [&](const std::string& id) {
    const ChatMessage* stored = responses_.reply_of(tenant.id, id);
    if (stored != nullptr) referred_bytes += memory_bytes_of(*stored);
    return stored;
  };
  ApiRequest& request = accepted.request =
      read_for(named, api, {.purpose = purpose, .find_reply = find_reply}, body, http);
  if (tenant.quota.calls > 0 && request.calls.size() > tenant.quota.calls) {
    throw Error::invalid(
        fmt::format("each prompt is a call, and this tenant may have {} in flight", tenant.quota.calls),
        "prompt");
  }
  if (request.responses.store) accepted.turn = ResponseStore::turn_of(request);
  const size_t history_bytes = responses_.prepend_history(tenant.id, request, now);
  const size_t bytes = referred_bytes + history_bytes + overhead_bytes_of(request);
  if (bytes > limits::http_uncounted_bytes) {
    accepted.conversation_reservation = std::make_unique<BodyBudget::Reservation>(conversations_, tenant.id);
    if (!accepted.conversation_reservation->grow_to(bytes))
      throw Error::overloaded("too many long conversations are in progress; try again shortly");
  }

  const Hints hints(http, body);
  for (Call& call : request.calls) {
    call.forwarding.trace = {http.header("traceparent"), http.header("tracestate")};
    call.wants_prefix_hashes = options_.recorder != nullptr;
    hints.apply(call, !accepted.session_names.parent.empty());
    tenant.apply_to(call);
  }
  return accepted;
}

ApiRequest RequestParser::read_for(const NamedModel& named, Api api, ReadOptions options, const Json& body,
                                   HttpRequest& http) {
  if (!named.model->upstream) {
    options.defaults = named.model->default_sampling;
    options.defaults.seed = draw_seed_();
    return read_request(api, body, options);
  }

  if (named.model->upstream->features.takes_images) options.media = Media::translated;
  const bool is_passthrough = api == Api::chat || api == Api::completions;
  ApiRequest request = is_passthrough ? read_passthrough_request(api, body, std::move(http.body), named)
                                      : read_request(api, body, options);
  Forwarding& forwarding = request.calls.front().forwarding;
  forwarding.adapter = named.adapter;
  if (!is_passthrough) forwarding.fields = sampling_fields(body);
  return request;
}

}  // namespace reprise
