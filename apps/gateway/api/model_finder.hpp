#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "actors/text/text_model.hpp"
#include "apps/gateway/admin/cluster_view.hpp"
#include "schema/limits.hpp"
#include "schema/util/recent_set.hpp"

namespace reprise {

/// Another name for a model or an adapter. In `pattern`, `*` stands for any text.
struct Alias {
  std::string pattern;
  std::string model;
};

/// The model, and perhaps the adapter, that a request names.
struct NamedModel {
  const std::string& name() const { return adapter.empty() ? model->name : adapter; }

  std::shared_ptr<const TextModel> model;
  std::string adapter;
};

/// Resolves a request's `model`. A model never answers to a name that is, was or may be another model's.
class ModelFinder {
 public:
  /// All three must outlive it.
  ModelFinder(const ModelCatalog& catalog, const std::vector<Alias>& aliases, const ClusterView& cluster)
      : catalog_(catalog), aliases_(aliases), cluster_(cluster) {}

  /// Tries the exact name, and then the first alias that matches. If only one model is served, a request may
  /// use any other name. Throws an `Error` that says why there is no match.
  NamedModel find(std::string_view name);

 private:
  /// Throws an `Error` if the name is that of a model that cannot answer yet.
  std::optional<NamedModel> by_exact_name(std::string_view name) const;
  NamedModel only_model(std::string_view name);

  const ModelCatalog& catalog_;
  const std::vector<Alias>& aliases_;
  const ClusterView& cluster_;
  /// Hashes of the other names that the only model has answered to. They keep working while a new replica
  /// starts.
  RecentSet<uint64_t> fallback_names_{limits::former_model_names};
};

}  // namespace reprise
