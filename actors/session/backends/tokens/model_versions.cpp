#include "actors/session/backends/tokens/model_versions.hpp"

#include <algorithm>
#include <ranges>

#include "schema/job.hpp"

namespace reprise {
void ModelVersions::add_text(std::shared_ptr<const TextModel> text) {
  // Sessions keep their histories for as long as their tokenizer stays the same object.
  const auto same = std::ranges::find(texts_, text->text_digest, &TextModel::text_digest);
  if (same != texts_.end()) text = *same;
  std::erase_if(texts_, [&](const auto& known) { return known == text || workers_of(*known) == 0; });
  texts_.push_back(std::move(text));
}

bool ModelVersions::has_unloaded_text() const {
  return std::ranges::any_of(digests_ | std::views::values, [&](uint64_t digest) {
    return std::ranges::none_of(texts_,
                                [&](const auto& text) { return digests_match(text->text_digest, digest); });
  });
}

std::vector<Address> ModelVersions::workers() const {
  return digests_ | std::views::keys | std::ranges::to<std::vector>();
}

size_t ModelVersions::workers_of(const TextModel& text) const {
  return std::ranges::count_if(digests_ | std::views::values,
                               [&](uint64_t digest) { return digests_match(text.text_digest, digest); });
}

std::optional<TextModel> ModelVersions::choose() const {
  if (texts_.empty()) return std::nullopt;
  const auto most_common = std::ranges::max(texts_, {}, [&](const auto& text) { return workers_of(*text); });
  TextModel chosen = workers_of(*most_common) > 0 ? *most_common : *texts_.back();
  chosen.incompatible_workers.clear();
  for (const auto& [worker, digest] : digests_) {
    if (!digests_match(chosen.text_digest, digest)) chosen.incompatible_workers.push_back(worker);
  }
  return chosen;
}

}  // namespace reprise
