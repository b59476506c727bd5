#include "actors/client/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "actors/tenants/tenant_wire.hpp"
#include "schema/limits.hpp"
#include "schema/tool_call_id.hpp"

namespace reprise {
namespace {

/// A call's id is its place in the conversation, where `position` is the reply's.
void gather(const Delta& delta, size_t position, Reply& reply) {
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
  conversations_.emplace(session, Conversation{std::move(options), random(), std::move(chat)});
  return session;
}

void Client::append(SessionId session, ChatMessage turn) {
  idle_conversation(session).chat.messages.push_back(std::move(turn));
}

SessionId Client::fork(SessionId parent) {
  const Conversation& original = conversation(parent);
  const SessionId session{++last_number_};
  conversations_.emplace(session, Conversation{original.options, original.flow, original.chat});
  return session;
}

void Client::generate(SessionId session, Generation generation, DeltaHandler on_delta,
                      ReplyHandler on_reply) {
  Conversation& talk = idle_conversation(session);
  talk.turn = {++last_number_, std::move(generation), std::move(on_delta), std::move(on_reply)};
  ask_host(session, now());
}

void Client::ask_host(SessionId session, Time since) {
  constexpr std::chrono::milliseconds poll_pause{5};
  const Address host = local_host();
  const Conversation& talk = conversation(session);
  const uint64_t turn = talk.turn->number;
  // The node's host may not have started yet, or may be restarting.
  if (!host && now() - since < limits::wait_for_member) {
    return after(poll_pause, [this, session, turn, since] {
      if (is_under_way(session, turn)) ask_host(session, since);
    });
  }
  const auto on_answer = [this, session, turn](const Result<wire::Opened::Reader>& opened) {
    if (is_under_way(session, turn)) {
      opened ? on_opened(session, *opened) : end_turn(session, std::unexpected(opened.error()));
    } else if (opened && opened->hasSession()) {
      close_session(wire::read(opened->getSession()));
    }
  };
  // With no host, the request fails as one to any absent actor does.
  request<wire::Opened>(host, opening(talk), limits::queue_wait, on_answer);
}

Address Client::local_host() const {
  for (const Member& host : members(role::session_host)) {
    if (host.address.node == self().node) return host.address;
  }
  return {};
}

Message Client::opening(const Conversation& talk) {
  return Message::of<wire::Open>([&](auto out) {
    out.setModel(wire::text(talk.options.model));
    out.setTenant(wire::text(talk.options.tenant));
    out.setTermsOnly(static_cast<bool>(talk.actor));
  });
}

Call Client::call_of(const Conversation& talk) {
  return {.flow = {.call_class = talk.options.call_class, .id = talk.flow},
          .cache_salt = talk.options.cache_salt,
          .prompt = talk.chat,
          .retention = talk.options.retention};
}

void Client::prefetch(SessionId session, std::string worker, UsageHandler on_done) {
  const Conversation& talk = conversation(session);
  Call call = call_of(talk);
  call.prefetch_to = std::move(worker);
  if (!on_done) on_done = [](const Result<Usage>& /*outcome*/) {};
  auto on_answer = [this, call, on_done, actor = talk.actor,
                    model = talk.options.model](const Result<wire::Opened::Reader>& opened) mutable {
    if (!opened) return on_done(std::unexpected(opened.error()));
    // A session that has not generated yet has no actor, and borrows one.
    const Address borrowed = opened->hasSession() ? wire::read(opened->getSession()) : Address{};
    const auto on_end = [this, borrowed, on_done](const Result<Usage>& outcome) {
      if (borrowed) close_session(borrowed);
      on_done(outcome);
    };
    wire::read(opened->getTerms()).stamp(call);
    submit(borrowed ? borrowed : actor, model, call, {.on_end = on_end});
  };
  request<wire::Opened>(local_host(), opening(talk), limits::queue_wait, std::move(on_answer));
}

void Client::on_opened(SessionId session, wire::Opened::Reader opened) {
  Conversation& talk = conversation(session);
  if (opened.hasSession()) {
    talk.actor = wire::read(opened.getSession());
    talk.options.model = opened.getModel();
  }
  // The session's actor may have ended while only the terms were being asked for.
  talk.actor ? submit_turn(session, wire::read(opened.getTerms())) : ask_host(session, now());
}

bool Client::is_under_way(SessionId session, uint64_t turn) const {
  const auto found = conversations_.find(session);
  return found != conversations_.end() && found->second.turn && found->second.turn->number == turn;
}

void Client::submit_turn(SessionId session, const Tenant& tenant) {
  Conversation& talk = conversation(session);
  Call call = call_of(talk);
  call.generation = talk.turn->generation;
  tenant.stamp(call);
  const auto on_delta = [this, session](const Delta& delta) {
    Turn& turn = *conversation(session).turn;
    mark_consumed(*turn.call);
    if (delta.choice == 0) gather(delta, history(session).size(), turn.reply);
    // A copy, since the handler may cancel its own turn.
    if (const DeltaHandler handler = turn.on_delta) handler(delta);
  };
  const auto on_end = [this, session](const Result<Usage>& outcome) { end_turn(session, outcome); };
  talk.turn->call = submit(talk.actor, talk.options.model, call, {on_delta, on_end});
}

void Client::end_turn(SessionId session, const Result<Usage>& outcome) {
  Conversation& talk = conversation(session);
  Turn turn = *std::exchange(talk.turn, std::nullopt);
  Reply& reply = turn.reply;
  if (outcome) {
    reply.usage = *outcome;
    talk.chat.messages.push_back({.role = Role::assistant,
                                  .content = reply.text,
                                  .reasoning = reply.reasoning,
                                  .tool_calls = reply.tool_calls});
  }
  if (turn.on_reply) turn.on_reply(outcome.transform([&](const Usage& /*usage*/) { return reply; }));
}

void Client::cancel(SessionId session) {
  const std::optional<Turn> turn = std::exchange(conversation(session).turn, std::nullopt);
  if (turn && turn->call) abandon(*turn->call);
}

void Client::close(SessionId session) {
  cancel(session);
  if (const Address actor = conversation(session).actor) close_session(actor);
  conversations_.erase(session);
}

void Client::on_down(const Address& peer) {
  for (Conversation& talk : conversations_ | std::views::values) {
    if (talk.actor == peer) talk.actor = {};
  }
  Caller::on_down(peer);
}

Client::Conversation& Client::conversation(SessionId session) {
  const auto found = conversations_.find(session);
  if (found == conversations_.end()) throw Error::invalid("the session is not open");
  return found->second;
}

Client::Conversation& Client::idle_conversation(SessionId session) {
  Conversation& talk = conversation(session);
  if (talk.turn) throw Error::invalid("the session is generating; wait for its reply, cancel it, or fork");
  return talk;
}

}  // namespace reprise
