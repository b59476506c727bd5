#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "actors/text/text_model.hpp"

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

/// By its own name, or else by the first alias that matches or, if there is only one model, that. Throws an
/// `Error` that says why there is none. `has_worker` says whether a worker serves a model of just this name.
NamedModel find_requested_model(const ModelCatalog& catalog, const std::vector<Alias>& aliases,
                                std::string_view name, bool has_worker);

}  // namespace reprise
