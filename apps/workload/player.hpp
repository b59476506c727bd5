#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "apps/workload/tally.hpp"
#include "apps/workload/workload.hpp"
#include "schema/error.hpp"
#include "schema/token.hpp"

namespace reprise::workload {

/// A workload, and how much of it.
struct Crowd {
  std::shared_ptr<const Workload> workload;
  /// So many sessions play its scripts at once, each waiting for its replies. The first start at a random
  /// point, and each is replaced when it ends. With 0, every call comes by the timetable, answered or not.
  uint32_t sessions = 0;
};

struct Plan {
  std::vector<Crowd> crowds;
  uint64_t seed = 1;
  /// The calls that arrive between the two are measured. The load then stays on until those have ended, or
  /// for `overtime`.
  Seconds warm_up{900};
  Seconds duration{3600};
  Seconds overtime{300};
  Seconds longest_pause{600};
  /// How much faster than written the pauses and the timetables run.
  double speed = 1;
};

/// A call to make now.
struct Request {
  /// Prompts are spelt with the tokens below this.
  static constexpr uint32_t alphabet = 64;

  /// The same again if it was refused.
  uint64_t id = 0;
  uint64_t conversation = 0;
  /// A session and its sub-agents.
  uint64_t flow = 0;
  CallClass call_class = CallClass::agent;
  Tokens prompt;
  uint32_t reply_tokens = 0;
};

/// Plays a plan against any server: it says which calls are due, is told what becomes of them, and keeps the
/// tally. Times count from the start of the run. The same plan gives every server the same scripts.
class Player {
 public:
  explicit Player(Plan plan);

  /// When `take_due` will next have a call, or `is_over` may change, unless a call ends first.
  Seconds next_due(Seconds now) const;
  std::vector<Request> take_due(Seconds now);
  /// The conversations that have ended since it was last asked.
  std::vector<uint64_t> take_closed() { return std::exchange(closed_, {}); }

  void on_tokens(uint64_t id, uint32_t tokens, Seconds now) { tally_.add_tokens(id, tokens, now); }
  /// A call that is told to back off or to try elsewhere comes again, and its time runs on. After any other
  /// error its script goes on without it.
  void on_end(uint64_t id, const Result<Served>& outcome, Seconds now);

  bool is_over(Seconds now) const;
  const Tally& tally() const { return tally_; }

 private:
  /// One playing of a script, with its sub-agents.
  struct Play {
    size_t crowd = 0;
    uint32_t seat = 0;
    uint32_t round = 0;
    /// Makes its pieces its own, and names its flow.
    uint64_t salt = 0;
    std::unordered_set<Piece> seen;
    std::optional<size_t> task;
  };

  struct Speaker {
    std::shared_ptr<Play> play;
    const Script* script = nullptr;
    size_t next_turn = 0;
    /// 0 for the script's own.
    uint64_t parent = 0;
    size_t sub_agents = 0;
    size_t calls = 0;
  };

  struct OpenCall {
    uint64_t speaker = 0;
    const Turn* turn = nullptr;
    size_t task = 0;
    uint32_t refusals = 0;
  };

  /// A speaker's next turn, or a call's next try.
  struct Due {
    uint64_t speaker = 0;
    std::optional<uint64_t> call;
  };

  void take_seat(size_t crowd, uint32_t seat, uint32_t round, Seconds now);
  uint64_t add_speaker(Speaker speaker);
  void go_on(uint64_t speaker, Seconds now);
  void pause_before_turn(uint64_t speaker, Seconds now);
  void leave(uint64_t speaker, Seconds now);
  std::optional<uint64_t> take_turn(uint64_t speaker, Seconds at);
  size_t task_of(Play& play, const Turn& turn, Seconds now);
  void end_task(Play& play, Seconds now);
  uint32_t ideal_tokens(Play& play, const Turn& turn);
  Request request_for(uint64_t id) const;

  const Workload& workload_of(const Play& play) const { return *plan_.crowds[play.crowd].workload; }
  bool keeps_timetable(const Speaker& speaker) const;
  Seconds paced(Seconds pause) const { return std::min(pause, plan_.longest_pause) / plan_.speed; }

  Plan plan_;
  Tally tally_;
  std::unordered_map<uint64_t, Speaker> speakers_;
  uint64_t last_speaker_ = 0;
  std::unordered_map<uint64_t, OpenCall> calls_;
  std::multimap<Seconds, Due> agenda_;
  /// By crowd.
  std::vector<std::unordered_set<Piece>> seen_in_common_;
  std::vector<uint64_t> closed_;
};

}  // namespace reprise::workload
