#include "actors/client/caller.hpp"

#include <utility>

#include "schema/codec/call_wire.hpp"
#include "schema/limits.hpp"

namespace reprise {

void Caller::start() {
  on(&Caller::on_delta);
  on(&Caller::on_ended);
  on(&Caller::on_spent_message);
}

CallId Caller::submit(const Address& session, std::string model, const Call& call, CallObserver observer) {
  const CallId id{random()};
  calls_.emplace(id, PendingCall{session, std::move(model), std::move(observer), now()});
  monitor(session);
  Message submission = Message::of<wire::Submit>([&](auto out) {
    wire::write(out, id, call);
    if (const auto related = related_sessions_.record(session, call))
      wire::write(out.initRelative(), *related);
  });
  submission.flow = call.flow;
  if (call.forwarding.body) submission.bulk = Bulk::of(call.forwarding.body);
  request<wire::Done>(session, std::move(submission), limits::queue_wait,
                      [this, id](const Result<wire::Done::Reader>& accepted) {
                        if (!accepted) end(id, std::unexpected(accepted.error()));
                      });
  return id;
}

void Caller::on_delta(wire::Delta::Reader delta) {
  const auto found = calls_.find(CallId{delta.getCall()});
  if (found == calls_.end()) return;
  if (!found->second.first_delta) found->second.first_delta = now();
  // A copy, since the observer may abandon its own call.
  const auto observe = found->second.observer.on_delta;
  observe(wire::read(delta));
}

void Caller::mark_consumed(CallId id) {
  const auto found = calls_.find(id);
  if (found == calls_.end() || ++found->second.consumed % (limits::unread_deltas / 4) != 0) return;
  send(found->second.session, Message::of<wire::Consumed>([&](auto out) {
         out.setCall(std::to_underlying(id));
         out.setDeltas(found->second.consumed);
       }));
}

void Caller::on_ended(wire::Ended::Reader ended) {
  const CallId id{ended.getCall()};
  ended.isUsage() ? end(id, wire::read(ended.getUsage()))
                  : end(id, std::unexpected(wire::read(ended.getError())));
}

void Caller::on_spent_message(wire::Spent::Reader spent) {
  on_spent(CallId{spent.getCall()}, wire::read(spent.getUsage()));
}

void Caller::on_down(const Address& peer) {
  related_sessions_.forget(peer);
  std::vector<CallId> lost;
  for (const auto& [id, call] : calls_) {
    if (call.session == peer) lost.push_back(id);
  }
  for (const CallId id : lost) end(id, std::unexpected(Error::unavailable("the call's session has ended")));
}

void Caller::end(CallId id, const Result<Usage>& outcome) {
  const auto call = calls_.extract(id);
  if (!call) return;
  publish_call_event(id, call.mapped(), &outcome);
  call.mapped().observer.on_end(outcome);
}

void Caller::abandon(CallId id) {
  const auto call = calls_.extract(id);
  if (!call) return;
  send(call.mapped().session,
       Message::of<wire::Abandon>([&](auto out) { out.setCall(std::to_underlying(id)); }));
  publish_call_event(id, call.mapped(), nullptr);
}

void Caller::close_session(const Address& session) {
  send(session, Message::of<wire::Close>());
}

void Caller::publish_call_event(CallId id, const PendingCall& call, const Result<Usage>* outcome) {
  const Message event = Message::of<wire::CallEvent>([&](auto out) {
    out.setCall(std::to_underlying(id));
    out.setModel(wire::text(call.model));
    out.setSeconds(Seconds(now() - call.submitted).count());
    if (call.first_delta) out.setFirstDeltaSeconds(Seconds(*call.first_delta - call.submitted).count());
    if (outcome == nullptr) {
      out.setCancelled();
    } else if (*outcome) {
      wire::write(out.initUsage(), **outcome);
    } else {
      out.setError(wire::text(outcome->error().code()));
    }
  });
  on_call_event(event.as<wire::CallEvent>());
  publish(event);
}

}  // namespace reprise
