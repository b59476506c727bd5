#include "apps/node/model_store.hpp"

#include <utility>

#include "actors/text/gguf/gguf_text_model.hpp"
#include "gpu/model/config/gguf_config.hpp"
#include "gpu/model/loaders/gguf_tensors.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

ModelConfig config_of(const FetchedModel& files) {
  return files.gguf ? config_from_gguf_headers(*files.gguf) : ModelConfig::load(files.path);
}

std::shared_ptr<const TextModel> text_of_files(const std::string& name, const FetchedModel& files,
                                               uint32_t context_tokens) {
  return files.gguf ? text_model_from_gguf(name, files.gguf->first(), context_tokens)
                    : TextModel::load(name, files.path, context_tokens);
}

/// Throws what loading the model would, as far as its headers tell.
void check_gguf_headers(const GgufParts& headers) {
  const ModelConfig config = config_from_gguf_headers(headers);
  GgufTensors::check(headers, config);
  text_model_from_gguf({}, headers.first(), config.context_tokens);
}

}  // namespace

FetchedModel ModelStore::fetch(const std::string& model, bool with_weights) const {
  return fetch_model(cluster_.locate(model), hub_,
                     {.check_config = ModelConfig::load,
                      .check_gguf = check_gguf_headers,
                      .stop = stop_,
                      .with_weights = with_weights});
}

ModelConfig ModelStore::config(const std::string& model) const {
  return config_of(fetch(model, false));
}

std::shared_ptr<const TextModel> ModelStore::text_of_any_model(const std::string& model,
                                                               std::stop_token stop) const {
  const FetchedModel files =
      fetch_model(cluster_.locate(model), hub_, {.stop = std::move(stop), .with_weights = false});
  uint32_t context_tokens = limits::model_context_tokens;
  try {
    context_tokens = config_of(files).context_tokens;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an upstream's model may be of any architecture
  }
  return text_of_files(model, files, context_tokens);
}

std::shared_ptr<const TextModel> ModelStore::load_text(const std::string& model) {
  std::shared_ptr<const TextModel>& loaded = texts_[model];
  if (loaded) return loaded;
  const FetchedModel files = fetch(model, false);
  loaded = text_of_files(model, files, config_of(files).context_tokens);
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
