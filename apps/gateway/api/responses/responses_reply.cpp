#include <fmt/format.h>

#include <array>

#include "actors/text/json_text.hpp"
#include "actors/text/reply_text.hpp"
#include "apps/gateway/api/item_writer.hpp"
#include "schema/tool_call_id.hpp"

namespace reprise {
namespace {

bool is_overflow(const Error& error) {
  return error.kind() == ErrorKind::context_overflow;
}

/// Codex branches on the code, and parses the retry delay from the message.
void write_failure(JsonWriter& json, const Error& error) {
  const std::string cause = repair_utf8(error.what());
  if (is_overflow(error)) {
    json.field("code", error.code());
    json.field("message", "The input exceeds the context window: " + cause);
  } else if (error.remedy() == Remedy::back_off) {
    const std::chrono::milliseconds delay = error.retry_after();
    json.field("code", "rate_limit_exceeded");
    json.field("message",
               fmt::format("Please try again in {}ms: {}", delay.count() > 0 ? delay.count() : 1000, cause));
  } else {
    json.field("code", error.remedy() == Remedy::fix_request ? "invalid_prompt" : "server_error");
    json.field("message", cause);
  }
}

/// Writes replies for the Responses API.
class ResponsesWriter : public ItemWriter {
 public:
  ResponsesWriter(const ApiRequest& request, ReplyContext context)
      : ItemWriter("resp_", request, std::move(context)),
        details_(request.responses),
        tools_(request.tools) {}

  void begin(const Delta& /*first*/) override {
    emit_response("response.created", "in_progress", [](JsonWriter&) {});
    keep_alive();
  }

  void finish(const Usage& usage) override {
    if (context().save) context().save(id(), assistant_message());
    const bool is_incomplete = is_cut(finish_reason());
    const std::string_view reason =
        finish_reason() == Finish::filtered ? "content_filter" : "max_output_tokens";
    const std::string status = is_incomplete ? "incomplete" : "completed";
    const auto write_outcome = [&](JsonWriter& json) {
      json.field("error", nullptr);
      json.key("incomplete_details")
          .raw(is_incomplete ? fmt::format(R"({{"reason":"{}"}})", reason) : "null");
      write_usage(json, usage);
      write_reprise(json, usage);
    };
    if (streams()) return emit_response("response." + status, status, write_outcome);
    JsonWriter json;
    write_response(json, status, write_outcome);
    write(json.text());
  }

  /// Sends an event, since a comment does not reset Codex's idle timer.
  void keep_alive() override {
    emit_response("response.in_progress", "in_progress", [](JsonWriter&) {});
  }

  void fail(const Error& error) override {
    emit_response("response.failed", "failed",
                  [&](JsonWriter& json) { json.key("error").object([&] { write_failure(json, error); }); });
  }

  bool belongs_in_stream(const Error& error) const override {
    return is_overflow(error) || (context().retries_only_streams && error.remedy() == Remedy::back_off);
  }

 private:
  void emit_numbered(std::string_view type, const auto& write_members) {
    emit(type, [&](JsonWriter& json) {
      json.field("sequence_number", sent_events_++);
      write_members(json);
    });
  }

  void emit_response(std::string_view type, std::string_view status, const auto& write_outcome) {
    emit_numbered(type,
                  [&](JsonWriter& json) { write_response(json.key("response"), status, write_outcome); });
  }

  void emit_item(std::string_view type, const Item& item) {
    emit_numbered(type, [&](JsonWriter& json) {
      json.field("output_index", item.index);
      json.key("item").object([&] { write_item(json, item); });
    });
  }

  void emit_within(std::string_view type, const Item& item, const auto& write_members) {
    emit_numbered(type, [&](JsonWriter& json) {
      json.field("item_id", item_id(item));
      json.field("output_index", item.index);
      if (item.kind != Kind::call) json.field("content_index", 0);
      write_members(json);
    });
  }

  void emit_part(std::string_view type, const Item& item) {
    if (item.kind == Kind::call) return;
    emit_within(type, item, [&](JsonWriter& json) { write_part(json.key("part"), item); });
  }

  /// `stage` is `delta` or `done`.
  void emit_text(const Item& item, std::string_view stage, std::string_view key, std::string_view text) {
    std::string_view family = is_custom(item) ? "custom_tool_call_input" : "function_call_arguments";
    if (item.kind != Kind::call) family = part_type(item);
    emit_within(fmt::format("response.{}.{}", family, stage), item, [&](JsonWriter& json) {
      json.field(key, text);
      if (item.kind == Kind::text) json.key("logprobs").raw("[]");
      if (key == "arguments") json.field("name", alias_of(item).name);
    });
  }

  /// Whether an item's type has no delta events and no partial form.
  bool has_no_deltas(const Item& item) const {
    return item.kind == Kind::call ? alias_of(item).built_in != nullptr
                                   : item.kind == Kind::text && details_.compacts;
  }

  void on_open(const Item& item) override {
    if (has_no_deltas(item)) return;
    custom_input_ = {};
    emit_item("response.output_item.added", item);
    emit_part("response.content_part.added", item);
  }

  void on_piece(const Item& item, std::string_view piece) override {
    if (!has_no_deltas(item)) emit_delta(item, is_custom(item) ? custom_input_.push(piece) : piece);
  }

  void emit_delta(const Item& item, std::string_view text) {
    if (!text.empty()) emit_text(item, "delta", "delta", text);
  }

  void on_close(const Item& item) override {
    if (has_no_deltas(item)) {
      emit_item("response.output_item.added", item);
      return emit_item("response.output_item.done", item);
    }
    if (is_custom(item)) {
      emit_delta(item, custom_input_.finish());
      emit_text(item, "done", "input", unwrap_custom_input(item.text));
    } else {
      emit_text(item, "done", item.kind == Kind::call ? "arguments" : "text", item.text);
    }
    emit_part("response.content_part.done", item);
    emit_item("response.output_item.done", item);
  }

  void write_response(JsonWriter& json, std::string_view status, const auto& write_outcome) const {
    json.object([&] {
      json.field("id", id());
      json.field("object", "response");
      json.field("created_at", context().created_s);
      json.field("status", status);
      json.field("model", context().model);
      json.key("output").array([&] {
        for (const Item& item : items()) json.object([&] { write_item(json, item); });
      });
      json.field("store", details_.store);
      for (const auto& [key, value] : details_.echoed_fields) json.key(key).raw(value);
      write_outcome(json);
    });
  }

  void write_item(JsonWriter& json, const Item& item) const {
    const std::string_view ending = was_truncated(item) || item.is_broken ? "incomplete" : "completed";
    json.field("id", item_id(item));
    if (item.kind == Kind::text && details_.compacts && !was_truncated(item)) {
      json.field("type", "compaction");
      return json.field("encrypted_content", item.text);
    }
    json.field("status", item.is_open ? "in_progress" : ending);
    if (item.kind == Kind::call) return write_call(json, item);

    json.field("type", item.kind == Kind::text ? "message" : "reasoning");
    item.kind == Kind::text ? json.field("role", "assistant") : json.key("summary").raw("[]");
    json.key("content").array([&] {
      if (!item.is_open || !item.text.empty()) write_part(json, item);
    });
  }

  void write_call(JsonWriter& json, const Item& item) const {
    const ToolAlias tool = alias_of(item);
    json.field("call_id", call_id(item));
    // Clients run an item whatever its status. So a truncated one is sent as a function call, whose broken
    // arguments keep it from running.
    if (tool.built_in != nullptr && !item.is_open && !item.is_broken) {
      json.field("type", fmt::format("{}_call", tool.built_in->type));
      if (tool.built_in->type == "tool_search") json.field("execution", "client");
      return json.key(tool.built_in->arguments_key)
          .raw(in_template_style(item.text.substr(item.text.find('{'))));
    }
    json.field("type", tool.is_custom ? "custom_tool_call" : "function_call");
    json.field("name", tool.name);
    if (!tool.name_space.empty() && tool.built_in == nullptr) json.field("namespace", tool.name_space);
    if (tool.is_custom) {
      json.field("input", item.is_open ? "" : unwrap_custom_input(item.text));
    } else {
      json.field("arguments", item.text);
    }
  }

  static void write_part(JsonWriter& json, const Item& item) {
    json.object([&] {
      json.field("type", part_type(item));
      json.field("text", item.text);
      if (item.kind == Kind::text) json.key("annotations").raw("[]");
    });
  }

  void write_usage(JsonWriter& json, const Usage& usage) const {
    json.key("usage").object([&] {
      json.field("input_tokens", usage.prompt_tokens);
      json.key("input_tokens_details").object([&] {
        json.field("cached_tokens", usage.cached_tokens);
        json.field("cache_write_tokens", written_tokens(usage));
      });
      json.field("output_tokens", usage.completion_tokens);
      json.key("output_tokens_details").object([&] {
        json.field("reasoning_tokens", usage.reasoning_tokens);
      });
      json.field("total_tokens", usage.prompt_tokens + usage.completion_tokens);
    });
  }

  /// The assistant message that these items become when a client sends them back.
  ChatMessage assistant_message() const {
    ChatMessage message{.role = Role::assistant};
    for (const Item& item : items()) {
      if (item.kind != Kind::call) {
        if (item.kind == Kind::text && !message.content.empty()) message.content += '\n';
        (item.kind == Kind::text ? message.content : message.reasoning) += item.text;
        continue;
      }
      message.tool_calls.push_back(
          {call_id(item), item.name,
           is_custom(item) ? wrap_custom_input(unwrap_custom_input(item.text)) : item.text});
    }
    return message;
  }

  /// A model may call a tool that it was never offered.
  ToolAlias alias_of(const Item& item) const {
    const auto found = tools_.find(item.name);
    return found == tools_.end() ? ToolAlias{.name = item.name} : found->second;
  }

  bool was_truncated(const Item& item) const { return is_cut(finish_reason()) && &item == &items().back(); }
  bool is_custom(const Item& item) const { return item.kind == Kind::call && alias_of(item).is_custom; }

  static std::string_view part_type(const Item& item) {
    return item.kind == Kind::text ? "output_text" : "reasoning_text";
  }

  std::string item_id(const Item& item) const {
    constexpr std::array prefixes{"rs", "msg", "fc"};
    return numbered(is_custom(item) ? "ctc" : prefixes.at(std::to_underlying(item.kind)), item);
  }

  std::string call_id(const Item& item) const { return tool_call_id(numbered("call", item), item.engine_id); }

  std::string numbered(std::string_view prefix, const Item& item) const {
    return fmt::format("{}_{}_{}", prefix, to_string(context().id), item.index);
  }

  ResponsesDetails details_;
  ToolAliases tools_;
  size_t sent_events_ = 0;
  /// Of the open item.
  CustomInputStream custom_input_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_responses_writer(const ApiRequest& request, ReplyContext context) {
  return std::make_unique<ResponsesWriter>(request, std::move(context));
}

}  // namespace reprise
