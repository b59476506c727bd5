#include "schema/call.hpp"

#include <fmt/format.h>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

void require_at_most(const char* field, size_t count, size_t max, const char* unit) {
  if (count > max) throw Error::invalid(fmt::format("{} must have at most {} {}", field, max, unit), field);
}

/// NaN is within no range.
void require_within(const char* field, double value, double min, double max) {
  if (value >= min && value <= max) return;
  throw Error::invalid(fmt::format("{} must be from {} to {}, not {:g}", field, min, max, value), field);
}

}  // namespace

void check_limits(const Sampling& sampling) {
  require_at_most("logit_bias", sampling.logit_bias.size(), limits::logit_biases, "tokens");
  for (const LogitBias& bias : sampling.logit_bias) require_within("logit_bias", bias.bias, -100, 100);
  require_within("repetition_penalty", sampling.repetition_penalty, 0.001, 100);
  require_within("frequency_penalty", sampling.frequency_penalty, -2, 2);
  require_within("presence_penalty", sampling.presence_penalty, -2, 2);
  require_within("temperature", sampling.temperature, 0, 100);
  require_within("top_p", sampling.top_p, 0, 1);
  require_within("min_p", sampling.min_p, 0, 1);
  require_within("top_logprobs", sampling.top_logprobs.value_or(0), 0, limits::top_logprobs);
}

void check_limits(const Call& call) {
  const Generation& generation = call.generation;
  check_limits(generation.sampling);
  require_at_most("cache_salt", call.cache_salt.size(), limits::cache_salt_bytes, "bytes");
  require_within("max_tokens", generation.max_tokens, 1, UINT32_MAX);
  require_within("min_tokens", generation.min_tokens, 0, generation.max_tokens);
  if (generation.response_grammar && !generation.response_schema.empty())
    throw Error::invalid("a reply can have a JSON schema or a grammar, but not both", "structured_outputs");
  require_within("choices", generation.choices, 1, limits::choices);
  require_at_most("stop_token_ids", generation.stop_tokens.size(), limits::stop_tokens, "tokens");
  require_at_most("stop", generation.stop.size(), limits::stop_strings, "strings");
  for (const std::string& stop : generation.stop) {
    if (stop.empty()) throw Error::invalid("stop must not have an empty string", "stop");
    require_at_most("stop", stop.size(), limits::stop_string_bytes, "bytes in a string");
  }
}

}  // namespace reprise
