#include "apps/gateway/model_finder.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "schema/error.hpp"

namespace reprise {
namespace {

bool matches_pattern(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == pattern.npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (size_t matched = star;;) {
    name.remove_prefix(matched);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == pattern.npos) return name.ends_with(pattern);
    const size_t found = name.find(pattern.substr(0, star));
    if (found == name.npos) return false;
    matched = found + star;
  }
}

std::optional<NamedModel> find_by_own_name(const ModelCatalog& catalog, std::string_view name) {
  if (auto model = catalog.find(name)) return NamedModel{std::move(model)};
  for (const std::string& base : catalog.names()) {
    auto model = catalog.find(base);
    if (model->upstream && model->upstream->lacking_by_adapter.contains(name))
      return NamedModel{std::move(model), std::string(name)};
  }
  return std::nullopt;
}

/// Throws an `Error` if the alias that matches leads nowhere.
std::optional<NamedModel> find_named_model(const ModelCatalog& catalog, const std::vector<Alias>& aliases,
                                           std::string_view name) {
  if (auto named = find_by_own_name(catalog, name)) return named;
  const auto alias =
      std::ranges::find_if(aliases, [&](const Alias& each) { return matches_pattern(each.pattern, name); });
  if (alias == aliases.end()) return std::nullopt;
  if (auto named = find_by_own_name(catalog, alias->model)) return named;
  if (alias->model == name) throw Error::unavailable(fmt::format("no worker serves {} yet", in_quotes(name)));
  throw Error::unavailable(fmt::format("{} is an alias of {}, which no worker serves yet", in_quotes(name),
                                       in_quotes(alias->model)));
}

}  // namespace

NamedModel find_requested_model(const ModelCatalog& catalog, const std::vector<Alias>& aliases,
                                std::string_view name, bool has_worker) {
  if (auto named = find_named_model(catalog, aliases, name)) return *std::move(named);
  if (has_worker)
    throw Error::unavailable(
        fmt::format("this gateway has not loaded the tokenizer of {} yet", in_quotes(name)));
  const std::vector<std::string> names = catalog.names();
  if (names.empty()) throw Error::unavailable("no model is loaded, and no upstream has answered, yet");
  if (names.size() == 1) return {catalog.find(names.front())};
  throw Error(
      Remedy::fix_request,
      fmt::format("the model {} is not served; these are: {}", in_quotes(name), fmt::join(names, ", ")),
      "model_not_found", "model");
}

}  // namespace reprise
