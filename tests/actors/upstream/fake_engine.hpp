#pragma once

#include <fmt/format.h>

#include <list>
#include <set>

#include "actors/runtime/scheduler.hpp"
#include "actors/upstream/http_client.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// A fake engine on virtual time. Four bytes of its messages' JSON are a token, it prefills one prompt at a
/// time, and its cache is unbounded.
class FakeEngine : public HttpClient {
 public:
  static constexpr size_t block_bytes = 64;

  explicit FakeEngine(Scheduler& scheduler) : scheduler_(scheduler) {}

  std::unique_ptr<HttpTransfer> send(HttpCall call, Listener listener) override {
    const auto open = std::make_shared<Open>(std::move(listener));
    const std::string body = std::string(call.body) + call.body_end;
    scheduler_.after(std::chrono::microseconds(100), [=, this] { answer(open, call, body); });
    return std::make_unique<Transfer>(open);
  }

  /// Its connections break, and new ones are refused.
  void kill() {
    is_down = true;
    for (const auto& open : std::exchange(open_, {}))
      deliver(*open, {.is_last = true, .failure = Error::unavailable("reset")});
    cache.clear();
  }

  size_t open_calls() {
    std::erase_if(open_, [](const auto& open) { return open->is_over; });
    return open_.size();
  }

  size_t waiting_calls() { return open_calls() - std::min(open_calls(), max_running); }
  Json last_body() const { return bodies.back().root(); }

  std::string owner = "vllm";
  std::string model = "big";
  std::vector<std::string> adapters;
  size_t context_tokens = 32'768;
  /// How many calls it runs at once.
  size_t max_running = 1000;
  bool has_metrics = true;
  bool reports_cached_tokens = true;
  bool accepts_later_system_messages = true;
  bool takes_images = true;
  bool parses_tools = true;
  bool has_tokenize = true;
  /// What its connector says, if it has one.
  std::optional<uint64_t> connector_format;
  bool is_down = false;
  bool is_stalled = false;
  bool is_asleep = false;
  /// Another base model that it lists.
  std::string second_model;
  Duration token_time = std::chrono::microseconds(100);
  Duration step_time = std::chrono::milliseconds(10);
  /// If set, the answer to every call that is not a probe.
  std::optional<HttpProgress> canned_response;
  /// If there are any, they are every stream, one to a step.
  std::vector<std::string> canned_events;
  /// If set, and it gives a message, a 400 with that is the answer.
  std::function<std::string(const Json&)> rejection_for;
  /// If set, what it makes of a request in place of its own count.
  std::function<size_t(const Json&)> count_tokens;

  std::set<size_t> cache;
  /// Of the calls that were not probes.
  std::vector<JsonDocument> bodies;
  std::string last_text;
  std::string last_headers;
  size_t probes = 0;
  size_t sent_chunks = 0;

 private:
  struct Open {
    Listener listener;
    bool is_over = false;
    bool is_paused = false;
    bool streams = false;
    bool has_begun = false;
    size_t prompt_tokens = 0;
    size_t cached_tokens = 0;
    size_t reply_tokens = 0;
    size_t generated = 0;
    std::vector<size_t> blocks;
  };

  struct Transfer : HttpTransfer {
    explicit Transfer(std::shared_ptr<Open> its) : open(std::move(its)) {}
    ~Transfer() override { open->is_over = true; }
    void pause(bool is_paused) override { open->is_paused = is_paused; }

    std::shared_ptr<Open> open;
  };

  static void deliver(Open& open, HttpProgress progress) {
    if (!std::exchange(open.is_over, open.is_over || progress.is_last)) open.listener(std::move(progress));
  }

  static HttpProgress whole(unsigned status, std::string body) {
    return {.status = status, .body = std::move(body), .is_last = true};
  }

  HttpProgress page(const std::string& path) {
    if (path == "/health") return whole(200, "");
    if (path == "/metrics" && has_metrics) {
      return whole(200,
                   fmt::format("vllm:num_requests_waiting {}\nvllm:generation_tokens_total {}\n"
                               "vllm:cache_config_info{{block_size=\"16\",num_gpu_blocks=\"99999\"}} 1\n",
                               waiting_calls(), work_));
    }
    if (path == "/is_sleeping") return whole(200, fmt::format(R"({{"is_sleeping":{}}})", is_asleep));
    if (path != "/v1/models") return whole(404, "");
    std::string list =
        fmt::format(R"({{"id":"{}","owned_by":"{}","max_model_len":{}}})", model, owner, context_tokens);
    if (!second_model.empty()) list += fmt::format(R"(,{{"id":"{}"}})", second_model);
    for (const std::string& adapter : adapters)
      list += fmt::format(R"(,{{"id":"{}","parent":"{}"}})", adapter, model);
    return whole(200, fmt::format(R"({{"data":[{}]}})", list));
  }

  std::optional<HttpProgress> refusal(const Json& body, size_t tokens, bool is_probe) const {
    if (canned_response && !is_probe) return canned_response;
    std::string reason = rejection_for ? rejection_for(body) : "";
    if (!takes_images && body.dump().contains("image_url")) reason = "big is not a multimodal model";
    if (!parses_tools && body.find("tools")) reason = "auto tool choice requires --enable-auto-tool-choice";
    if (!reason.empty()) return whole(400, fmt::format(R"({{"error":{{"message":"{}"}}}})", reason));
    const auto limit = body.find("max_tokens");
    if (tokens + (limit ? limit->as_uint32() : 1) > context_tokens) {
      return whole(
          400,
          fmt::format(
              R"({{"error":{{"message":"This model's maximum context length is {} tokens","code":400}}}})",
              context_tokens));
    }
    const auto messages = body.find("messages");
    for (size_t index = 0; const Json& message : messages ? messages->items() : std::vector<Json>()) {
      if (index++ > 0 && !accepts_later_system_messages && message.at("role").as_string() == "system")
        return whole(400, R"({"error":{"message":"System message must be at the beginning."}})");
    }
    return std::nullopt;
  }

  static std::string prompt_of(const Json& body) {
    return body.find("prompt").or_else([&] { return body.find("messages"); })->dump();
  }

  HttpProgress count(const std::string& path, const Json& body) const {
    if (!has_tokenize || path != (owner == "sglang" ? "/v1/tokenize" : "/tokenize") || body.find("stream"))
      return whole(404, "");
    return whole(200, fmt::format(R"({{"count":{}}})",
                                  count_tokens ? count_tokens(body) : prompt_of(body).size() / 4));
  }

  void answer(const std::shared_ptr<Open>& open, const HttpCall& call, const std::string& text) {
    if (is_down)
      return deliver(*open, {.is_last = true, .failure = Error::unavailable("connection refused")});
    if (text.empty()) return deliver(*open, page(call.path));
    const JsonDocument document(text);
    const Json body = document.root();
    if (!call.path.ends_with("/completions")) return deliver(*open, count(call.path, body));
    const bool is_probe = text.ends_with(R"("max_tokens":1})");
    probes += is_probe ? 1 : 0;
    if (!is_probe) {
      bodies.push_back(document);
      last_text = text;
      last_headers = call.headers;
    }
    const std::string prompt = prompt_of(body);
    open->prompt_tokens = count_tokens && !is_probe ? count_tokens(body) : prompt.size() / 4;
    if (auto refused = refusal(body, open->prompt_tokens, is_probe))
      return deliver(*open, *std::move(refused));
    if (connector_format && body.find("kv_transfer_params")) {
      return deliver(
          *open, whole(200, fmt::format(R"({{"usage":{{}},"kv_transfer_params":{{"reprise_format":{}}}}})",
                                        *connector_format)));
    }
    open->streams = body.find("stream").transform(&Json::as_bool).value_or(false);
    open->reply_tokens =
        body.find("max_tokens").transform([](const Json& limit) { return limit.as_int(); }).value_or(3);
    std::string chain = body.at("model").dump() + body.find("cache_salt").transform(&Json::dump).value_or("");
    for (size_t at = 0; at + block_bytes < prompt.size(); at += block_bytes) {
      open->blocks.push_back(std::hash<std::string>()(chain + prompt.substr(at, block_bytes)));
      chain = std::to_string(open->blocks.back());
    }
    open_.push_back(open);
    step(open);
  }

  void step(const std::shared_ptr<Open>& open) {
    if (open->is_over) return;
    open_calls();
    const auto place =
        static_cast<size_t>(std::ranges::distance(open_.begin(), std::ranges::find(open_, open)));
    Duration delay = step_time;
    if (!is_stalled && !open->is_paused && place < max_running) {
      if (std::exchange(open->has_begun, true)) {
        generate(*open);
      } else {
        delay = compute_prompt(*open);
      }
    }
    scheduler_.after(delay, [this, open] { step(open); });
  }

  Duration compute_prompt(Open& open) {
    while (open.cached_tokens / 16 < open.blocks.size() &&
           cache.contains(open.blocks[open.cached_tokens / 16]))
      open.cached_tokens += 16;
    cache.insert(open.blocks.begin(), open.blocks.end());
    const auto computed =
        static_cast<int64_t>(open.prompt_tokens - std::min(open.cached_tokens, open.prompt_tokens));
    free_at_ = std::max(free_at_, scheduler_.now()) + computed * token_time;
    return free_at_ - scheduler_.now();
  }

  void generate(Open& open) {
    ++work_;
    if (open.streams && !canned_events.empty()) {
      const std::string& event = canned_events.at(open.generated++);
      return deliver(open, {.status = 200,
                            .is_event_stream = true,
                            .body = event,
                            .is_last = open.generated == canned_events.size()});
    }
    const bool is_last = ++open.generated == open.reply_tokens;
    const std::string usage = fmt::format(
        R"("usage":{{"prompt_tokens":{},"completion_tokens":{},"prompt_tokens_details":{}}})",
        open.prompt_tokens, open.generated,
        reports_cached_tokens ? fmt::format(R"({{"cached_tokens":{}}})", open.cached_tokens) : "null");
    if (!open.streams) {
      if (!is_last) return;
      return deliver(
          open,
          whole(
              200,
              fmt::format(
                  R"({{"id":"theirs","choices":[{{"index":0,"message":{{"content":"{}"}}}}],"novel":1,{}}})",
                  std::string(open.generated, 'x'), usage)));
    }
    ++sent_chunks;
    std::string events = fmt::format(
        "data: {{\"choices\":[{{\"index\":0,\"delta\":{{\"content\":\"x\"}},\"finish_reason\":{}}}]}}\n\n",
        is_last ? R"("length")" : "null");
    if (is_last) events += fmt::format("data: {{\"choices\":[],{}}}\n\ndata: [DONE]\n\n", usage);
    deliver(open, {.status = 200, .is_event_stream = true, .body = std::move(events), .is_last = is_last});
  }

  Scheduler& scheduler_;
  std::list<std::shared_ptr<Open>> open_;
  Time free_at_;
  size_t work_ = 0;
};

}  // namespace reprise
