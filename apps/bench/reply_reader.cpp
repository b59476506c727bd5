#include "apps/bench/reply_reader.hpp"

#include "schema/limits.hpp"
#include "schema/util/server_events.hpp"

namespace reprise::bench {
namespace {

std::string_view text_at(const Json& object, std::string_view key) {
  const auto text = object.find(key);
  return text ? text->as_string() : "";
}

}  // namespace

size_t ReplyReader::feed(std::string_view bytes, Time now) {
  const size_t before = reply_.chunks.size();
  const std::string events = take_complete_events(pending_, std::string(bytes));
  for (const std::string_view event : server_events(events)) read_event(data_of(event), now);
  if (pending_.size() + reply_.text.size() > limits::http_body_bytes)
    throw Error::invalid("the reply is too long");
  return reply_.chunks.size() - before;
}

void ReplyReader::read_event(std::string_view data, Time now) {
  if (data.empty() || data.starts_with("[DONE]")) return;
  has_events_ = true;
  const JsonDocument document(data, "an event of the stream");
  const Json event = document.root();
  if (event.find("error")) throw Error::invalid("the stream ended with the error " + error_message_in(data));
  if (const auto choices = event.find("choices")) {
    for (const Json& choice : choices->items()) read_choice(choice, now);
  }
  if (const auto usage = event.find("usage")) read_usage(*usage);
  if (const auto own = event.find("reprise")) reply_.worker = text_at(*own, "worker");
}

void ReplyReader::read_choice(const Json& choice, Time now) {
  if (choice.find("finish_reason")) reply_.finished = now;
  const auto delta = choice.find("delta");
  if (!delta) return;
  reply_.text += text_at(*delta, "content");
  for (const std::string_view key : {"content", "reasoning_content", "reasoning"}) {
    if (text_at(*delta, key).empty()) continue;
    reply_.chunks.push_back(now);
    break;
  }
}

void ReplyReader::read_usage(const Json& usage) {
  has_usage_ = true;
  reply_.prompt_tokens = usage.at("prompt_tokens").as_uint32();
  reply_.reply_tokens = usage.at("completion_tokens").as_uint32();
  const auto details = usage.find("prompt_tokens_details");
  if (const auto cached = details ? details->find("cached_tokens") : std::nullopt)
    reply_.cached_tokens = cached->as_uint32(0, reply_.prompt_tokens);
}

Reply ReplyReader::finish() && {
  if (!has_events_) throw Error::invalid("the reply is not a stream of server-sent events");
  if (reply_.chunks.empty() && !reply_.finished) throw Error::invalid("the stream ended without a token");
  if (!has_usage_) throw Error::invalid("the stream ended without the usage that stream_options asks for");
  reply_.first_token = reply_.chunks.empty() ? *reply_.finished : reply_.chunks.front();
  return std::move(reply_);
}

std::string error_message_in(std::string_view body) {
  try {
    const JsonDocument document(body);
    const Json error = document.root().find("error").value_or(document.root());
    return in_quotes((error.is(Json::Type::object) ? error.at("message") : error).as_string());
  } catch (const Error&) {
    return in_quotes(body);
  }
}

}  // namespace reprise::bench
