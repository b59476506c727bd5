#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "actors/text/chat/call_arguments.hpp"
#include "actors/text/reply_text.hpp"
#include "apps/gateway/api/chat/call_stream.hpp"
#include "apps/gateway/api/reply_writer.hpp"

namespace reprise {
namespace {

/// JSON has no -infinity, so OpenAI writes -9999.
double finite(float logprob) {
  return std::max(static_cast<double>(logprob), -9999.0);
}

size_t count_characters(std::string_view bytes) {
  return std::ranges::count_if(bytes,
                               [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; });
}

void write_logprob(JsonWriter& json, const TokenLogprob& logprob) {
  json.field("token", repair_utf8(logprob.bytes));
  json.field("logprob", finite(logprob.logprob));
  json.key("bytes").array([&] {
    for (const char byte : logprob.bytes) json.value(static_cast<unsigned char>(byte));
  });
}

void write_chat_logprobs(JsonWriter& json, const std::vector<TokenReport>& reports) {
  const auto write_report = [&](const TokenReport& report) {
    write_logprob(json, report.chosen);
    json.key("top_logprobs").array([&] {
      for (const TokenLogprob& top : report.top) json.object([&] { write_logprob(json, top); });
    });
  };
  json.key("content").array([&] {
    for (const TokenReport& report : reports) json.object([&] { write_report(report); });
  });
}

void write_completion_logprobs(JsonWriter& json, const std::vector<TokenReport>& reports, size_t offset) {
  const auto column = [&](const char* name, const auto& write_cell) {
    json.key(name).array([&] { std::ranges::for_each(reports, write_cell); });
  };
  column("tokens", [&](const TokenReport& report) { json.value(repair_utf8(report.chosen.bytes)); });
  column("token_logprobs", [&](const TokenReport& report) { json.value(finite(report.chosen.logprob)); });
  column("text_offset", [&](const TokenReport& report) {
    json.value(std::exchange(offset, offset + count_characters(report.chosen.bytes)));
  });
  column("top_logprobs", [&](const TokenReport& report) {
    std::set<std::string> seen;  // Different parts of characters have the same text.
    json.object([&] {
      for (const TokenLogprob& top : report.top) {
        const auto [text, is_new] = seen.insert(repair_utf8(top.bytes));
        if (is_new) json.field(*text, finite(top.logprob));
      }
    });
  });
}

void write_completion_usage(JsonWriter& json, const Usage& usage) {
  json.key("usage").object([&] {
    json.field("prompt_tokens", usage.prompt_tokens);
    json.field("completion_tokens", usage.completion_tokens);
    json.field("total_tokens", usage.prompt_tokens + usage.completion_tokens);
    json.key("prompt_tokens_details").object([&] { json.field("cached_tokens", usage.cached_tokens); });
    json.key("completion_tokens_details").object([&] {
      json.field("reasoning_tokens", usage.reasoning_tokens);
    });
  });
}

void gather(const Delta& delta, Delta& whole) {
  whole.reasoning += delta.reasoning;
  whole.text += delta.text;
  for (const ToolCallDelta& piece : delta.tool_calls) {
    if (whole.tool_calls.empty() || whole.tool_calls.back().index != piece.index) {
      whole.tool_calls.push_back(piece);
    } else {
      whole.tool_calls.back().arguments += piece.arguments;
    }
  }
  whole.logprobs.insert(whole.logprobs.end(), delta.logprobs.begin(), delta.logprobs.end());
  whole.finish = delta.finish;
}

/// Writes replies for Chat Completions and Completions.
class CompletionsWriter : public ReplyWriter {
 public:
  CompletionsWriter(const ApiRequest& request, ReplyContext context)
      : ReplyWriter(request.api == Api::chat ? "chatcmpl-" : "cmpl-", request, std::move(context)),
        is_chat_(request.api == Api::chat),
        include_usage_(request.include_usage),
        wants_logprobs_(request.calls.front().generation.sampling.top_logprobs.has_value()),
        choices_per_call_(request.calls.front().generation.choices),
        echoes_(request.echoes),
        tools_(request.tools),
        choices_(request.calls.size() * choices_per_call_) {}

  /// A chat's stream opens with each choice's role, since clients need choices to first appear in order.
  void begin(const Delta& /*first*/) override {
    if (!is_chat_) return;
    for (uint32_t choice = 0; choice < choices_.size(); ++choice) add(0, {.choice = choice});
  }

  void add(size_t call, const Delta& delta) override {
    const size_t index = call * choices_per_call_ + delta.choice;
    ChoiceState& state = choices_.at(index);
    if (!streams()) return gather(delta, state.gathered);
    const std::vector<CallPiece> calls = state.calls.add(delta, tools_);
    write_event("", document(nullptr, [&](JsonWriter& json) { write_choice(json, index, delta, calls); }));
    state.begun = true;
    for (const TokenReport& report : delta.logprobs)
      state.characters += count_characters(report.chosen.bytes);
  }

  void finish(const Usage& usage) override {
    if (streams()) {
      if (include_usage_) write_event("", document(&usage, [](JsonWriter&) {}));
      return write_event("", "[DONE]");
    }
    write(document(&usage, [&](JsonWriter& json) {
      for (size_t index = 0; index < choices_.size(); ++index)
        write_choice(json, index, choices_[index].gathered, whole_calls(choices_[index].gathered));
    }));
  }

 private:
  /// The state of one choice's output.
  struct ChoiceState {
    Delta gathered;
    CallStream calls;
    bool begun = false;
    size_t characters = 0;
  };

  std::vector<CallPiece> whole_calls(const Delta& gathered) const {
    std::vector<CallPiece> calls;
    for (const ToolCallDelta& call : gathered.tool_calls) {
      const bool is_custom = is_custom_tool(tools_, call.name);
      const std::string_view arguments = call.arguments.empty() ? unfinished_arguments : call.arguments;
      calls.push_back({call.index, call.name,
                       is_custom ? unwrap_custom_input(arguments) : std::string(arguments), is_custom});
    }
    return calls;
  }

  std::string document(const Usage* usage, const std::function<void(JsonWriter&)>& write_choices) const {
    const char* chat_object = streams() ? "chat.completion.chunk" : "chat.completion";
    JsonWriter json;
    json.object([&] {
      json.field("id", id());
      json.field("object", is_chat_ ? chat_object : "text_completion");
      json.field("created", context().created_s);
      json.field("model", context().model);
      json.key("choices").array([&] { write_choices(json); });
      if (usage != nullptr) {
        write_completion_usage(json, *usage);
        write_reprise(json, *usage);
      }
    });
    return json.take();
  }

  void write_choice(JsonWriter& json, size_t index, const Delta& delta,
                    std::span<const CallPiece> calls) const {
    constexpr std::array finish_reasons{"null", R"("stop")", R"("length")", R"("tool_calls")",
                                        R"("content_filter")"};
    const ChoiceState& state = choices_[index];
    json.object([&] {
      json.field("index", index);
      if (is_chat_) {
        json.key(streams() ? "delta" : "message").object([&] { write_message(json, index, delta, calls); });
      } else {
        json.field("text", state.begun ? delta.text : echoes_[index / choices_per_call_] + delta.text);
      }

      json.key("logprobs");
      if (!wants_logprobs_) {
        json.value(nullptr);
      } else if (is_chat_) {
        json.object([&] { write_chat_logprobs(json, delta.logprobs); });
      } else {
        json.object([&] { write_completion_logprobs(json, delta.logprobs, state.characters); });
      }
      const bool hides_cut = delta.finish == Finish::tool_calls && state.calls.has_cut_input();
      json.key("finish_reason")
          .raw(finish_reasons.at(std::to_underlying(hides_cut ? Finish::length : delta.finish)));
    });
  }

  void write_message(JsonWriter& json, size_t choice, const Delta& delta,
                     std::span<const CallPiece> calls) const {
    if (!choices_[choice].begun) json.field("role", "assistant");
    if (!delta.reasoning.empty()) json.field("reasoning_content", delta.reasoning);
    const bool has_only_calls = delta.text.empty() && !calls.empty();
    has_only_calls ? json.field("content", nullptr) : json.field("content", delta.text);
    if (calls.empty()) return;
    json.key("tool_calls").array([&] {
      for (const CallPiece& piece : calls) json.object([&] { write_call(json, choice, piece); });
    });
  }

  void write_call(JsonWriter& json, size_t choice, const CallPiece& piece) const {
    const bool is_first = !piece.name.empty();
    const std::string_view type = piece.is_custom ? "custom" : "function";
    if (streams()) json.field("index", piece.index);
    if (is_first) {
      json.field("id", fmt::format("call_{}_{}_{}", to_string(context().id), choice, piece.index));
      json.field("type", type);
    }
    json.key(type).object([&] {
      if (is_first) json.field("name", piece.name);
      json.field(piece.is_custom ? "input" : "arguments", piece.text);
    });
  }

  bool is_chat_;
  bool include_usage_;
  bool wants_logprobs_;
  size_t choices_per_call_;
  std::vector<std::string> echoes_;
  ToolAliases tools_;
  std::vector<ChoiceState> choices_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_completions_writer(const ApiRequest& request, ReplyContext context) {
  return std::make_unique<CompletionsWriter>(request, std::move(context));
}

}  // namespace reprise
