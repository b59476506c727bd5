#include "actors/session/explain/previous_call.hpp"

#include <algorithm>
#include <utility>

#include "actors/session/tuning.hpp"

namespace reprise {

MissAnalysis PreviousCall::record(CallId id, Call&& call, const std::string& model, const History& history,
                                  WallTime date) {
  MissAnalysis::PrefixMatch match;
  if (history.root() == root_) {
    match.shared_tokens = history.shared_tokens();
    match.looks_like_a_fork = match.shared_tokens < prompt_tokens_ && looks_like_a_fork(call.prompt, history);
  }
  std::shared_ptr<const CacheInputs> inputs;
  if (!std::holds_alternative<Tokens>(call.prompt)) {
    inputs = std::make_shared<const CacheInputs>(model, std::move(call.cache_scope),
                                                 std::move(call.cache_salt), std::move(call.prompt), date);
  }
  MissAnalysis analysis(previous_, inputs, match);

  const std::span tokens(history.tokens());
  const auto ending = tokens.last(std::min<size_t>(tokens.size(), tuning::prompt_ending_tokens));
  last_tokens_.assign(ending.begin(), ending.end());
  previous_.inputs = std::move(inputs);
  previous_.tokens = std::min(previous_.tokens, match.shared_tokens);
  id_ = id;
  tenant_ = call.flow.tenant;
  root_ = history.root();
  prompt_tokens_ = static_cast<uint32_t>(tokens.size());
  return analysis;
}

bool PreviousCall::looks_like_a_fork(const Prompt& prompt, const History& history) const {
  const auto* chat = std::get_if<Chat>(&prompt);
  const auto* last_chat = previous_.inputs ? std::get_if<Chat>(&previous_.inputs->prompt) : nullptr;
  if (chat != nullptr && last_chat != nullptr) return ends_like_a_fork(*last_chat, *chat);
  return break_in_raw_prompt<Token>(prompt_tokens_, last_tokens_, history.tokens(),
                                    history.shared_tokens()) == PrefixBreak::fork;
}

void PreviousCall::on_first_token(CallId id, const Address& worker) {
  if (id != id_) return;
  previous_.tokens = prompt_tokens_;
  previous_.worker = worker;
  previous_.worker_is_lost = false;
}

}  // namespace reprise
