#include "actors/session/session_actor.hpp"

#include <algorithm>

#include "schema/limits.hpp"

namespace reprise {
namespace {

Message recalled(const ReusablePrefix& offer) {
  const CacheInputs& asked = *offer.asked;
  return Message::of<wire::Recalled>([&](auto out) {
    wire::write(out.initSubmit(), {},
                {.cache_scope = asked.cache_scope, .cache_salt = asked.cache_salt, .prompt = asked.prompt});
    out.setModel(wire::text(asked.model));
    out.setUnixS(std::chrono::system_clock::to_time_t(asked.date));
    out.setPromptTokens(offer.tokens);
  });
}

ReusablePrefix offer_in(wire::Recalled::Reader recalled) {
  Call call = wire::read(recalled.getSubmit());
  return {std::make_shared<const CacheInputs>(recalled.getModel(), call.cache_scope, call.cache_salt,
                                              std::move(call.prompt),
                                              std::chrono::system_clock::from_time_t(recalled.getUnixS())),
          recalled.getPromptTokens()};
}

}  // namespace

void SessionActor::start() {
  on_request(&SessionActor::on_recall);
  on(&SessionActor::on_close);
  monitor(owner_);
}

void SessionActor::on_down(const Address& peer) {
  if (peer == owner_) quit();
  precedent_.lose(peer);
}

void SessionActor::follow_catalog() {
  std::shared_ptr<const TextModel> latest = catalog_ ? catalog_->find(model_->name) : nullptr;
  if (!latest) return;
  if (latest->upstream.has_value() != model_->upstream.has_value()) {
    quit();
    throw Error::other_version("the model has moved between built-in workers and upstreams; try again");
  }
  if (latest->tokenizer != model_->tokenizer) history_ = History(latest);
  model_ = std::move(latest);
}

bool SessionActor::is_current(const TextModel& model) const {
  const std::shared_ptr<const TextModel> latest = catalog_ ? catalog_->find(model.name) : nullptr;
  return latest && latest->text_digest == model.text_digest;
}

std::optional<Address> SessionActor::leading_router() const {
  const std::vector<Member> routers = members(role::router);
  if (routers.empty()) return std::nullopt;
  const auto score = [&](const Member& router) {
    return stable_hash(router.name, stable_hash(model_->name));
  };
  return std::ranges::max_element(routers, {}, score)->address;
}

void SessionActor::cancel(const AttemptId& id, const Address& holder) {
  send(holder, Message::of<wire::Cancel>([&](auto out) { wire::write(out.initId(), id); }));
}

void SessionActor::grant(const AttemptId& id, uint32_t credit, const Address& worker, const Flow& flow) {
  send(worker, Message::of<wire::Credit>([&](auto out) {
         wire::write(out.initId(), id);
         out.setTokens(credit);
       }),
       flow);
}

void SessionActor::recall(const Address& relative, const Flow& flow,
                          std::function<void(const std::optional<ReusablePrefix>&)> done) {
  Message question = Message::of<wire::Recall>();
  question.flow = flow;
  request<wire::Recalled>(relative, std::move(question), limits::wait_for_node,
                          [done = std::move(done)](const Result<wire::Recalled::Reader>& last) {
                            done(last ? std::optional(offer_in(*last)) : std::nullopt);
                          });
}

void SessionActor::on_recall(wire::Recall::Reader /*recall*/) {
  const ReusablePrefix& offer = precedent_.offer();
  if (!offer.asked || message().flow.tenant != precedent_.tenant())
    throw Error::invalid("the session has no call to compare with");
  reply(recalled(offer));
}

Message SessionActor::ending(CallId id, const Result<Usage>& outcome) {
  return Message::of<wire::Ended>([&](auto out) {
    out.setCall(std::to_underlying(id));
    outcome ? wire::write(out.initUsage(), *outcome) : wire::write(out.initError(), outcome.error());
  });
}

Message SessionActor::spending(CallId id, const Usage& usage) {
  return Message::of<wire::Spent>([&](auto out) {
    out.setCall(std::to_underlying(id));
    wire::write(out.initUsage(), usage);
  });
}

}  // namespace reprise
