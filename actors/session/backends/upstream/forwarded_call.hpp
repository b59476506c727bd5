#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "actors/session/backends/upstream/chunk_reader.hpp"
#include "actors/session/explain/previous_call.hpp"
#include "schema/error.hpp"
#include "schema/upstream.hpp"

namespace reprise {

/// What an engine that has refused a call is known to count. Each is 0 if it is not known.
struct EngineCounts {
  uint32_t context_tokens = 0;
  uint32_t prompt_tokens = 0;
};

/// A call that an upstream engine is to answer.
class ForwardedCall {
 public:
  /// Makes it the last call of `history` and `precedent`. `last_scale` is the `token_scale` of the one
  /// before, or 0. Throws an `Error` if it cannot be served.
  ForwardedCall(CallId id, Call call, const Address& session, std::shared_ptr<const TextModel> model,
                History& history, PreviousCall& precedent, double last_scale, Date date);

  /// For a call that came without one, or whose own `retry` has changed. Else empty.
  std::string take_body() { return std::exchange(body_, {}); }

  /// Begins the next attempt, and says how long to wait with it; or gives the error to end the call with.
  /// `worker` may be empty.
  Result<Duration> retry(const Error& cause, const Address& worker, EngineCounts counts,
                         std::string_view body);

  void begin(FirstTokenInfo prelude, Time now);
  /// What the caller is to have of some whole events. The last come with the receipt.
  Result<std::vector<Delta>> accept(std::string_view events, std::optional<UpstreamResult> receipt, Time now);
  uint32_t relayed() const { return relayed_; }
  bool has_ended() const { return receipt_.has_value(); }
  /// Raises the job's credit if the worker has used half of it and the reader keeps up, and says whether it
  /// did.
  bool top_up_credit();

  /// These three are for a call that has ended. The scale is the engine's tokens to one of the job's.
  double token_scale() const;
  bool may_have_missed_a_relative() const;
  Usage usage(const std::optional<ReusablePrefix>& relative = {}) const;
  /// A guess, for one that has begun and will not end.
  Usage spent(Time now) const;

  Job job;
  ForwardedRequest errand;
  std::vector<Address> avoid;
  MissAnalysis inquiry;
  uint32_t consumed_deltas = 0;

 private:
  /// Each changes what may have made an engine refuse the call, and says whether there was anything to
  /// change.
  bool fit_limit_to_context(EngineCounts counts, std::string_view body);
  bool lower_effort(const Error& refusal);
  bool leave_out_media(const Error& refusal, std::string_view body);
  void set_fields();

  /// Its usage in the job's tokens, with the benefit of every doubt.
  Usage as_counted(double scale) const;
  Miss blame(Miss miss, const Usage& counted, double scale) const;

  std::shared_ptr<const TextModel> model_;
  double last_scale_;
  std::string body_;
  /// The errand's fields are these, and those that the template's variables make.
  std::string fixed_fields_;
  std::string variables_;
  std::string budget_field_;
  /// It is in the body of a verbatim call, until an engine refuses it.
  bool body_has_limit_ = false;
  Usage counted_;
  /// Null where the caller takes the engine's own words.
  std::unique_ptr<ChunkReader> reader_;
  uint32_t relayed_ = 0;
  uint32_t sent_deltas_ = 0;
  uint32_t engine_failures_ = 0;
  /// For the attempt that is under way.
  bool has_dropped_limit_ = false;
  Time begun_;
  std::optional<UpstreamResult> receipt_;
};

}  // namespace reprise
