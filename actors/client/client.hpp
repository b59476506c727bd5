#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "actors/client/caller.hpp"

namespace reprise {

struct Tenant;

enum class SessionId : uint64_t {};

struct SessionOptions {
  /// May be empty where the cluster serves one model.
  std::string model;
  CallClass call_class = CallClass::agent;
  /// A JSON array in OpenAI's shape, or empty.
  std::string tools;
  std::string cache_salt;
  /// The tenant whose weight, limits, highest class and cache apply. Empty for the cluster's own tenant.
  std::string tenant;
  /// As in `Call`.
  std::optional<std::chrono::seconds> retention;
};

/// A finished reply. If there were several choices, it is the first.
struct Reply {
  std::string text;
  Finish finish = Finish::none;
  Usage usage;
  std::string reasoning;
  /// Answer each with a message of the role `tool` that has its id.
  std::vector<ToolCall> tool_calls;
};

/// The base class of actors that chat with the cluster's models directly, without HTTP. An override of
/// `start` or `on_down` must call the base version. Misuse, such as naming a closed session, throws an
/// `Error`.
class Client : public Caller {
 protected:
  using DeltaHandler = std::function<void(const Delta&)>;
  using UsageHandler = std::function<void(const Result<Usage>&)>;
  using ReplyHandler = std::function<void(const Result<Reply>&)>;

  /// Never blocks. An unknown model or tenant is reported later, by `generate`.
  SessionId open(SessionOptions options = {});
  void append(SessionId session, ChatMessage turn);
  /// Generates the assistant's next message, and appends it to the history once it is complete. `on_reply` is
  /// called exactly once, unless the call is cancelled. A session generates one reply at a time, and rejects
  /// `append` meanwhile.
  void generate(SessionId session, Generation generation, DeltaHandler on_delta, ReplyHandler on_reply);
  /// Opens a session with a copy of the parent's history, which will hit the prefix cache. The two count as
  /// one flow in fair queuing.
  SessionId fork(SessionId parent);
  /// Moves the history's cached KV blocks to the named worker or, by default, to the worker that the next
  /// call would be routed to. It computes nothing, and the session stays usable meanwhile.
  void prefetch(SessionId session, std::string worker = {}, UsageHandler on_done = {});
  /// Stops the reply in progress, if any, and leaves the history as it was before that reply.
  void cancel(SessionId session);
  void close(SessionId session);

  const std::vector<ChatMessage>& history(SessionId session) { return state_of(session).chat.messages; }

  void on_down(const Address& peer) override;

 private:
  /// A `generate` that is in progress.
  struct PendingTurn {
    uint64_t number = 0;
    Generation generation;
    DeltaHandler on_delta;
    ReplyHandler on_reply;
    Reply reply;
    /// Empty until the session host has answered.
    std::optional<CallId> call;
  };

  /// The client's side of a session. It holds the history, so a lost session actor costs only retokenizing.
  struct SessionState {
    SessionOptions options;
    uint64_t flow = 0;
    Chat chat;
    Address actor;
    std::optional<PendingTurn> turn;
  };

  SessionState& state_of(SessionId session);
  SessionState& idle_state_of(SessionId session);
  bool is_current_turn(SessionId session, uint64_t turn) const;
  Address local_host() const;
  static Message open_message(const SessionState& state);
  static Call call_of(const SessionState& state);
  void request_open(SessionId session, Time since);
  void on_opened(SessionId session, wire::Opened::Reader opened);
  void submit_turn(SessionId session, const Tenant& tenant);
  void end_turn(SessionId session, const Result<Usage>& outcome);

  std::map<SessionId, SessionState> sessions_;
  uint64_t last_number_ = 0;
};

}  // namespace reprise
