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

/// A run of prompt tokens, which stands for all that comes before it too.
enum class Piece : uint32_t { none };

/// Every prompt of a workload, as a tree of equally long pieces.
class PromptTree {
 public:
  /// A `common` piece reads the same in every play of every script. The others are new in each play.
  Piece add(Piece parent, bool is_common = false);
  /// A chain of them.
  Piece extend(Piece parent, uint32_t pieces, bool is_common = false);
  /// Makes those before it common too.
  void make_common(Piece piece);

  Piece parent(Piece piece) const { return node(piece).parent; }
  /// How many pieces lead up to its end.
  uint32_t length(Piece piece) const { return node(piece).length; }
  bool is_common(Piece piece) const { return node(piece).is_common; }

 private:
  struct Node {
    Piece parent{};
    uint32_t length = 0;
    bool is_common = true;
  };

  const Node& node(Piece piece) const { return nodes_[std::to_underlying(piece)]; }

  std::vector<Node> nodes_{Node{}};
};

struct Script;

/// A call, and what its caller waits for first: its sub-agents, which run side by side, and then a pause.
struct Turn {
  std::vector<Script> sub_agents;
  Seconds pause{};
  /// The prompt's last piece. Its tokens may end within that, or go on with some of their own.
  Piece prompt{};
  /// With none, there is no call.
  uint32_t prompt_tokens = 0;
  uint32_t reply_tokens = 0;
  /// A task runs from a person's message to the reply that hands the turn back.
  bool ends_task = true;
  /// If not its workload's.
  std::optional<CallClass> call_class;
};

/// One conversation.
struct Script {
  /// From the start of the run, or for a sub-agent from its parent's last reply.
  Seconds start{};
  std::vector<Turn> turns;
};

struct Workload {
  /// Shortens every prompt and reply by one factor, if the longest call would not fit.
  void fit_to(uint32_t context_tokens);

  std::string name;
  CallClass call_class = CallClass::agent;
  PromptTree prompts;
  double piece_tokens = 64;
  /// The factor by which `fit_to` has shortened it.
  double scale = 1;
  std::vector<Script> scripts;
  /// Whether the scripts have times of their own to start at.
  bool has_timetable = false;
  /// If it has no need of the usual one.
  std::optional<Seconds> warm_up;
};

}  // namespace reprise::workload
