#pragma once

#include <memory>

#include "actors/session/backends/backend.hpp"
#include "actors/session/backends/upstream/chunk_reader.hpp"
#include "actors/session/session_state.hpp"
#include "transport/bulk.hpp"

namespace reprise {

/// The back end for upstream engines, which take an HTTP request and give server-sent events. All choices are
/// one job, which is retried only until the first byte of its reply.
class UpstreamBackend : public Backend {
 public:
  /// Computes the prompt's block keys, and makes the call the latest in `state`. `body` is the client's own,
  /// or empty to have one written. Throws an `Error` if the call cannot be served.
  UpstreamBackend(CallId id, Call call, Bulk body, const Address& session, SessionState& state,
                  WallTime date);

  uint32_t choices() const override { return 1; }
  uint32_t position(uint32_t /*choice*/) const override { return relayed_; }
  bool is_finished(uint32_t /*choice*/) const override { return result_.has_value(); }

  JobRequest request(uint32_t choice) override;
  Result<std::vector<Delta>> accept(WorkerOutput output, Time now) override;
  Result<Duration> retry(const AttemptFailure& failure, std::span<const Address> workers) override;

  bool should_compare_with_related() const override;
  Usage usage(const std::optional<ReusablePrefix>& related) const override;
  std::optional<Usage> partial_usage(Time now) const override;

 private:
  /// Each removes a possible cause of an engine's refusal, and returns whether it changed the request.
  bool fit_limit_to_context(const AttemptFailure& overflow);
  bool lower_effort(const Error& refusal);
  bool leave_out_media(const Error& refusal);
  void set_fields();
  void set_body(std::string body);
  void begin(FirstTokenInfo first_token_info, Time now);
  /// The engine's token count over ours, for a finished call.
  double token_scale() const;

  /// The usage in the job's token counts, with cached tokens rounded up so that no false miss is reported.
  Usage usage_in_job_tokens(double scale) const;
  Miss in_engine_tokens(Miss miss, const Usage& counted, double scale) const;

  SessionState& state_;
  std::shared_ptr<const TextModel> model_;
  double last_scale_;
  Job job_;
  ForwardedRequest forwarded_;
  /// The request's JSON without its closing brace, so that fields can be added. It is freed when the reply
  /// begins.
  Bulk body_;
  std::vector<Address> avoid_;
  /// The part of `forwarded_.fields` that does not come from the template's variables.
  std::string fixed_fields_;
  std::string template_kwargs_;
  std::string reasoning_budget_field_;
  /// Whether a passthrough body has its own `max_tokens`. It is removed if an engine refuses it.
  bool body_has_limit_ = false;
  Usage local_usage_;
  /// Null for a passthrough call.
  std::unique_ptr<ChunkReader> reader_;
  uint32_t relayed_ = 0;
  uint32_t engine_failures_ = 0;
  /// Whether the current attempt was sent without `max_tokens`.
  bool has_dropped_limit_ = false;
  Time begun_;
  std::optional<UpstreamResult> result_;
};

}  // namespace reprise
