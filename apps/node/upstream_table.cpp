#include "apps/hub/hub.hpp"
#include "apps/node/cluster_tables.hpp"

namespace reprise {
namespace {

std::string text_of_setting(const Setting& setting) {
  if (setting.key().ends_with("_file")) return setting.as_path().string();
  if (!setting.is_string()) return std::to_string(setting.as_int());
  const bool is_path = setting.key() == "tokenizer" && is_local_model(setting.as_path().string());
  return is_path ? setting.as_path().string() : setting.as_string();
}

}  // namespace

std::optional<UpstreamSpec> read_upstreams(const Settings& table) {
  const std::optional<Setting> urls = table.find("upstream");
  const std::optional<Setting> file = table.find("upstream_file");
  if (!urls && !file) return std::nullopt;
  UpstreamSpec spec;
  if (file) spec.file = file->as_path();
  for (const std::string& key : UpstreamSettings::keys()) {
    const std::optional<Setting> setting = table.find(key);
    if (!setting) continue;
    const std::string text = text_of_setting(*setting);
    with_location(*setting, "is wrong: ", [&] { spec.defaults.set(key, text); });
  }
  table.refuse_unknown_keys();
  if (!urls) return spec;
  for (const Setting& url : urls->is_string() ? std::vector{*urls} : urls->as_list()) {
    spec.lines.push_back(url.as_string());
    with_location(url, "is wrong: ", [&] { spec.defaults.with_line(spec.lines.back()); });
  }
  if (spec.empty()) throw urls->invalid(R"(is empty; write a URL such as "http://127.0.0.1:8000")");
  return spec;
}

}  // namespace reprise
