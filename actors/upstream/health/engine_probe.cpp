#include "actors/upstream/health/engine_probe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/upstream/http_fetcher.hpp"
#include "actors/upstream/proxy/engine_errors.hpp"
#include "actors/upstream/proxy/reply_scanner.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

class EngineProbe : public CompositeActor {
 public:
  explicit EngineProbe(ProbeOptions options) : options_(std::move(options)) {}

 private:
  using Step = void (EngineProbe::*)(const HttpAnswer&);

  void start() override { get("/v1/models", &EngineProbe::on_models); }

  void get(const char* path, Step next) { take_step({.path = path}, limits::upstream_poll_wait, next); }

  void take_step(HttpCall call, Duration deadline, Step next) {
    sent_at_ = now();
    const std::string path = call.path;
    http_.fetch(std::move(call), deadline, [this, next, path](const Result<HttpAnswer>& answer) {
      if (!answer) return finish(std::unexpected(answer.error()));
      try {
        (this->*next)(*answer);
      } catch (const Error& error) {
        finish(std::unexpected(error.within(path)));
      }
    });
  }

  void finish(Result<std::vector<UpstreamInfo>> outcome) {
    options_.done(std::move(outcome));
    quit();
  }

  void on_models(const HttpAnswer& answer) {
    if (answer.status != 200) throw engine_error(answer.status, answer.body);
    ModelListing listing = ModelListing::read(JsonDocument(answer.body).root());
    info_.kind = listing.kind;
    if (info_.kind == EngineKind::llama_server) {
      info_.features.takes_named_tool = false;
      info_.features.budget_field = "thinking_budget_tokens";
    }
    models_ = std::move(listing.models);
    if (!options_.model.empty())
      std::erase_if(models_, [&](const ServedModel& model) { return model.name != options_.model; });
    if (models_.empty()) throw Error::invalid("it does not list " + in_quotes(options_.model));
    if (models_.size() > limits::upstream_models) {
      throw Error::invalid(fmt::format("it lists {} models, which is over {}; name one with `model`",
                                       models_.size(), limits::upstream_models));
    }
    get("/health", &EngineProbe::on_health);
  }

  void on_health(const HttpAnswer& answer) {
    if (answer.status >= 500) throw engine_error(answer.status, answer.body);
    info_.has_health = answer.status == 200;
    get("/metrics", &EngineProbe::on_metrics);
  }

  void on_metrics(const HttpAnswer& answer) {
    if (answer.status == 200) info_.metrics = EngineMetrics::read(answer.body);
    if (info_.kind == EngineKind::llama_server) return get("/props", &EngineProbe::on_props);
    info_.kind == EngineKind::vllm ? get("/is_sleeping", &EngineProbe::on_sleep) : begin_probes();
  }

  void on_props(const HttpAnswer& answer) {
    if (answer.status != 200) throw engine_error(answer.status, answer.body);
    const JsonDocument props(answer.body);
    if (const auto slots = props.root().find("total_slots"))
      info_.slots = slots->as_uint32(0, limits::most_depth);
    const auto context = props.root().find("default_generation_settings").and_then([](const Json& settings) {
      return settings.find("n_ctx");
    });
    for (ServedModel& model : models_) model.context_tokens = context ? context->as_uint32() : 0;
    get("/slots", &EngineProbe::on_slots);
  }

  void on_slots(const HttpAnswer& answer) {
    info_.shows_slots = answer.status == 200;
    begin_probes();
  }

  /// A request does not wake a sleeping vLLM.
  void on_sleep(const HttpAnswer& answer) {
    info_.may_sleep = answer.status == 200;
    if (info_.may_sleep && answer.body.contains("true")) throw Error::unavailable("the engine is asleep");
    begin_probes();
  }

  /// A server with several models may load each on demand, so only a model that has failed is probed.
  void begin_probes() {
    if (models_.size() == 1) return probe(probe_messages, &EngineProbe::on_first_probe);
    info_.features.accepts_later_system_messages = false;
    if (!std::ranges::contains(models_, options_.failed_model, &ServedModel::name)) return succeed();
    take_step(probe_call(options_.failed_model, probe_messages), options_.timeout,
              &EngineProbe::on_only_probe);
  }

  void probe(std::string_view messages, Step next, std::string_view fields = {}) {
    take_step(probe_call(models_.front().name, messages, fields), options_.timeout, next);
  }

  /// A refusal also shows that the engine is alive: the model may have no chat template.
  void on_only_probe(const HttpAnswer& answer) {
    if (usage_in(answer)) return succeed();
    const Error error = engine_error(answer.status, answer.body);
    error.remedy() == Remedy::fix_request ? succeed() : throw Error(error);
  }

  void on_first_probe(const HttpAnswer& answer) {
    if (!usage_in(answer)) return on_only_probe(answer);
    // Each word is a token. The prompt fills two of the largest blocks, and its random start keeps it out of
    // the cache.
    const uint32_t context = models_.front().context_tokens;
    const uint32_t words = context == 0 ? long_probe_words : std::min(long_probe_words, context / 2);
    std::string text = fmt::format("{}", random() % 1'000'000);
    for (uint32_t word = 0; word < words; ++word) text += " the";
    long_probe_ = fmt::format(R"([{{"role":"user","content":"{}"}}])", text);
    probe(long_probe_, &EngineProbe::on_cold_probe);
  }

  void on_cold_probe(const HttpAnswer& answer) {
    cold_s_ = Seconds(now() - sent_at_).count();
    cold_tokens_ = usage_in(answer).value_or(EngineUsage()).prompt_tokens;
    probe(long_probe_, &EngineProbe::on_warm_probe);
  }

  void on_warm_probe(const HttpAnswer& answer) {
    info_.reports_cached_tokens = usage_in(answer).value_or(EngineUsage()).cached_tokens > 0;
    info_.prompt_token_s = cold_s_ / std::max(cold_tokens_, long_probe_words);
    probe(R"([{"role":"system","content":"Be brief."},{"role":"user","content":"Hello"},)"
          R"({"role":"assistant","content":"Hello"},{"role":"system","content":"Be kind."},)"
          R"({"role":"user","content":"Goodbye"}])",
          &EngineProbe::on_late_system_probe);
  }

  void on_late_system_probe(const HttpAnswer& answer) {
    info_.step_s = Seconds(now() - sent_at_).count();
    info_.features.accepts_later_system_messages = !is_refusal(answer);
    probe(probe_messages, &EngineProbe::on_tool_probe,
          R"(,"tools":[{"type":"function","function":{"name":"wave","description":"Waves.",)"
          R"("parameters":{"type":"object","properties":{}}}}])");
  }

  void on_tool_probe(const HttpAnswer& answer) {
    info_.parses_tools = !is_refusal(answer);
    // A black PNG of 64 by 64 pixels.
    probe(
        R"([{"role":"user","content":[{"type":"text","text":"Hello"},{"type":"image_url","image_url":{"url":)"
        R"("data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAAIklEQVR4)"
        R"(2u3BAQ0AAADCoPdPbQ8HFAAAAAAAAAAAAAAA8G4wQAAB7OHIlwAAAABJRU5ErkJggg=="}}]}])",
        &EngineProbe::on_image_probe);
  }

  void on_image_probe(const HttpAnswer& answer) {
    info_.features.takes_images = !is_refusal(answer);
    if (info_.kind == EngineKind::vllm)
      return probe(probe_messages, &EngineProbe::on_budget_probe, R"(,"thinking_token_budget":1)");
    info_.slots < 2 ? succeed() : probe(probe_messages, &EngineProbe::on_first_slot, R"(,"id_slot":0)");
  }

  /// vLLM takes a budget only if it has a reasoning parser.
  void on_budget_probe(const HttpAnswer& answer) {
    if (answer.status == 200) info_.features.budget_field = "thinking_token_budget";
    probe(probe_messages, &EngineProbe::on_connector_probe,
          R"(,"kv_transfer_params":{"reprise_format":null})");
  }

  /// Reprise's connector, if this engine has it, replies with its block format.
  void on_connector_probe(const HttpAnswer& answer) {
    if (usage_in(answer)) {
      const JsonDocument reply(answer.body);
      const auto format = reply.root().find("kv_transfer_params").and_then([](const Json& parameters) {
        return parameters.find("reprise_format");
      });
      if (format) info_.connector_format = FormatId{format->as_bits()};
    }
    succeed();
  }

  /// Some builds of llama-server answer a template's refusal with 500.
  static bool is_refusal(const HttpAnswer& answer) {
    return answer.status == 400 || answer.status == 422 || answer.status == 500;
  }

  void on_first_slot(const HttpAnswer& /*answer*/) {
    probe(probe_messages, &EngineProbe::on_second_slot, R"(,"id_slot":1)");
  }
  void on_second_slot(const HttpAnswer& /*answer*/) {
    probe(probe_messages, &EngineProbe::on_first_slot_again, R"(,"id_slot":0)");
  }

  void on_first_slot_again(const HttpAnswer& answer) {
    info_.keeps_slots = usage_in(answer).value_or(EngineUsage()).cached_tokens > 0;
    succeed();
  }

  static std::optional<EngineUsage> usage_in(const HttpAnswer& answer) {
    ReplyScanner scanner(false);
    scanner.push({.status = answer.status, .body = answer.body, .is_last = true});
    return scanner.failure() ? std::nullopt : std::optional(scanner.usage());
  }

  void succeed() {
    std::vector<UpstreamInfo> infos;
    for (const ServedModel& model : models_) infos.emplace_back(info_).model = model;
    finish(std::move(infos));
  }

  static constexpr uint32_t long_probe_words = 280;

  ProbeOptions options_;
  HttpFetcher http_{*this, options_.client};
  UpstreamInfo info_;
  std::vector<ServedModel> models_;
  Time sent_at_;
  std::string long_probe_;
  double cold_s_ = 0;
  uint32_t cold_tokens_ = 0;
};

}  // namespace

std::unique_ptr<Actor> make_engine_probe(ProbeOptions options) {
  return std::make_unique<EngineProbe>(std::move(options));
}

}  // namespace reprise
