#include "actors/session/precedent.hpp"

#include <algorithm>
#include <utility>

#include "schema/tuning.hpp"

namespace reprise {

Inquiry Precedent::follow(CallId id, Call&& call, const std::string& model, const History& history,
                          Date date) {
  Inquiry::Standing standing;
  if (history.root() == root_) {
    standing.shared_tokens = history.shared_tokens();
    standing.looks_like_a_fork =
        standing.shared_tokens < prompt_tokens_ && looks_like_a_fork(call.prompt, history);
  }
  std::shared_ptr<const Asked> asked;
  if (!std::holds_alternative<Tokens>(call.prompt)) {
    asked = std::make_shared<const Asked>(model, std::move(call.cache_scope), std::move(call.cache_salt),
                                          std::move(call.prompt), date);
  }
  Inquiry inquiry(offer_, asked, standing);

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

bool Precedent::looks_like_a_fork(const Prompt& prompt, const History& history) const {
  const auto* chat = std::get_if<Chat>(&prompt);
  const auto* last_chat = offer_.asked ? std::get_if<Chat>(&offer_.asked->prompt) : nullptr;
  if (chat != nullptr && last_chat != nullptr) return ends_like_a_fork(*last_chat, *chat);
  return parting_of_bare<Token>(prompt_tokens_, ending_, history.tokens(), history.shared_tokens()) ==
         Parting::fork;
}

void Precedent::computed(CallId id, const Address& worker) {
  if (id != id_) return;
  offer_.tokens = prompt_tokens_;
  offer_.worker = worker;
  offer_.worker_is_lost = false;
}

void Precedent::lose(const Address& worker) {
  if (worker == offer_.worker) offer_.worker_is_lost = true;
}

}  // namespace reprise
