#include "apps/hub/hub.hpp"

#include <fmt/format.h>

#include "apps/hub/fetch.hpp"
#include "apps/hub/gguf_names.hpp"

namespace reprise {
namespace {

struct LocalName {
  std::filesystem::path path;
  std::string tag;
};

/// A path that exists, or a folder that does with `:TAG` after it.
std::optional<LocalName> as_local_name(std::string_view model) {
  std::error_code ignored;
  if (std::filesystem::exists(model, ignored)) return LocalName{model};
  const size_t colon = model.rfind(':');
  if (colon == model.npos || !std::filesystem::is_directory(model.substr(0, colon), ignored))
    return std::nullopt;
  return LocalName{model.substr(0, colon), std::string(model.substr(colon + 1))};
}

FetchedModel gguf_at(const std::filesystem::path& path) {
  return {path, GgufParts::load(path)};
}

FetchedModel find_local_model(const LocalName& name) {
  if (is_gguf(name.path)) return gguf_at(name.path);
  std::error_code ignored;
  if (name.tag.empty() && std::filesystem::exists(name.path / "tokenizer.json", ignored)) return {name.path};

  const hub::GgufChoices choices(hub::files_below(name.path));
  std::string file;
  try {
    if (name.tag.empty() && choices.empty()) return {name.path};
    if (name.tag.empty() && choices.matching("").size() > 1) throw choices.needs_tag(name.path.string());
    file = choices.choose(name.tag);
  } catch (const Error& error) {
    throw error.within(name.path.string());
  }
  return gguf_at(name.path / file);
}

}  // namespace

bool is_local_model(std::string_view model) {
  return as_local_name(model).has_value();
}

FetchedModel fetch_model(std::string_view model, const HubSettings& settings, const FetchHooks& hooks) {
  if (const auto local = as_local_name(model)) return find_local_model(*local);

  const hub::ModelId id = hub::ModelId::parse(model);
  try {
    if (settings.cache.empty()) throw Error::invalid("there is no place for the cache: set HF_HOME or HOME");
    return id.tag.empty() ? hub::fetch_safetensors(id, settings, hooks)
                          : hub::fetch_gguf(id, settings, hooks);
  } catch (const Error& error) {
    throw error.within(model);
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error::invalid(fmt::format("{}: cannot use {} in the cache: {}", model, error.path1().string(),
                                     error.code().message()));
  }
}

}  // namespace reprise
