#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "actors/session/session_host.hpp"
#include "apps/hub/hub.hpp"
#include "apps/node/cluster_spec.hpp"
#include "gpu/model/config/model_config.hpp"

namespace reprise {

/// Downloads the models that one node needs, and loads each one's tokenizer and chat template once.
class ModelStore {
 public:
  /// `stop` interrupts downloads. `cluster` must outlive the store.
  ModelStore(const ClusterSpec& cluster, std::stop_token stop) : cluster_(cluster), stop_(std::move(stop)) {}

  const std::shared_ptr<ModelCatalog>& catalog() const { return catalog_; }

  // These block, and are for the thread that starts the node.
  /// Fetches no weights.
  ModelConfig config(const std::string& model) const;
  /// A folder or a GGUF file.
  std::filesystem::path weights(const std::string& model) const { return fetch(model, true).path; }
  std::shared_ptr<const TextModel> load_text(const std::string& model);

  /// Loads on threads of the store's own, for models that are first heard of while the node runs.
  TextModelLoader background_loader();

 private:
  std::shared_ptr<const TextModel> text_of_any_model(const std::string& model, std::stop_token stop) const;
  FetchedModel fetch(const std::string& model, bool with_weights) const;

  const ClusterSpec& cluster_;
  std::stop_token stop_;
  HubSettings hub_ = HubSettings::from_environment();
  std::shared_ptr<ModelCatalog> catalog_ = std::make_shared<ModelCatalog>();
  std::map<std::string, std::shared_ptr<const TextModel>> texts_;
  std::map<std::string, std::jthread> loaders_;
};

}  // namespace reprise
