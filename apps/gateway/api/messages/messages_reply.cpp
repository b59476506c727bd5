#include <fmt/format.h>

#include <algorithm>

#include "actors/text/chat/call_arguments.hpp"
#include "apps/gateway/api/item_writer.hpp"
#include "schema/tool_call_id.hpp"

namespace reprise {
namespace {

/// Writes replies for Anthropic's Messages API.
class MessagesWriter : public ItemWriter {
 public:
  MessagesWriter(const ApiRequest& request, ReplyContext context)
      : ItemWriter("msg_", request, std::move(context)), is_cache_warmup_(request.is_cache_warmup) {}

  void begin(const Delta& first) override {
    const Usage so_far{.prompt_tokens = first.prompt_tokens, .cached_tokens = first.cached_tokens};
    emit("message_start", [&](JsonWriter& json) {
      json.key("message").object([&] {
        write_message(json, so_far);
        json.field("stop_reason", nullptr);
        json.field("stop_sequence", nullptr);
      });
    });
  }

  void add(size_t call, const Delta& delta) override {
    if (!is_cache_warmup_) ItemWriter::add(call, delta);
  }

  void finish(const Usage& usage) override {
    if (streams()) {
      emit("message_delta", [&](JsonWriter& json) {
        json.key("delta").object([&] { write_stop(json); });
        write_usage(json, usage);
        write_reprise(json, usage);
      });
      return emit("message_stop", [](JsonWriter&) {});
    }
    JsonWriter json;
    json.object([&] {
      write_message(json, usage);
      write_stop(json);
      write_reprise(json, usage);
    });
    write(json.text());
  }

  void keep_alive() override {
    emit("ping", [](JsonWriter&) {});
  }

  void fail(const Error& error) override {
    write_event("error", error_response(error, Vendor::anthropic).body);
  }

 private:
  void on_open(const Item& item) override {
    emit("content_block_start", [&](JsonWriter& json) {
      json.field("index", item.index);
      json.key("content_block").object([&] { write_block(json, item); });
    });
  }

  void on_piece(const Item& item, std::string_view piece) override {
    if (item.kind == Kind::reasoning) return emit_delta(item, "thinking_delta", "thinking", piece);
    if (item.kind == Kind::text) return emit_delta(item, "text_delta", "text", piece);
    emit_delta(item, "input_json_delta", "partial_json", piece);
  }

  void on_close(const Item& item) override {
    if (item.kind == Kind::reasoning) emit_delta(item, "signature_delta", "signature", signature);
    emit("content_block_stop", [&](JsonWriter& json) { json.field("index", item.index); });
  }

  void emit_delta(const Item& item, std::string_view type, std::string_view key, std::string_view piece) {
    emit("content_block_delta", [&](JsonWriter& json) {
      json.field("index", item.index);
      json.key("delta").object([&] {
        json.field("type", type);
        json.field(key, piece);
      });
    });
  }

  void write_block(JsonWriter& json, const Item& item) const {
    if (item.kind == Kind::reasoning) {
      json.field("type", "thinking");
      json.field("thinking", item.text);
      json.field("signature", item.is_open ? "" : signature);
    } else if (item.kind == Kind::text) {
      json.field("type", "text");
      json.field("text", item.text);
    } else {
      json.field("type", "tool_use");
      json.field("id", tool_call_id(fmt::format("toolu_{}_{}", to_string(context().id), item.index),
                                    item.engine_id));
      json.field("name", item.name);
      const std::string input = item.is_broken ? wrap_invalid_arguments(item.text) : item.text;
      json.key("input").raw(item.is_open ? "{}" : input);
    }
  }

  void write_message(JsonWriter& json, const Usage& usage) const {
    json.field("id", id());
    json.field("type", "message");
    json.field("role", "assistant");
    json.field("model", context().model);
    json.key("content").array([&] {
      for (const Item& item : items()) json.object([&] { write_block(json, item); });
    });
    write_usage(json, usage);
  }

  std::string_view stop_reason() const {
    if (is_cache_warmup_) return "max_tokens";
    if (finish_reason() == Finish::filtered) return "refusal";
    if (finish_reason() == Finish::length)
      return is_context_full() ? "model_context_window_exceeded" : "max_tokens";
    // The SDKs complete a stream's partial JSON by themselves, so only this reason shows that a call is not
    // whole.
    if (streams() && std::ranges::any_of(items(), &Item::is_broken)) return "max_tokens";
    if (finish_reason() == Finish::tool_calls) return "tool_use";
    return stop_string().empty() ? "end_turn" : "stop_sequence";
  }

  void write_stop(JsonWriter& json) const {
    const std::string_view reason = stop_reason();
    json.field("stop_reason", reason);
    reason == "stop_sequence" ? json.field("stop_sequence", stop_string())
                              : json.field("stop_sequence", nullptr);
  }

  /// In this API the prompt's length is the sum of three counts.
  void write_usage(JsonWriter& json, const Usage& usage) const {
    const uint32_t written = written_tokens(usage);
    const uint32_t written_for_long = retention() >= std::chrono::hours(1) ? written : 0;
    json.key("usage").object([&] {
      json.field("input_tokens", usage.prompt_tokens - usage.cached_tokens - written);
      json.field("cache_read_input_tokens", usage.cached_tokens);
      json.field("cache_creation_input_tokens", written);
      json.key("cache_creation").object([&] {
        json.field("ephemeral_5m_input_tokens", written - written_for_long);
        json.field("ephemeral_1h_input_tokens", written_for_long);
      });
      json.field("output_tokens", is_cache_warmup_ ? 0 : usage.completion_tokens);
      json.key("output_tokens_details").object([&] {
        json.field("thinking_tokens", is_cache_warmup_ ? 0 : usage.reasoning_tokens);
      });
    });
  }

  /// Clients drop thinking that has no signature. It proves nothing, and is not checked when it comes back.
  static constexpr std::string_view signature = "reprise";

  bool is_cache_warmup_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_messages_writer(const ApiRequest& request, ReplyContext context) {
  return std::make_unique<MessagesWriter>(request, std::move(context));
}

}  // namespace reprise
