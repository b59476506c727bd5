#include "actors/session/open_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {

OpenCall::OpenCall(CallId id, const Call& call, const Address& session, const TextModel& model,
                   History& history, std::chrono::system_clock::time_point date)
    : flow(call.flow) {
  const Generation& generation = call.generation;
  check_limits(call);
  usage = history.advance(call, date);
  if (generation.choices > 1 && size_t{usage.prompt_tokens} * generation.choices > limits::call_tokens) {
    throw Error::invalid(
        fmt::format("the prompt's tokens times its choices must be at most {}", limits::call_tokens), "n");
  }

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
    total.peer_tokens = std::max(total.peer_tokens, placement.choice.peer_tokens());
    total.completion_tokens += placement.choice.generated();
  }
  total.peer_tokens = std::min(total.peer_tokens, total.cached_tokens);
  return total;
}

}  // namespace reprise
