#include "actors/session/backends/tokens/open_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/kv/tuning.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

std::shared_ptr<const ReplyRules> checked_rules(const Call& call, const Tokens& prompt,
                                                const TextModel& model) {
  const uint32_t choices = call.generation.choices;
  if (choices > 1 && prompt.size() * choices > limits::call_tokens) {
    throw Error::invalid(
        fmt::format("the prompt's tokens times its choices must be at most {}", limits::call_tokens), "n");
  }
  ReplyRules rules = ReplyRules::of(call, prompt, model.reply_format, *model.tokenizer);
  if (rules.grammar && rules.grammar->edges.size() * choices > limits::call_grammar_edges)
    throw Error::invalid("the schemas are too large to enforce for so many choices", "n");
  return std::make_shared<const ReplyRules>(std::move(rules));
}

}  // namespace

std::chrono::seconds retention_of(const Call& call, bool continues) {
  if (call.retention) return std::min<std::chrono::seconds>(*call.retention, limits::longest_retention);
  const auto* chat = std::get_if<Chat>(&call.prompt);
  const bool is_agent = call.flow.call_class == CallClass::agent || (chat != nullptr && !chat->tools.empty());
  return is_agent || continues ? tuning::agent_retention : std::chrono::seconds();
}

OpenCall::OpenCall(CallId id, const Call& call, const Address& session,
                   std::shared_ptr<const TextModel> its_model, History& history, Date date)
    : model(std::move(its_model)), flow(call.flow) {
  const Generation& generation = call.generation;
  check_limits(call);
  EncodedPrompt encoded = history.prepare(call, date);
  const auto rules = checked_rules(call, encoded.tokens, *model);
  // Only now: the next call is compared with the history, which a refused call must not have changed.
  usage = history.adopt(call, std::move(encoded));
  Tokens stop_tokens = generation.stop_tokens;
  if (!generation.ignore_eos)
    stop_tokens.insert(stop_tokens.end(), model->end_tokens.begin(), model->end_tokens.end());
  const auto prompt = std::make_shared<const Job>(Job{.id = {id},
                                                      .flow = flow,
                                                      .session = session,
                                                      .tokens = history.tokens(),
                                                      .prompt_tokens = usage.prompt_tokens,
                                                      .root = history.root(),
                                                      .keys = history.keys(),
                                                      .sampling = generation.sampling,
                                                      .max_tokens = generation.max_tokens,
                                                      .stop_tokens = std::move(stop_tokens),
                                                      .grammar = rules->grammar,
                                                      .quota = call.quota,
                                                      .class_is_guess = call.class_is_guess,
                                                      .retention = retention_of(call, history.continues()),
                                                      .text_digest = model->text_digest});
  for (uint32_t index = 0; index < generation.choices; ++index) {
    placements.push_back({Choice(prompt, index, *model->tokenizer, rules)});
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
  const auto found = [](const Placement& placement) { return placement.choice.cached_tokens().total(); };
  total.cached_by_tier = std::ranges::min_element(placements, {}, found)->choice.cached_tokens();
  total.cached_tokens = total.cached_by_tier.total();
  for (const Placement& placement : placements) {
    total.completion_tokens += placement.choice.generated();
    total.reasoning_tokens += placement.choice.reasoning_tokens();
  }
  inquiry.account(total);
  return total;
}

}  // namespace reprise
