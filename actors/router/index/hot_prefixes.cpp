#include "actors/router/index/hot_prefixes.hpp"

#include <algorithm>
#include <cmath>

#include "actors/router/tuning.hpp"
#include "schema/blocks.hpp"

namespace reprise {

double HotPrefixes::Entry::score_at(Time now) const {
  return score * std::exp2(Seconds(used - now) / tuning::hot_prefix_half_life);
}

void HotPrefixes::note(const RoutedJob& job, size_t blocks, Time now) {
  const auto keys = std::span(job.keys).first(std::min(blocks, job.keys.size()));
  if (keys.empty()) return;
  auto entry =
      std::ranges::find(entries_, keys.back(), [](const Entry& each) { return each.prefix.keys.back(); });
  if (entry == entries_.end()) {
    if (entries_.size() == tuning::hot_prefixes)
      entries_.erase(
          std::ranges::min_element(entries_, {}, [&](const Entry& each) { return each.score_at(now); }));
    entry = entries_.insert(entries_.end(), {{.keys = {keys.begin(), keys.end()}}, 0, now});
  }
  entry->prefix.flow = job.flow;
  entry->prefix.quota = job.quota;
  entry->score = entry->score_at(now) + 1;
  entry->used = now;
}

std::vector<HotPrefixes::Prefix> HotPrefixes::hottest(size_t blocks, Time now) const {
  std::vector<Entry> entries = entries_;
  std::ranges::stable_sort(entries, std::greater(), [&](const Entry& entry) { return entry.score_at(now); });
  std::vector<Prefix> chosen;
  for (Entry& entry : entries) {
    std::vector<BlockKey>& keys = entry.prefix.keys;
    size_t counted = 0;
    for (const Prefix& earlier : chosen) counted = std::max(counted, shared_blocks(earlier.keys, keys));
    keys.resize(std::min(keys.size(), counted + blocks));
    if (keys.size() == counted) continue;
    blocks -= keys.size() - counted;
    chosen.push_back(std::move(entry.prefix));
  }
  return chosen;
}

}  // namespace reprise
