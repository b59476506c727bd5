#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "apps/workload/run_recorder.hpp"
#include "apps/workload/workload.hpp"
#include "schema/error.hpp"
#include "schema/token.hpp"

namespace reprise::workload {

/// A workload and its concurrency.
struct TrafficSource {
  std::shared_ptr<const Workload> workload;
  /// Closed loop: this many sessions run its scripts at once, each waiting for its replies. The first start
  /// at a random turn, and each is replaced when it ends. With 0 it is open loop: every call is sent at its
  /// arrival time.
  uint32_t sessions = 0;
};

/// The traffic and the timing of one run.
struct Plan {
  std::vector<TrafficSource> sources;
  uint64_t seed = 1;
  /// Calls that arrive between `warm_up` and `duration` are measured. The load then stays on until those have
  /// ended, or for `overtime`.
  Seconds warm_up{900};
  Seconds duration{3600};
  Seconds overtime{300};
  Seconds longest_pause{600};
  /// The factor by which pauses and arrival times are sped up.
  double speed = 1;
};

/// A call to make now.
struct Request {
  /// Prompts use only the token ids below this.
  static constexpr uint32_t vocab_size = 64;

  /// A retry keeps its id.
  uint64_t id = 0;
  uint64_t conversation = 0;
  /// Shared by a session and its sub-agents.
  uint64_t flow = 0;
  CallClass call_class = CallClass::agent;
  Tokens prompt;
  uint32_t reply_tokens = 0;
};

/// Generates a plan's calls for any server, simulated or live, and records their outcomes. It does no I/O.
/// Times count from the start of the run. The same plan gives every server the same scripts.
class LoadGenerator {
 public:
  explicit LoadGenerator(Plan plan);

  /// When `take_due` will next have a call, or `is_over` may change, unless a call ends first.
  Seconds next_due(Seconds now) const;
  std::vector<Request> take_due(Seconds now);
  /// The conversations that have ended since the last call of this.
  std::vector<uint64_t> take_closed() { return std::exchange(closed_, {}); }

  void on_tokens(uint64_t id, uint32_t tokens, Seconds now) { recorder_.add_tokens(id, tokens, now); }
  /// A call that is told to back off or to try elsewhere is retried, and its latency counts from the first
  /// attempt. After any other error, its script continues without it.
  void on_end(uint64_t id, const Result<TokenCounts>& outcome, Seconds now);

  bool is_over(Seconds now) const;
  const RunRecorder& recorder() const { return recorder_; }

 private:
  /// One run of a script, with its sub-agents.
  struct SessionRun {
    size_t source = 0;
    uint32_t slot = 0;
    uint32_t round = 0;
    /// Makes its unshared segments unique, and is its flow's id.
    uint64_t salt = 0;
    std::unordered_set<Segment> seen;
    std::optional<size_t> task;
  };

  /// A session's main conversation, or one sub-agent's.
  struct Conversation {
    std::shared_ptr<SessionRun> session;
    const Script* script = nullptr;
    size_t next_turn = 0;
    /// 0 for the main conversation.
    uint64_t parent = 0;
    size_t sub_agents = 0;
    size_t calls = 0;
  };

  struct OpenCall {
    uint64_t conversation = 0;
    const Turn* turn = nullptr;
    size_t task = 0;
    uint32_t refusals = 0;
  };

  /// A conversation's next turn, or a call's retry.
  struct Due {
    uint64_t conversation = 0;
    std::optional<uint64_t> call;
  };

  void start_session(size_t source, uint32_t slot, uint32_t round, Seconds now);
  uint64_t add_conversation(Conversation conversation);
  void advance(uint64_t conversation, Seconds now);
  void pause_before_turn(uint64_t conversation, Seconds now);
  void end_conversation(uint64_t conversation, Seconds now);
  std::optional<uint64_t> take_turn(uint64_t conversation, Seconds at);
  size_t task_of(SessionRun& session, const Turn& turn, Seconds now);
  void end_task(SessionRun& session, Seconds now);
  uint32_t ideal_tokens(SessionRun& session, const Turn& turn);
  Request request_for(uint64_t id) const;

  const Workload& workload_of(const SessionRun& session) const {
    return *plan_.sources[session.source].workload;
  }
  bool is_open_loop(const Conversation& conversation) const;
  Seconds scaled(Seconds pause) const { return std::min(pause, plan_.longest_pause) / plan_.speed; }

  Plan plan_;
  RunRecorder recorder_;
  std::unordered_map<uint64_t, Conversation> conversations_;
  uint64_t last_conversation_ = 0;
  std::unordered_map<uint64_t, OpenCall> calls_;
  std::multimap<Seconds, Due> schedule_;
  /// By source.
  std::vector<std::unordered_set<Segment>> seen_shared_;
  std::vector<uint64_t> closed_;
};

}  // namespace reprise::workload
