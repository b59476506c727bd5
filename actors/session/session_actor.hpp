#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "actors/runtime/actor.hpp"
#include "actors/session/explain/previous_call.hpp"
#include "schema/job_wire.hpp"

namespace reprise {

/// What the sessions of built-in models and of upstream ones have in common: their model, owner and router,
/// and their last call, which they compare the next with.
class SessionActor : public Actor {
 protected:
  /// `catalog` may be null.
  SessionActor(std::shared_ptr<const ModelCatalog> catalog, std::shared_ptr<const TextModel> model,
               const Address& owner)
      : catalog_(std::move(catalog)), model_(std::move(model)), history_(model_), owner_(owner) {}

  /// An override calls these too.
  void start() override;
  void on_down(const Address& peer) override;

  PreviousCall& precedent() { return precedent_; }
  History& history() { return history_; }
  const std::shared_ptr<const TextModel>& model() const { return model_; }
  /// Before each call: takes up the model as its workers now serve it. If they are of the other kind, it ends
  /// the session, and throws an `Error`.
  void follow_catalog();
  /// Whether a new call would be made with the same tokenizer and template.
  bool is_current(const TextModel& model) const;

  /// Rendezvous hashing: all sessions of a model pick the same router, so its shares, its quotas and its
  /// forks are reckoned in one place.
  std::optional<Address> leading_router() const;
  static Error no_router() { return {Remedy::retry_elsewhere, "the cluster has no router", "no_router"}; }
  void cancel(const AttemptId& id, const Address& holder);
  void grant(const AttemptId& id, uint32_t credit, const Address& worker, const Flow& flow);

  /// Calls `done` with the last call of another session, if that tells it.
  void recall(const Address& relative, const Flow& flow,
              std::function<void(const std::optional<ReusablePrefix>&)> done);
  static Message ending(CallId id, const Result<Usage>& outcome);
  static Message spending(CallId id, const Usage& usage);

 private:
  /// Routers and workers monitor their sessions, so ending is enough to cancel every job.
  void on_close(wire::Close::Reader /*close*/) { quit(); }
  void on_recall(wire::Recall::Reader /*recall*/);

  std::shared_ptr<const ModelCatalog> catalog_;
  std::shared_ptr<const TextModel> model_;
  History history_;
  Address owner_;
  PreviousCall precedent_;
};

}  // namespace reprise
