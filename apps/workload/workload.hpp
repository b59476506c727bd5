#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schema/ids.hpp"
#include "schema/time.hpp"

/// Traffic for `sim` and `bench`, without its text: how long each prompt is, what it shares with others, and
/// when it comes.
namespace reprise::workload {

/// The id of a run of prompt tokens. Like a block hash, it identifies the whole prefix up to its end.
enum class Segment : uint32_t { none };

/// A prefix tree of a workload's prompts, in segments of equal length.
class PromptTree {
 public:
  /// A shared segment has the same tokens in every session. The others differ in each.
  Segment add(Segment parent, bool is_shared = false);
  /// Adds a chain of segments, and returns the last.
  Segment extend(Segment parent, uint32_t segments, bool is_shared = false);
  /// Makes its ancestors shared too.
  void mark_shared(Segment segment);

  Segment parent(Segment segment) const { return node(segment).parent; }
  /// The number of segments from the root up to and including this one.
  uint32_t length(Segment segment) const { return node(segment).length; }
  bool is_shared(Segment segment) const { return node(segment).is_shared; }

 private:
  struct Node {
    Segment parent{};
    uint32_t length = 0;
    bool is_shared = true;
  };

  const Node& node(Segment segment) const { return nodes_[std::to_underlying(segment)]; }

  std::vector<Node> nodes_{Node{}};
};

struct Script;

/// A call, and what its caller waits for first: its sub-agents, which run side by side, and then a pause.
struct Turn {
  std::vector<Script> sub_agents;
  Seconds pause{};
  /// The prompt's last segment. The prompt may end inside it, or go on with unique tokens.
  Segment prompt{};
  /// With 0, the turn makes no call.
  uint32_t prompt_tokens = 0;
  uint32_t reply_tokens = 0;
  /// A task runs from a user's message to the reply that hands the turn back.
  bool ends_task = true;
  /// Overrides the workload's class.
  std::optional<CallClass> call_class;
};

/// The turns of one conversation.
struct Script {
  /// From the start of the run, or for a sub-agent from its parent's last reply.
  Seconds start{};
  std::vector<Turn> turns;
};

/// A set of conversations and their prompts, from a trace or a generator.
struct Workload {
  /// Shortens every prompt and reply by one factor, if the longest call would not fit.
  void fit_to(uint32_t context_tokens);

  std::string name;
  CallClass call_class = CallClass::agent;
  PromptTree prompts;
  double segment_tokens = 64;
  /// The factor by which `fit_to` has shortened it.
  double scale = 1;
  std::vector<Script> scripts;
  /// Whether the scripts have arrival times, and so can run open loop.
  bool has_arrival_times = false;
  /// Overrides the default warm-up.
  std::optional<Seconds> warm_up;
};

}  // namespace reprise::workload
