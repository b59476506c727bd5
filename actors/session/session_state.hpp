#pragma once

#include <chrono>
#include <memory>

#include "actors/session/explain/previous_call.hpp"
#include "actors/session/history.hpp"

namespace reprise {

/// What a session keeps from one call to the next.
struct SessionState {
  /// `its_catalog` may be null, and the model then never changes.
  SessionState(std::shared_ptr<const ModelCatalog> its_catalog, std::shared_ptr<const TextModel> its_model)
      : catalog(std::move(its_catalog)), model(std::move(its_model)), history(model) {}

  /// Switches to the version of the model that the workers serve now.
  void refresh_model();
  /// Whether a new call would use the same tokenizer and chat template as `version`.
  bool is_current(const TextModel& version) const;
  /// How long the latest call's blocks get eviction priority: the caller's hint, or else `agent_retention` if
  /// the call is an agent's, offers tools or `continues` a conversation.
  static std::chrono::seconds retention_of(const Call& call, bool continues);

  std::shared_ptr<const ModelCatalog> catalog;
  std::shared_ptr<const TextModel> model;
  History history;
  PreviousCall previous_call;
  /// An upstream's token count over ours, in the last call that completed. 0 before that.
  double token_scale = 0;
};

}  // namespace reprise
