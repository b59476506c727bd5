#include "apps/node/model_store.hpp"

#include <utility>

#include "gpu/model/config/model_config.hpp"
#include "schema/limits.hpp"

namespace reprise {

std::filesystem::path ModelStore::fetch(const std::string& model, bool with_weights) const {
  return fetch_model(cluster_.locate(model), hub_, {ModelConfig::load, stop_, with_weights});
}

std::shared_ptr<const TextModel> ModelStore::text_of_any_model(const std::string& model,
                                                               std::stop_token stop) const {
  const std::filesystem::path folder =
      fetch_model(cluster_.locate(model), hub_, {{}, std::move(stop), false});
  uint32_t context_tokens = limits::model_context_tokens;
  try {
    context_tokens = ModelConfig::load(folder).context_tokens;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an upstream's model may be of any architecture
  }
  return TextModel::load(model, folder, context_tokens);
}

std::shared_ptr<const TextModel> ModelStore::load_text(const std::string& model) {
  std::shared_ptr<const TextModel>& loaded = texts_[model];
  if (loaded) return loaded;
  const std::filesystem::path folder = fetch(model, false);
  loaded = TextModel::load(model, folder, ModelConfig::load(folder).context_tokens);
  catalog_->add(loaded);
  return loaded;
}

TextModelLoader ModelStore::background_loader() {
  return [this](const std::string& model, auto done) {
    // A model is asked for again only after its last load has ended, so replacing that thread does not wait.
    loaders_[model] = std::jthread([this, model, done = std::move(done)](std::stop_token stop) {
      try {
        done(text_of_any_model(model, std::move(stop)));
      } catch (const std::exception& failure) {
        done(std::unexpected(Error::invalid(failure.what())));
      }
    });
  };
}

}  // namespace reprise
