#include <fmt/format.h>

#include <charconv>

#include "apps/gateway/api/chat/structured_outputs.hpp"
#include "apps/gateway/api/request_readers.hpp"
#include "schema/limits.hpp"
#include "schema/util/sampling_json.hpp"

namespace reprise {
namespace {

Tokens parse_tokens(const Json& ids) {
  Tokens tokens;
  for (const Json& id : ids.items()) tokens.push_back(id.as_uint32());
  return tokens;
}

std::vector<LogitBias> parse_logit_bias(const Json& biases) {
  std::vector<LogitBias> parsed;
  for (const auto& [key, bias] : biases.members()) {
    Token token = 0;
    const auto [end, failure] = std::from_chars(key.begin(), key.end(), token);
    if (failure != std::errc() || end != key.end()) {
      throw biases.invalid(fmt::format("must have token ids as keys, not {}", in_quotes(key)));
    }
    parsed.push_back({token, static_cast<float>(bias.as_number())});
  }
  return parsed;
}

std::optional<uint32_t> parse_logprobs(Api api, const Json& body) {
  const auto count = body.find(api == Api::chat ? "top_logprobs" : "logprobs");
  const uint32_t top = count ? count->as_uint32(0, limits::top_logprobs) : 0;
  const bool wanted = api == Api::chat ? flag_at(body, "logprobs") : count.has_value();
  if (!wanted && top > 0) throw count->invalid("needs logprobs to be true");
  return wanted ? std::optional(top) : std::nullopt;
}

void parse_generation(Api api, const Json& body, Generation& generation) {
  Sampling& sampling = generation.sampling;
  read_number(body, "frequency_penalty", sampling.frequency_penalty);
  read_number(body, "presence_penalty", sampling.presence_penalty);
  if (const auto biases = body.find("logit_bias")) sampling.logit_bias = parse_logit_bias(*biases);
  sampling.top_logprobs = parse_logprobs(api, body);
  for (const char* key : {"max_tokens", "max_completion_tokens"}) {
    if (const auto tokens = body.find(key)) generation.max_tokens = tokens->as_uint32(1);
  }
  if (const auto choices = body.find("n")) generation.choices = choices->as_uint32(1, limits::choices);
  generation.stop = read_stops(body.find("stop"));
  if (const auto ids = body.find("stop_token_ids")) generation.stop_tokens = parse_tokens(*ids);
  if (const auto tokens = body.find("min_tokens")) generation.min_tokens = tokens->as_uint32();
  read_structured_outputs(body, generation);
}

std::string parse_echo(const Json& body, const Call& call) {
  if (!flag_at(body, "echo")) return {};
  const auto* text = std::get_if<std::string>(&call.prompt);
  if (text == nullptr || call.generation.sampling.top_logprobs) {
    throw body.at("echo").invalid("is supported only for a text prompt, and without logprobs");
  }
  return *text;
}

}  // namespace

std::vector<Prompt> read_prompts(const Json& prompt) {
  const std::vector<Json> items = prompt.is(Json::Type::array) ? prompt.items() : std::vector{prompt};
  if (items.empty()) throw prompt.invalid("must not be empty");
  if (prompt.is(Json::Type::array) && items.front().is(Json::Type::integer)) return {parse_tokens(prompt)};
  if (items.size() > limits::prompts_per_request) {
    throw prompt.invalid(fmt::format("must have at most {} prompts", limits::prompts_per_request));
  }
  std::vector<Prompt> prompts;
  for (const Json& item : items) {
    if (item.is(Json::Type::array)) {
      prompts.emplace_back(parse_tokens(item));
    } else if (item.is(Json::Type::string)) {
      prompts.emplace_back(std::string(item.as_string()));
    } else {
      throw item.wrong_type("a string or an array of token ids");
    }
  }
  return prompts;
}

void read_completion_options(const Json& body, ApiRequest& request) {
  if (const auto options = body.find("stream_options"))
    request.include_usage = flag_at(*options, "include_usage");
  Generation& generation = request.calls.front().generation;
  parse_generation(request.api, body, generation);
  refuse_unsupported(body, {{"add_special_tokens", "true"},
                            {"audio"},
                            {"function_call", R"("none")"},
                            {"functions", "[]"},
                            {"include_stop_str_in_output", "false"},
                            {"modalities", R"(["text"])"},
                            {"moderation"},
                            {"prompt_logprobs"},
                            {"skip_special_tokens", "true"},
                            {"suffix", R"("")"},
                            {"web_search_options"}});
  refuse_unsupported(body, {{request.api == Api::chat ? "echo" : "continue_final_message", "false"}});
  if (const auto best_of = body.find("best_of"); best_of && best_of->as_uint32() > generation.choices) {
    throw best_of->invalid("above n is not supported");
  }
}

void read_completions_request(const Json& body, ApiRequest& request) {
  constexpr uint32_t default_max_tokens = 16;
  request.calls.front().generation.max_tokens = default_max_tokens;
  read_completion_options(body, request);
  const Call common = std::move(std::exchange(request.calls, {}).front());
  check_limits(common);  // Before it is copied for each prompt.

  std::vector<Prompt> prompts = read_prompts(body.at("prompt"));
  if (prompts.size() * common.generation.choices > limits::queued_jobs_per_flow) {
    throw body.at("n").invalid(
        fmt::format("times the number of prompts must be at most {}", limits::queued_jobs_per_flow));
  }
  if (prompts.size() > 1 && is_constrained(common.generation))
    throw Error::invalid("response_format or another schema or grammar is supported only for one prompt",
                         "prompt");
  for (Prompt& prompt : prompts) {
    Call& call = request.calls.emplace_back(common);
    call.prompt = std::move(prompt);
    request.echoes.push_back(parse_echo(body, call));
  }
}

}  // namespace reprise
