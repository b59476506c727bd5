#include "actors/client/client.hpp"

#include <fmt/format.h>

#include <ranges>
#include <utility>

#include "actors/tenants/tenant_wire.hpp"
#include "schema/limits.hpp"
#include "schema/tool_call_id.hpp"

namespace reprise {
namespace {

/// Adds `delta` to `reply`. A tool call's id is made from `position`, the reply's index in the history.
void accumulate_delta(const Delta& delta, size_t position, Reply& reply) {
  reply.reasoning += delta.reasoning;
  reply.text += delta.text;
  for (const ToolCallDelta& piece : delta.tool_calls) {
    if (piece.index >= reply.tool_calls.size())
      reply.tool_calls.push_back(
          {tool_call_id(fmt::format("call_{}_{}", position, piece.index), piece.engine_id), piece.name});
    reply.tool_calls.back().arguments += piece.arguments;
  }
  reply.finish = delta.finish;
}

}  // namespace

SessionId Client::open(SessionOptions options) {
  const SessionId session{++last_number_};
  Chat chat{.tools = options.tools};
  sessions_.emplace(session, SessionState{std::move(options), random(), std::move(chat)});
  return session;
}

void Client::append(SessionId session, ChatMessage turn) {
  idle_state_of(session).chat.messages.push_back(std::move(turn));
}

SessionId Client::fork(SessionId parent) {
  const SessionState& original = state_of(parent);
  const SessionId session{++last_number_};
  sessions_.emplace(session, SessionState{original.options, original.flow, original.chat});
  return session;
}

void Client::generate(SessionId session, Generation generation, DeltaHandler on_delta,
                      ReplyHandler on_reply) {
  SessionState& state = idle_state_of(session);
  state.turn = {++last_number_, std::move(generation), std::move(on_delta), std::move(on_reply)};
  request_open(session, now());
}

void Client::request_open(SessionId session, Time since) {
  constexpr std::chrono::milliseconds poll_interval{5};
  const Address host = local_host();
  const SessionState& state = state_of(session);
  const uint64_t turn = state.turn->number;
  // The node's host may not have started yet, or may be restarting.
  if (!host && now() - since < limits::wait_for_member) {
    return after(poll_interval, [this, session, turn, since] {
      if (is_current_turn(session, turn)) request_open(session, since);
    });
  }
  const auto on_answer = [this, session, turn](const Result<wire::Opened::Reader>& opened) {
    if (is_current_turn(session, turn)) {
      opened ? on_opened(session, *opened) : end_turn(session, std::unexpected(opened.error()));
    } else if (opened && opened->hasSession()) {
      close_session(wire::read(opened->getSession()));
    }
  };
  // With no host, the request fails as one to any absent actor does.
  request<wire::Opened>(host, open_message(state), limits::queue_wait, on_answer);
}

Address Client::local_host() const {
  for (const Member& host : members(role::session_host)) {
    if (host.address.node == self().node) return host.address;
  }
  return {};
}

Message Client::open_message(const SessionState& state) {
  return Message::of<wire::Open>([&](auto out) {
    out.setModel(wire::text(state.options.model));
    out.setTenant(wire::text(state.options.tenant));
    out.setTermsOnly(static_cast<bool>(state.actor));
  });
}

Call Client::call_of(const SessionState& state) {
  return {.flow = {.call_class = state.options.call_class, .id = state.flow},
          .cache_salt = state.options.cache_salt,
          .prompt = state.chat,
          .retention = state.options.retention};
}

void Client::prefetch(SessionId session, std::string worker, UsageHandler on_done) {
  const SessionState& state = state_of(session);
  Call call = call_of(state);
  call.prefetch_to = std::move(worker);
  if (!on_done) on_done = [](const Result<Usage>& /*outcome*/) {};
  auto on_answer = [this, call, on_done, actor = state.actor,
                    model = state.options.model](const Result<wire::Opened::Reader>& opened) mutable {
    if (!opened) return on_done(std::unexpected(opened.error()));
    // A session that has not generated yet has no actor, so it uses a temporary one.
    const Address temporary = opened->hasSession() ? wire::read(opened->getSession()) : Address{};
    const auto on_end = [this, temporary, on_done](const Result<Usage>& outcome) {
      if (temporary) close_session(temporary);
      on_done(outcome);
    };
    wire::read(opened->getTerms()).apply_to(call);
    submit(temporary ? temporary : actor, model, call, {.on_end = on_end});
  };
  request<wire::Opened>(local_host(), open_message(state), limits::queue_wait, std::move(on_answer));
}

void Client::on_opened(SessionId session, wire::Opened::Reader opened) {
  SessionState& state = state_of(session);
  if (opened.hasSession()) {
    state.actor = wire::read(opened.getSession());
    state.options.model = opened.getModel();
  }
  // The session's actor may have ended during a request for only the tenant's settings.
  state.actor ? submit_turn(session, wire::read(opened.getTerms())) : request_open(session, now());
}

bool Client::is_current_turn(SessionId session, uint64_t turn) const {
  const auto found = sessions_.find(session);
  return found != sessions_.end() && found->second.turn && found->second.turn->number == turn;
}

void Client::submit_turn(SessionId session, const Tenant& tenant) {
  SessionState& state = state_of(session);
  Call call = call_of(state);
  call.generation = state.turn->generation;
  tenant.apply_to(call);
  const auto on_delta = [this, session](const Delta& delta) {
    PendingTurn& turn = *state_of(session).turn;
    mark_consumed(*turn.call);
    if (delta.choice == 0) accumulate_delta(delta, history(session).size(), turn.reply);
    // A copy, since the handler may cancel its own turn.
    if (const DeltaHandler handler = turn.on_delta) handler(delta);
  };
  const auto on_end = [this, session](const Result<Usage>& outcome) { end_turn(session, outcome); };
  state.turn->call = submit(state.actor, state.options.model, call, {on_delta, on_end});
}

void Client::end_turn(SessionId session, const Result<Usage>& outcome) {
  SessionState& state = state_of(session);
  PendingTurn turn = *std::exchange(state.turn, std::nullopt);
  Reply& reply = turn.reply;
  if (outcome) {
    reply.usage = *outcome;
    state.chat.messages.push_back({.role = Role::assistant,
                                   .content = reply.text,
                                   .reasoning = reply.reasoning,
                                   .tool_calls = reply.tool_calls});
  }
  if (turn.on_reply) turn.on_reply(outcome.transform([&](const Usage& /*usage*/) { return reply; }));
}

void Client::cancel(SessionId session) {
  const std::optional<PendingTurn> turn = std::exchange(state_of(session).turn, std::nullopt);
  if (turn && turn->call) abandon(*turn->call);
}

void Client::close(SessionId session) {
  cancel(session);
  if (const Address actor = state_of(session).actor) close_session(actor);
  sessions_.erase(session);
}

void Client::on_down(const Address& peer) {
  for (SessionState& state : sessions_ | std::views::values) {
    if (state.actor == peer) state.actor = {};
  }
  Caller::on_down(peer);
}

Client::SessionState& Client::state_of(SessionId session) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) throw Error::invalid("the session is not open");
  return found->second;
}

Client::SessionState& Client::idle_state_of(SessionId session) {
  SessionState& state = state_of(session);
  if (state.turn) throw Error::invalid("the session is generating; wait for its reply, cancel it, or fork");
  return state;
}

}  // namespace reprise
