#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "actors/runtime/member.hpp"
#include "actors/text/text_model.hpp"

namespace reprise {

/// Tracks the built-in workers of one model name, and the tokenizer and chat template that each needs. There
/// are several versions during a rolling update of the model's files.
class ModelVersions {
 public:
  void add_worker(const Member& worker) { digests_[worker.address] = worker.text_digest; }
  void remove_worker(const Address& worker) { digests_.erase(worker); }
  void add_text(std::shared_ptr<const TextModel> text);

  bool has_workers() const { return !digests_.empty(); }
  /// Whether some worker's tokenizer and template have not been loaded.
  bool has_unloaded_text() const;
  std::vector<Address> workers() const;

  /// The version that most workers have, with the rest as its `incompatible_workers`. A tie goes to the
  /// older, whose caches are warm. If no worker's version is loaded, gives the latest, and the workers reject
  /// its jobs with the reason. Gives nothing if no version is loaded.
  std::optional<TextModel> choose() const;

 private:
  size_t workers_of(const TextModel& text) const;

  std::map<Address, uint64_t> digests_;
  /// The latest last.
  std::vector<std::shared_ptr<const TextModel>> texts_;
};

}  // namespace reprise
