#include "actors/router/quotas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

void Quotas::Account::refill(Time now) {
  const double minutes = Seconds(now - std::exchange(refilled, now)) / std::chrono::minutes(1);
  spent_tokens = tokens_per_minute == 0 ? 0 : std::max(spent_tokens - minutes * tokens_per_minute, 0.0);
}

void Quotas::check(uint64_t tenant, const Quota& quota, uint32_t prompt_tokens, Time now) {
  Account& account = accounts_[tenant];
  account.refill(now);
  const double limit = account.tokens_per_minute = static_cast<double>(quota.tokens_per_minute);
  if (quota.calls > 0 && account.calls >= quota.calls) {
    throw Error::rate_limited(
        fmt::format("this tenant may have {} calls in flight; send fewer at once", quota.calls));
  }
  const double lacking = account.spent_tokens + std::min<double>(prompt_tokens, limit) - limit;
  if (limit == 0 || lacking <= 0) return;
  const auto pause = std::chrono::ceil<std::chrono::milliseconds>(lacking / limit * std::chrono::minutes(1));
  // Some agents take the pause from these very words.
  throw Error::rate_limited(fmt::format("this tenant may use {} tokens a minute; try again in {:.3f}s",
                                        quota.tokens_per_minute, Seconds(pause).count()))
      .with_retry_after(pause);
}

void Quotas::spend(uint64_t tenant, double tokens) {
  Account& account = accounts_[tenant];
  account.spent_tokens = std::max(account.spent_tokens + tokens, 0.0);
}

void Quotas::sweep(Time now) {
  for (auto& [tenant, account] : accounts_) account.refill(now);
  std::erase_if(accounts_,
                [](const auto& entry) { return entry.second.calls == 0 && entry.second.spent_tokens == 0; });
}

}  // namespace reprise
