#pragma once

#include "actors/session/explain/miss_analysis.hpp"
#include "actors/session/history.hpp"

namespace reprise {

/// Remembers a session's previous call, against which the next call's cache miss is measured.
class PreviousCall {
 public:
  /// Records `call` and starts its analysis. `history` must have adopted it already. Its prompt is moved, not
  /// copied.
  MissAnalysis record(CallId id, Call&& call, const std::string& model, const History& history,
                      WallTime date);
  /// A call has had its first token, so its prompt is cached.
  void on_first_token(CallId id, const Address& worker);
  void on_worker_down(const Address& worker) { previous_.on_worker_down(worker); }

  const ReusablePrefix& reusable_prefix() const { return previous_; }
  uint64_t tenant() const { return tenant_; }

 private:
  bool looks_like_a_fork(const Prompt& prompt, const History& history) const;

  ReusablePrefix previous_;
  CallId id_{};
  uint64_t tenant_ = 0;
  BlockKey root_;
  uint32_t prompt_tokens_ = 0;
  /// The prompt's last tokens.
  Tokens last_tokens_;
};

}  // namespace reprise
