#include "schema/call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {

void check_limits(const Call& call) {
  const auto require = [](bool holds, const char* field, const std::string& rule) {
    if (!holds) throw Error::invalid(fmt::format("{} must {}", field, rule), field);
  };
  const auto is_usable = [](const std::string& stop) {
    return !stop.empty() && stop.size() <= limits::stop_string_bytes;
  };
  const Generation& generation = call.generation;
  const Sampling& sampling = generation.sampling;
  require(call.cache_salt.size() <= limits::cache_salt_bytes, "cache_salt",
          fmt::format("have at most {} bytes", limits::cache_salt_bytes));
  require(generation.max_tokens > 0, "max_tokens", "be at least 1");
  require(generation.choices > 0 && generation.choices <= limits::choices, "choices",
          fmt::format("be from 1 to {}", limits::choices));
  require(
      generation.stop.size() <= limits::stop_strings && std::ranges::all_of(generation.stop, is_usable),
      "stop",
      fmt::format("be at most {} strings of 1 to {} bytes", limits::stop_strings, limits::stop_string_bytes));
  require(generation.stop_tokens.size() <= limits::stop_tokens, "stop_token_ids",
          fmt::format("have at most {} tokens", limits::stop_tokens));
  require(sampling.logit_bias.size() <= limits::logit_biases, "logit_bias",
          fmt::format("have at most {} tokens", limits::logit_biases));
  require(sampling.top_logprobs.value_or(0) <= limits::top_logprobs, "top_logprobs",
          fmt::format("be at most {}", limits::top_logprobs));
  require(sampling.temperature >= 0, "temperature", "be 0 or more");
  require(sampling.repetition_penalty > 0, "repetition_penalty", "be above 0");
}

}  // namespace reprise
