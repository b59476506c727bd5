#pragma once

#include <map>
#include <set>

#include "actors/tuning.hpp"
#include "actors/upstream/health/health_monitor.hpp"
#include "actors/upstream/proxy/reply_scanner.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {

/// Sends jobs to an engine as HTTP requests, and relays each reply to its session under flow control.
class RequestProxy {
 public:
  /// `on_change` is called whenever the load or the cached blocks may have changed.
  RequestProxy(CompositeActor& actor, const UpstreamOptions& options, const UpstreamInfo& info,
               uint32_t context_tokens, InFlightTracker& tracker, HealthMonitor& monitor,
               std::function<void()> on_change)
      : actor_(actor),
        options_(options),
        info_(info),
        context_tokens_(context_tokens),
        tracker_(tracker),
        monitor_(monitor),
        on_change_(std::move(on_change)) {}

  /// Returns false if the job was rejected, or is already in flight.
  bool forward(Job job, const ForwardedRequest& forwarded, const Bulk& body);
  void grant_credit(const Address& session, const Flow& flow, const AttemptId& id, uint32_t credit);
  void cancel(const AttemptId& id);
  void drop_calls_of(const Address& session);
  void fail_all(const Error& cause);
  /// Fails streams that have gone silent on an otherwise healthy engine. The timeout is long, because some
  /// engines buffer a tool call until it is complete.
  void end_hung_replies();
  /// Asks the engine for the token count of a request's prompt. `done` runs on the actor.
  void count_tokens(std::string request, std::function<void(const Result<uint32_t>&)> done);

  size_t open_calls() const { return calls_.size(); }
  /// The open calls whose clients have stopped reading. They do not count against the concurrency limit.
  size_t stalled_calls() const { return stalled_.size(); }

 private:
  struct ProxiedCall {
    Address session;
    Flow flow;
    std::unique_ptr<HttpTransfer> transfer;
    ReplyScanner scanner;
    uint32_t sent = 0;
    uint32_t credit = 0;
    bool is_paused = false;
    /// The credit when the transfer was last resumed.
    uint32_t resumed_credit = 0;
    Time last_active;
    /// Kept until the reply begins, if the prompt is to be counted after a context overflow.
    std::optional<HttpCall> request;
  };

  /// The HTTP request, without its body's closing brace, or the reason to reject the job.
  Result<HttpCall> make_http_request(const Job& job, const ForwardedRequest& forwarded,
                                     const Bulk& body) const;
  /// At the concurrency limit, ends the longest-stalled call to admit a new one.
  void preempt_stalled_call();
  void on_progress(const AttemptId& id, HttpProgress progress);
  void relay(const AttemptId& id, ProxiedCall& proxied, std::string_view events, bool is_last);
  void pause(const AttemptId& id, ProxiedCall& proxied);
  void end_largest_reply();
  void fail(const AttemptId& id, const Error& error);
  void reject(const Address& session, const Flow& flow, const AttemptId& id, const Error& error,
              uint32_t prompt_tokens = 0);
  void drop(const AttemptId& id, bool engine_was_full = false);
  void forget(const AttemptId& id);

  CompositeActor& actor_;
  const UpstreamOptions& options_;
  const UpstreamInfo& info_;
  uint32_t context_tokens_;
  InFlightTracker& tracker_;
  HealthMonitor& monitor_;
  std::function<void()> on_change_;
  std::map<AttemptId, ProxiedCall> calls_;
  std::multimap<Address, AttemptId> by_session_;
  std::set<AttemptId> stalled_;
  /// Jobs that the engine refused as too long. Their sessions are told once the prompt has been counted.
  std::set<AttemptId> being_counted_;
  size_t buffered_reply_bytes_ = 0;
  RecentSet<AttemptId> cancelled_{tuning::remembered_cancels};
};

}  // namespace reprise
