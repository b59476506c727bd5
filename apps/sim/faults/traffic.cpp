#include "apps/sim/faults/traffic.hpp"

#include <fmt/format.h>

#include <ranges>

#include "actors/session/session.hpp"
#include "schema/codec/call_wire.hpp"
#include "schema/limits.hpp"

namespace reprise::sim::faults {

Traffic::Traffic(std::vector<Conversation> conversations, std::shared_ptr<const TextModel> model,
                 const ActiveFaults& active_faults, Bug bug, Journal& journal)
    : unfinished_(conversations.size()),
      model_(std::move(model)),
      active_faults_(active_faults),
      bug_(bug),
      journal_(journal) {
  for (Conversation& turns : conversations) conversations_.push_back({std::move(turns)});
}

void Traffic::start() {
  on(&Traffic::on_delta);
  on(&Traffic::on_ended);
  for (ConversationState& conversation : conversations_) schedule_next_turn(conversation);
}

void Traffic::schedule_next_turn(ConversationState& conversation) {
  if (conversation.next == conversation.turns.size()) {
    --unfinished_;
  } else {
    after(conversation.turns[conversation.next].delay, [this, &conversation] { make_call(conversation); });
  }
}

void Traffic::make_call(ConversationState& conversation) {
  const Turn& turn = conversation.turns[conversation.next++];
  const Call& call = turn.call;
  if (!conversation.session) conversation.session = spawn(make_session(model_, self()));
  const CallId id{++journal_.calls};
  const std::string name = fmt::format("{} {}", call.prefetch_to ? "prefetch" : "call", journal_.calls);
  calls_[id] = {&conversation, &turn, name, now(),
                std::vector(turn.answers.size(), Answer{.finish = Finish::none})};
  std::string what =
      fmt::format("{} of tenant {}: {} tokens", name, call.flow.tenant, std::get<Tokens>(call.prompt).size());
  if (!call.prefetch_to)
    what += fmt::format(", for {} x {} more", call.generation.choices, call.generation.max_tokens);
  journal_.note(now(), std::move(what));

  Message submit = Message::of<wire::Submit>([&](auto out) { wire::write(out, id, call); });
  submit.flow = call.flow;
  request<wire::Done>(conversation.session, std::move(submit), limits::queue_wait,
                      [this, id](const Result<wire::Done::Reader>& accepted) {
                        if (!accepted) end(id, std::unexpected(accepted.error()));
                      });
  after(turn.read_delay, [this, id] { start_reading(id); });
  if (turn.cancel_after) after(*turn.cancel_after, [this, id] { cancel(id); });
}

void Traffic::start_reading(CallId id) {
  CallState& tracked = calls_.at(id);
  tracked.is_reading = true;
  if (tracked.state != CallState::State::open || tracked.deltas == 0) return;
  if (tracked.deltas >= limits::unread_deltas) ++journal_.recoveries[Recovery::pause_for_reader];
  acknowledge(id);
}

void Traffic::acknowledge(CallId id) {
  const CallState& tracked = calls_.at(id);
  send(tracked.conversation->session, Message::of<wire::Consumed>([&](auto out) {
         out.setCall(std::to_underlying(id));
         out.setDeltas(tracked.deltas);
       }));
}

void Traffic::cancel(CallId id) {
  CallState& tracked = calls_.at(id);
  if (tracked.state != CallState::State::open) return;
  tracked.state = CallState::State::cancelled;
  journal_.note(now(), tracked.name + " is cancelled");
  ConversationState& conversation = *tracked.conversation;
  if (tracked.turn->closes_session) {
    send(std::exchange(conversation.session, {}), Message::of<wire::Close>());
  } else {
    send(conversation.session,
         Message::of<wire::Abandon>([&](auto out) { out.setCall(std::to_underlying(id)); }));
  }
  schedule_next_turn(conversation);
}

void Traffic::on_delta(wire::Delta::Reader reader) {
  const CallId id{reader.getCall()};
  const Delta delta = wire::read(reader);
  CallState& tracked = calls_.at(id);
  Answer& received = tracked.received.at(delta.choice);
  if (tracked.state == CallState::State::ended || received.finish != Finish::none)
    journal_.violate(now(), Invariant::ends_once, tracked.name + " went on after its end");
  received.text += delta.text;
  received.finish = delta.finish;
  if (!tracked.turn->answers[delta.choice].text.starts_with(received.text)) {
    journal_.violate(now(), Invariant::same_output,
                     fmt::format("choice {} of {} is wrong by token {}", delta.choice, tracked.name,
                                 received.text.size()));
  }
  last_delta_ = tracked.last_activity = now();
  const bool is_due = ++tracked.deltas % (limits::unread_deltas / 4) == 0;
  if (is_due && tracked.is_reading && tracked.state == CallState::State::open) acknowledge(id);
}

void Traffic::on_ended(wire::Ended::Reader ended) {
  if (bug_ == Bug::repeated_end && message().sender != self()) send(self(), message());
  const CallId id{ended.getCall()};
  ended.isUsage() ? end(id, wire::read(ended.getUsage()))
                  : end(id, std::unexpected(wire::read(ended.getError())));
}

void Traffic::end(CallId id, const Result<Usage>& outcome) {
  CallState& tracked = calls_.at(id);
  const CallState::State before = std::exchange(tracked.state, CallState::State::ended);
  if (before == CallState::State::ended)
    journal_.violate(now(), Invariant::ends_once, tracked.name + " ended twice");
  if (before != CallState::State::open) return;
  journal_.note(now(), outcome ? fmt::format("{} ends on {}, with {} tokens cached", tracked.name,
                                             outcome->worker, outcome->cached_tokens)
                               : fmt::format("{} fails: {}", tracked.name, outcome.error().what()));
  // A prefetch changes no answer, and may fail.
  if (!tracked.turn->call.prefetch_to)
    outcome ? check_answers(tracked, *outcome) : check_error(tracked, outcome.error());
  schedule_next_turn(*tracked.conversation);
}

void Traffic::check_answers(const CallState& tracked, const Usage& usage) {
  uint32_t tokens = 0;
  for (const auto& [received, expected] : std::views::zip(tracked.received, tracked.turn->answers)) {
    tokens += expected.tokens;
    if (received.text != expected.text || received.finish != expected.finish)
      journal_.violate(now(), Invariant::same_output, tracked.name + " ended in the wrong place");
  }
  if (usage.completion_tokens == tokens) return;
  journal_.violate(
      now(), Invariant::same_output,
      fmt::format("{} counts {} tokens, and had {}", tracked.name, usage.completion_tokens, tokens));
}

void Traffic::check_error(const CallState& tracked, const Error& error) {
  // Choices queue separately, so the deltas of one say nothing of how long another has waited.
  const Time since = now() - limits::wait_for_member;
  const bool has_waited = tracked.received.size() > 1 || tracked.last_activity <= since;
  if (error.remedy() == Remedy::retry_elsewhere && has_waited && !active_faults_.could_serve(since, now())) {
    ++journal_.recoveries[Recovery::refusal_in_outage];
  } else {
    journal_.violate(now(), Invariant::no_needless_error, fmt::format("{}: {}", tracked.name, error.what()));
  }
}

std::string Traffic::open_calls() const {
  std::string names;
  for (const CallState& tracked : calls_ | std::views::values) {
    if (tracked.state == CallState::State::open) names += (names.empty() ? "" : ", ") + tracked.name;
  }
  return names;
}

}  // namespace reprise::sim::faults
