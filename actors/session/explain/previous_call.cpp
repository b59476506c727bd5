#include "actors/session/explain/previous_call.hpp"

#include <algorithm>
#include <utility>

#include "actors/session/tuning.hpp"

namespace reprise {

MissAnalysis PreviousCall::follow(CallId id, Call&& call, const std::string& model, const History& history,
                                  Date date) {
  MissAnalysis::AnalysisState standing;
  if (history.root() == root_) {
    standing.shared_tokens = history.shared_tokens();
    standing.looks_like_a_fork =
        standing.shared_tokens < prompt_tokens_ && looks_like_a_fork(call.prompt, history);
  }
  std::shared_ptr<const CacheInputs> asked;
  if (!std::holds_alternative<Tokens>(call.prompt)) {
    asked = std::make_shared<const CacheInputs>(model, std::move(call.cache_scope),
                                                std::move(call.cache_salt), std::move(call.prompt), date);
  }
  MissAnalysis inquiry(offer_, asked, standing);

  const std::span tokens(history.tokens());
  const auto ending = tokens.last(std::min<size_t>(tokens.size(), tuning::prompt_ending_tokens));
  ending_.assign(ending.begin(), ending.end());
  offer_.asked = std::move(asked);
  offer_.tokens = std::min(offer_.tokens, standing.shared_tokens);
  id_ = id;
  tenant_ = call.flow.tenant;
  root_ = history.root();
  prompt_tokens_ = static_cast<uint32_t>(tokens.size());
  return inquiry;
}

bool PreviousCall::looks_like_a_fork(const Prompt& prompt, const History& history) const {
  const auto* chat = std::get_if<Chat>(&prompt);
  const auto* last_chat = offer_.asked ? std::get_if<Chat>(&offer_.asked->prompt) : nullptr;
  if (chat != nullptr && last_chat != nullptr) return ends_like_a_fork(*last_chat, *chat);
  return parting_of_bare<Token>(prompt_tokens_, ending_, history.tokens(), history.shared_tokens()) ==
         PrefixBreak::fork;
}

void PreviousCall::computed(CallId id, const Address& worker) {
  if (id != id_) return;
  offer_.tokens = prompt_tokens_;
  offer_.worker = worker;
  offer_.worker_is_lost = false;
}

void PreviousCall::lose(const Address& worker) {
  if (worker == offer_.worker) offer_.worker_is_lost = true;
}

}  // namespace reprise
