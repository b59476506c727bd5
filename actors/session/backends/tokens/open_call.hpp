#pragma once

#include <vector>

#include "actors/session/backends/tokens/choice.hpp"
#include "actors/session/explain/miss_analysis.hpp"
#include "actors/session/history.hpp"
#include "schema/time.hpp"

namespace reprise {

/// How long a call's blocks should outrank others: as its caller hints, or else for a tool's pause if it is
/// an agent's, offers tools, or `continues` a conversation.
std::chrono::seconds retention_of(const Call& call, bool continues);

/// A choice, and where its present attempt is.
struct Placement {
  Choice choice;
  Address router;
  /// Empty until the router or the worker says.
  Address worker;
  /// The workers that were lost since the last token, and how many attempts that makes.
  std::vector<Address> lost_workers;
  uint32_t fruitless_attempts = 0;
  /// How long it has waited, since the last token, for one of those to come back within reach.
  Duration waited_for_link{};
};

/// A call that a session has accepted and not yet ended.
struct OpenCall {
  /// Encodes the prompt into `history`. Throws an `Error` if the call cannot be served.
  OpenCall(CallId id, const Call& call, const Address& session, std::shared_ptr<const TextModel> its_model,
           History& history, Date date);

  bool finished() const;
  bool reader_keeps_up() const;
  Usage final_usage() const;

  /// Its session's next call may have a newer one.
  std::shared_ptr<const TextModel> model;
  Address caller;
  Flow flow;
  Usage usage;
  std::vector<Placement> placements;
  uint32_t sent_deltas = 0;
  uint32_t consumed_deltas = 0;
  MissAnalysis inquiry;
  /// As in `Submit`. It may be empty.
  Address relative;
};

}  // namespace reprise
