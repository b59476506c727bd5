#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/member.hpp"
#include "actors/text/text_model.hpp"

namespace reprise {

/// The built-in workers of one name, and the tokenizers and templates that go with their weights. There are
/// several while a model's files are being replaced.
class ModelVersions {
 public:
  void add_worker(const Member& worker) { digests_[worker.address] = worker.text_digest; }
  void remove_worker(const Address& worker) { digests_.erase(worker); }
  void add_text(std::shared_ptr<const TextModel> text);

  bool has_workers() const { return !digests_.empty(); }
  /// Whether some worker's text has not been loaded.
  bool has_unloaded_text() const;
  std::vector<Address> workers() const;

  /// The version that most workers have, with the rest as its `other_workers`; in a tie the older, whose
  /// workers are warm. If none of theirs is loaded it is the latest, whose jobs they reject with the reason.
  /// Nothing if no text is loaded.
  std::optional<TextModel> choose() const;

 private:
  size_t workers_of(const TextModel& text) const;

  std::map<Address, uint64_t> digests_;
  /// The latest last.
  std::vector<std::shared_ptr<const TextModel>> texts_;
};

}  // namespace reprise
