#include "actors/router/admission/quotas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

void Quotas::Account::refill(Time now) {
  const double minutes = Seconds(now - std::exchange(refilled, now)) / std::chrono::minutes(1);
  spent_tokens = tokens_per_minute == 0 ? 0 : std::max(spent_tokens - minutes * tokens_per_minute, 0.0);
}

std::optional<Error> Quotas::Account::quota_error(const RoutedJob& job) const {
  const Quota& quota = job.quota;
  if (quota.calls > 0 && calls >= quota.calls) {
    return Error::rate_limited(
        fmt::format("this tenant may have {} calls in flight; send fewer at once", quota.calls));
  }
  const double deficit = spent_tokens + std::min<double>(job.tokens, tokens_per_minute) - tokens_per_minute;
  if (tokens_per_minute == 0 || deficit <= 0) return std::nullopt;
  const auto delay =
      std::chrono::ceil<std::chrono::milliseconds>(deficit / tokens_per_minute * std::chrono::minutes(1));
  // Some agents parse the delay from these exact words.
  return Error::rate_limited(fmt::format("this tenant may use {} tokens a minute; try again in {:.3f}s",
                                         quota.tokens_per_minute, Seconds(delay).count()))
      .with_retry_after(delay);
}

bool Quotas::begin_job(const RoutedJob& job, Time now) {
  const CallId id = job.id.call;
  if (const auto open = calls_.find(id); open != calls_.end()) {
    ++open->second.jobs;
    return false;
  }
  if (refused_.contains(id)) throw Error::rate_limited("the job's call has been refused");

  Account& account = accounts_[job.flow.tenant];
  account.refill(now);
  account.tokens_per_minute = static_cast<double>(job.quota.tokens_per_minute);
  if (const auto error = job.is_resumed() ? std::nullopt : account.quota_error(job)) {
    refused_.insert(id);
    throw Error(*error);
  }
  const uint32_t tokens = job.is_resumed() ? 0 : job.tokens;
  account.spent_tokens += tokens;
  ++account.calls;
  calls_[id] = {job.flow.tenant, tokens, 1};
  return true;
}

bool Quotas::end_job(CallId call, bool has_run) {
  CallInFlight& open = calls_.at(call);
  if (has_run) open.refundable_tokens = 0;
  if (--open.jobs > 0) return false;
  Account& account = accounts_.at(open.tenant);
  account.spent_tokens = std::max(account.spent_tokens - open.refundable_tokens, 0.0);
  --account.calls;
  calls_.erase(call);
  return true;
}

void Quotas::sweep(Time now) {
  for (auto& [tenant, account] : accounts_) account.refill(now);
  std::erase_if(accounts_,
                [](const auto& entry) { return entry.second.calls == 0 && entry.second.spent_tokens == 0; });
}

}  // namespace reprise
