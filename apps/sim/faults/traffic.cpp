#include "apps/sim/faults/traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "actors/session/session.hpp"
#include "schema/codec/call_wire.hpp"
#include "schema/limits.hpp"

namespace reprise::sim::faults {

Traffic::Traffic(std::vector<Conversation> conversations, std::shared_ptr<const TextModel> model,
                 const Conditions& conditions, Bug bug, Journal& journal)
    : talking_(conversations.size()),
      model_(std::move(model)),
      conditions_(conditions),
      bug_(bug),
      journal_(journal) {
  for (Conversation& turns : conversations) talks_.push_back({std::move(turns)});
}

void Traffic::start() {
  on(&Traffic::on_delta);
  on(&Traffic::on_ended);
  for (Talk& talk : talks_) go_on(talk);
}

void Traffic::go_on(Talk& talk) {
  if (talk.next == talk.turns.size()) {
    --talking_;
  } else {
    after(talk.turns[talk.next].pause, [this, &talk] { make_call(talk); });
  }
}

void Traffic::make_call(Talk& talk) {
  const Turn& turn = talk.turns[talk.next++];
  const Call& call = turn.call;
  if (!talk.session) talk.session = spawn(make_session(model_, self()));
  const CallId id{++journal_.calls};
  const std::string name = fmt::format("{} {}", call.prefetch_to ? "prefetch" : "call", journal_.calls);
  exchanges_[id] = {&talk, &turn, name, now(),
                    std::vector(turn.answers.size(), Answer{.finish = Finish::none})};
  std::string what =
      fmt::format("{} of tenant {}: {} tokens", name, call.flow.tenant, std::get<Tokens>(call.prompt).size());
  if (!call.prefetch_to)
    what += fmt::format(", for {} x {} more", call.generation.choices, call.generation.max_tokens);
  journal_.note(now(), std::move(what));

  Message submit = Message::of<wire::Submit>([&](auto out) { wire::write(out, id, call); });
  submit.flow = call.flow;
  request<wire::Done>(talk.session, std::move(submit), limits::queue_wait,
                      [this, id](const Result<wire::Done::Reader>& accepted) {
                        if (!accepted) end(id, std::unexpected(accepted.error()));
                      });
  after(turn.reader_absence, [this, id] { read_on(id); });
  if (turn.cancel_after) after(*turn.cancel_after, [this, id] { cancel(id); });
}

void Traffic::read_on(CallId id) {
  Exchange& exchange = exchanges_.at(id);
  exchange.is_reading = true;
  if (exchange.state != Exchange::State::open || exchange.deltas == 0) return;
  if (exchange.deltas >= limits::unread_deltas) ++journal_.recoveries[Recovery::pause_for_reader];
  acknowledge(id);
}

void Traffic::acknowledge(CallId id) {
  const Exchange& exchange = exchanges_.at(id);
  send(exchange.talk->session, Message::of<wire::Consumed>([&](auto out) {
         out.setCall(std::to_underlying(id));
         out.setDeltas(exchange.deltas);
       }));
}

void Traffic::cancel(CallId id) {
  Exchange& exchange = exchanges_.at(id);
  if (exchange.state != Exchange::State::open) return;
  exchange.state = Exchange::State::cancelled;
  journal_.note(now(), exchange.name + " is cancelled");
  Talk& talk = *exchange.talk;
  if (exchange.turn->hangs_up) {
    send(std::exchange(talk.session, {}), Message::of<wire::Close>());
  } else {
    send(talk.session, Message::of<wire::Abandon>([&](auto out) { out.setCall(std::to_underlying(id)); }));
  }
  go_on(talk);
}

void Traffic::on_delta(wire::Delta::Reader reader) {
  const CallId id{reader.getCall()};
  const Delta delta = wire::read(reader);
  Exchange& exchange = exchanges_.at(id);
  Answer& received = exchange.received.at(delta.choice);
  if (exchange.state == Exchange::State::ended || received.finish != Finish::none)
    journal_.breach(now(), Promise::ends_once, exchange.name + " went on after its end");
  received.text += delta.text;
  received.finish = delta.finish;
  if (!exchange.turn->answers[delta.choice].text.starts_with(received.text)) {
    journal_.breach(now(), Promise::same_output,
                    fmt::format("choice {} of {} is wrong by token {}", delta.choice, exchange.name,
                                received.text.size()));
  }
  last_delta_ = exchange.last_news = now();
  const bool is_due = ++exchange.deltas % (limits::unread_deltas / 4) == 0;
  if (is_due && exchange.is_reading && exchange.state == Exchange::State::open) acknowledge(id);
}

void Traffic::on_ended(wire::Ended::Reader ended) {
  if (bug_ == Bug::repeated_end && message().sender != self()) send(self(), message());
  const CallId id{ended.getCall()};
  ended.isUsage() ? end(id, wire::read(ended.getUsage()))
                  : end(id, std::unexpected(wire::read(ended.getError())));
}

void Traffic::end(CallId id, const Result<Usage>& outcome) {
  Exchange& exchange = exchanges_.at(id);
  const Exchange::State before = std::exchange(exchange.state, Exchange::State::ended);
  if (before == Exchange::State::ended)
    journal_.breach(now(), Promise::ends_once, exchange.name + " ended twice");
  if (before != Exchange::State::open) return;
  journal_.note(now(), outcome ? fmt::format("{} ends on {}, with {} tokens cached", exchange.name,
                                             outcome->worker, outcome->cached_tokens)
                               : fmt::format("{} fails: {}", exchange.name, outcome.error().what()));
  // A prefetch changes no answer, and may fail.
  if (!exchange.turn->call.prefetch_to)
    outcome ? check_answers(exchange, *outcome) : check_error(exchange, outcome.error());
  go_on(*exchange.talk);
}

void Traffic::check_answers(const Exchange& exchange, const Usage& usage) {
  uint32_t tokens = 0;
  for (const auto& [received, expected] : std::views::zip(exchange.received, exchange.turn->answers)) {
    tokens += expected.tokens;
    if (received.text != expected.text || received.finish != expected.finish)
      journal_.breach(now(), Promise::same_output, exchange.name + " ended in the wrong place");
  }
  if (usage.completion_tokens == tokens) return;
  journal_.breach(
      now(), Promise::same_output,
      fmt::format("{} counts {} tokens, and had {}", exchange.name, usage.completion_tokens, tokens));
}

void Traffic::check_error(const Exchange& exchange, const Error& error) {
  // Choices wait apart, so the deltas of one say nothing of how long another has waited.
  const Time since = now() - limits::wait_for_member;
  const bool has_waited = exchange.received.size() > 1 || exchange.last_news <= since;
  if (error.remedy() == Remedy::retry_elsewhere && has_waited && !conditions_.could_serve(since, now())) {
    ++journal_.recoveries[Recovery::refusal_in_outage];
  } else {
    journal_.breach(now(), Promise::no_needless_error, fmt::format("{}: {}", exchange.name, error.what()));
  }
}

std::string Traffic::open_calls() const {
  std::string names;
  for (const Exchange& exchange : exchanges_ | std::views::values) {
    if (exchange.state == Exchange::State::open) names += (names.empty() ? "" : ", ") + exchange.name;
  }
  return names;
}

}  // namespace reprise::sim::faults
