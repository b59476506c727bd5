#include "actors/session/open_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// A gateway checks these in its API's own terms; a client actor has only this.
void check_generation(const Generation& generation) {
  const auto require = [](bool holds, const char* field, const std::string& rule) {
    if (!holds) throw Error::invalid(fmt::format("{} must {}", field, rule), field);
  };
  const auto is_usable = [](const std::string& stop) {
    return !stop.empty() && stop.size() <= limits::stop_string_bytes;
  };
  const Sampling& sampling = generation.sampling;
  require(generation.max_tokens > 0, "max_tokens", "be at least 1");
  require(generation.choices > 0 && generation.choices <= limits::choices, "choices",
          fmt::format("be from 1 to {}", limits::choices));
  require(
      generation.stop.size() <= limits::stop_strings && std::ranges::all_of(generation.stop, is_usable),
      "stop",
      fmt::format("be at most {} strings of 1 to {} bytes", limits::stop_strings, limits::stop_string_bytes));
  require(generation.stop_tokens.size() <= limits::stop_tokens, "stop_token_ids",
          fmt::format("have at most {} tokens", limits::stop_tokens));
  require(sampling.top_logprobs.value_or(0) <= limits::top_logprobs, "top_logprobs",
          fmt::format("be at most {}", limits::top_logprobs));
  require(sampling.temperature >= 0, "temperature", "be 0 or more");
  require(sampling.repetition_penalty > 0, "repetition_penalty", "be above 0");
}

}  // namespace

OpenCall::OpenCall(CallId id, const Call& call, const Address& session, const TextModel& model,
                   History& history, std::chrono::system_clock::time_point date)
    : flow(call.flow) {
  const Generation& generation = call.generation;
  check_generation(generation);
  usage = history.advance(call, date);

  Tokens stop_tokens = generation.stop_tokens;
  if (!generation.ignore_eos)
    stop_tokens.insert(stop_tokens.end(), model.end_tokens.begin(), model.end_tokens.end());
  const auto prompt = std::make_shared<const Job>(Job{.id = {id},
                                                      .flow = flow,
                                                      .session = session,
                                                      .tokens = history.tokens(),
                                                      .prompt_tokens = usage.prompt_tokens,
                                                      .root = history.root(),
                                                      .keys = history.keys(),
                                                      .sampling = generation.sampling,
                                                      .max_tokens = generation.max_tokens,
                                                      .stop_tokens = std::move(stop_tokens)});
  const bool is_chat = std::holds_alternative<Chat>(call.prompt);
  for (uint32_t index = 0; index < generation.choices; ++index) {
    placements.push_back({Choice(prompt, index, *model.tokenizer, generation.stop, is_chat)});
  }
}

bool OpenCall::finished() const {
  return std::ranges::all_of(placements, &Choice::finished, &Placement::choice);
}

bool OpenCall::reader_keeps_up() const {
  return sent_deltas < consumed_deltas + limits::unread_deltas;
}

Usage OpenCall::final_usage() const {
  Usage total = usage;
  // Choices share their prompt's blocks, so it was as cached as the one that found least.
  total.cached_tokens = usage.prompt_tokens;
  for (const Placement& placement : placements) {
    total.cached_tokens = std::min(total.cached_tokens, placement.choice.cached_tokens());
    total.completion_tokens += placement.choice.generated();
  }
  return total;
}

}  // namespace reprise
