#pragma once

#include <unordered_map>
#include <vector>

#include "apps/workload/workload.hpp"
#include "schema/util/json.hpp"

namespace reprise::workload {

/// Maps a trace's `hash_ids` to segments, and adds those that are new. An id means the same segment only
/// after the same ids.
class HashIdResolver {
 public:
  /// The last segment of a list of ids. A new id that lies within `system_prompt` maps to that prompt's
  /// segment.
  Segment resolve(PromptTree& tree, const Json& hash_ids, const std::vector<Segment>& system_prompt = {}) {
    size_t length = 0;
    Segment segment = Segment::none;
    for (const Json& item : hash_ids.items()) {
      const uint64_t id = item.as_bits();
      // Most of a prompt repeats the previous one, so that one's lookups are kept.
      if (length < last_.size() && last_[length].id != id) last_.resize(length);
      if (length == last_.size()) {
        const auto [entry, is_new] = segments_.try_emplace(stable_hash(id, std::to_underlying(segment)));
        if (is_new) entry->second = length < system_prompt.size() ? system_prompt[length] : tree.add(segment);
        last_.push_back({id, entry->second});
      }
      segment = last_[length++].segment;
    }
    return segment;
  }

 private:
  struct Entry {
    uint64_t id = 0;
    Segment segment{};
  };

  std::unordered_map<uint64_t, Segment> segments_;
  std::vector<Entry> last_;
};

}  // namespace reprise::workload
