#include "apps/gateway/api/model_finder.hpp"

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

/// SGLang's clients name an adapter as `model:adapter`.
std::optional<std::string_view> after_model_name(std::string_view name, const std::string& model) {
  return name.starts_with(model + ':') ? std::optional(name.substr(model.size() + 1)) : std::nullopt;
}

}  // namespace

NamedModel ModelFinder::find(std::string_view name) {
  if (auto named = by_exact_name(name)) return *std::move(named);
  const auto alias =
      std::ranges::find_if(aliases_, [&](const Alias& each) { return matches_pattern(each.pattern, name); });
  if (alias == aliases_.end()) return only_model(name);
  if (auto named = by_exact_name(alias->model)) return *std::move(named);
  throw Error::unavailable(fmt::format("{} is an alias of {}, which no worker serves yet", in_quotes(name),
                                       in_quotes(alias->model)));
}

std::optional<NamedModel> ModelFinder::by_exact_name(std::string_view name) const {
  if (auto model = catalog_.find(name)) return NamedModel{std::move(model)};
  for (const std::string& base : catalog_.names()) {
    auto model = catalog_.find(base);
    if (!model || !model->upstream) continue;
    const std::array spellings{name, after_model_name(name, base).value_or(name)};
    for (const std::string_view adapter : spellings) {
      if (model->upstream->workers_without_adapter.contains(adapter))
        return NamedModel{std::move(model), std::string(adapter)};
    }
  }
  if (cluster_.has_worker(name))
    throw Error::unavailable(
        fmt::format("this gateway has not loaded the tokenizer of {} yet", in_quotes(name)));
  for (const ListedUpstream* upstream : cluster_.unavailable_upstreams()) {
    if (!std::ranges::contains(upstream->models, name)) continue;
    throw Error::unavailable(fmt::format(
        "the upstream {}, which serves {}, does not answer; to have another model take its calls, "
        "remove it and give an --alias",
        upstream->url, in_quotes(name)));
  }
  return std::nullopt;
}

NamedModel ModelFinder::only_model(std::string_view name) {
  const uint64_t hash = stable_hash(name);
  std::set<std::string> names;
  for (const std::string& model : catalog_.names()) {
    if (catalog_.is_configured(model) || cluster_.has_scaler(model)) names.insert(model);
  }
  for (const WorkerStatus& worker : cluster_.workers | std::views::values) names.insert(worker.model);
  for (const ListedUpstream* upstream : cluster_.unavailable_upstreams()) {
    names.insert(upstream->models.begin(), upstream->models.end());
    if (!upstream->models.empty() || fallback_names_.contains(hash)) continue;
    throw Error::unavailable(fmt::format(
        "the upstream {} has not answered yet, and may be the one that serves {}; to have another "
        "model answer to that name, give an --alias",
        upstream->url, in_quotes(name)));
  }
  if (names.empty())
    throw Error::unavailable("no model is served: no worker has joined, and no upstream is listed");

  const std::string& first = *names.begin();
  if (names.size() == 1 && !catalog_.has_known(std::string(name)) && !after_model_name(name, first)) {
    if (auto named = by_exact_name(first)) {
      fallback_names_.insert(hash);
      return *std::move(named);
    }
  }
  throw Error(
      Remedy::fix_request,
      fmt::format("the model {} is not served; these are: {}", in_quotes(name), fmt::join(names, ", ")),
      "model_not_found", "model");
}

}  // namespace reprise
