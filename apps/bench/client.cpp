#include "apps/bench/client.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/net/origin.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise::bench {
namespace {

constexpr std::chrono::seconds connect_timeout{10};

std::string base_url(std::string_view url) {
  return (url.contains("://") ? "" : "http://") + without_api_suffix(url);
}

std::string body_of(const ChatCall& call, const Endpoint& endpoint) {
  JsonWriter json;
  json.object([&] {
    json.field("model", endpoint.model);
    json.key("messages").array([&] {
      for (const PromptMessage& message : call.messages) {
        json.object([&] {
          json.field("role", message.role);
          json.field("content", message.content);
        });
      }
    });
    json.field("user", call.user);
    json.field("max_tokens", call.reply_tokens);
    json.field("temperature", 0);
    if (endpoint.ignores_eos) json.field("ignore_eos", true);
    json.field("stream", true);
    json.key("stream_options").object([&] { json.field("include_usage", true); });
  });
  return json.take();
}

}  // namespace

std::string Endpoint::address() const {
  const std::string base = base_url(url);
  const auto parsed = ParsedUrl::parse(base);
  const bool is_http = base.starts_with("http://") || base.starts_with("https://");
  if (!parsed || !is_http || base.find_first_of("?#") != std::string::npos)
    throw Error::invalid("--url must be like http://HOST:PORT, not " + in_quotes(url));
  return without_api_suffix(parsed->without_credentials);
}

CurlRequest Client::request_for(std::string_view path, std::chrono::seconds stall_timeout) const {
  return {.url = base_url(endpoint_.url).append(path),
          .bearer_token = endpoint_.api_key,
          .uses_proxy = false,  // A proxy would be measured too.
          .ca_file = endpoint_.ca_file,
          .connect_timeout = connect_timeout,
          .stall_timeout = stall_timeout};
}

void Client::check(const CurlResponse& response, std::string_view path) const {
  response.rethrow_body_error();
  if (const auto& failure = response.failure) {
    // The details vary, so leaving them out lets the report count like failures together.
    if (failure->kind == CurlFailure::Kind::connection_broken)
      throw Error::invalid(fmt::format("{} broke off: {}", path, failure->summary));
    throw Error(Remedy::fix_request, fmt::format("cannot reach {}: {}", endpoint_.address(), failure->detail),
                std::string(unreachable));
  }
  const long status = response.status();
  if (status == 200) return;
  const std::string message =
      fmt::format("{} answered {}: {}", path, status, error_message_in(response.body));
  if (status == 401 || status == 403) throw Error::invalid(message + "; check --api-key or OPENAI_API_KEY");
  if (status != 429 && status != 503 && status != 529) throw Error::invalid(message);
  const std::chrono::seconds longest(static_cast<int64_t>(limits::run_seconds));
  throw Error::overloaded(message).with_retry_after(std::clamp(response.retry_after(), {}, longest));
}

void Client::start(const ChatCall& call, OnEnd on_end, OnChunks on_chunks) {
  static constexpr std::string_view path = "/v1/chat/completions";
  CurlRequest request = request_for(path, call.stall_timeout);
  request.json = body_of(call, endpoint_);
  request.headers = call.headers;
  const auto reader = std::make_shared<ReplyReader>(now());
  request.on_body = [reader, on_chunks = std::move(on_chunks)](const CurlResponse& /*head*/,
                                                               std::string_view bytes) {
    const Time arrived = now();
    if (const size_t chunks = reader->feed(bytes, arrived); chunks > 0 && on_chunks)
      on_chunks(chunks, arrived);
  };
  curl_.start(std::move(request), [this, reader, on_end = std::move(on_end)](const CurlResponse& response) {
    Result<Reply> outcome;
    try {
      check(response, path);
      outcome = std::move(*reader).finish();
    } catch (const Error& error) {
      outcome = std::unexpected(error);
    }
    on_end(std::move(outcome));
  });
}

void Client::poll(Time deadline) {
  curl_.poll(std::chrono::ceil<std::chrono::milliseconds>(deadline - now()));
}

void Client::wait_until(const std::function<bool()>& is_done, Time deadline) {
  while (!is_done() && !is_stopped()) poll(deadline);
  if (!is_stopped()) return;
  curl_.cancel_all();
  throw interrupted();
}

std::vector<Reply> Client::complete_all(const std::vector<ChatCall>& calls) {
  std::vector<Result<Reply>> outcomes;
  for (const ChatCall& call : calls)
    start(call, [&](Result<Reply> outcome) { outcomes.push_back(std::move(outcome)); });
  wait_until([&] { return outcomes.size() == calls.size(); });
  std::vector<Reply> replies;
  for (Result<Reply>& outcome : outcomes) {
    if (!outcome) throw Error(outcome.error());
    replies.push_back(*std::move(outcome));
  }
  return replies;
}

std::string Client::get(std::string_view path) {
  const std::optional<CurlResponse> response = curl_.perform(request_for(path, connect_timeout));
  if (!response) throw interrupted();
  check(*response, path);
  return response->body;
}

void Client::sleep(Seconds length) {
  const Time end = after(now(), length);
  wait_until([&] { return now() >= end; }, end);
}

}  // namespace reprise::bench
