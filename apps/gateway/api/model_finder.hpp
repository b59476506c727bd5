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

/// What a request's `model` stands for.
struct NamedModel {
  const std::string& name() const { return adapter.empty() ? model->name : adapter; }

  std::shared_ptr<const TextModel> model;
  std::string adapter;
};

/// Finds what a request's `model` stands for. No model answers to a name that is, was or may be another's.
class ModelFinder {
 public:
  /// All three must outlive it.
  ModelFinder(const ModelCatalog& catalog, const std::vector<Alias>& aliases, const ClusterView& cluster)
      : catalog_(catalog), aliases_(aliases), cluster_(cluster) {}

  /// By its own name, or else by the first alias that matches or, if only one model is served, that. Throws
  /// an `Error` that says why there is none.
  NamedModel find(std::string_view name);

 private:
  /// Throws an `Error` if the name is that of a model that cannot answer yet.
  std::optional<NamedModel> by_own_name(std::string_view name) const;
  NamedModel only_model(std::string_view name);

  const ModelCatalog& catalog_;
  const std::vector<Alias>& aliases_;
  const ClusterView& cluster_;
  /// Hashes of the names that the only model has answered to. A replica that is starting does not hold them
  /// up.
  RecentSet<uint64_t> borrowed_names_{limits::former_model_names};
};

}  // namespace reprise
