#include "actors/tenants/tenant_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>
#include <utility>

#include "actors/tenants/key_reader.hpp"
#include "schema/limits.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

constexpr std::array<std::string_view, 5> table_keys{"tenants", "class_weights", "anonymous",
                                                     "trusted_proxies", "tenant_header"};

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  return !name.empty() && name.size() <= limits::tenant_name_bytes && std::ranges::all_of(name, is_plain);
}

Error bad_name(const Setting& setting, std::string_view what) {
  return setting.invalid(
      fmt::format("cannot name {}; use up to {} letters, digits, - and _", what, limits::tenant_name_bytes));
}

void read_weight(const Settings& table, std::string_view key, uint16_t& weight) {
  if (const auto setting = table.find(key))
    weight = static_cast<uint16_t>(setting->as_int(1, limits::heaviest_weight));
}

CallClass read_class(const Setting& setting) {
  if (const auto named = class_named(setting.as_string())) return *named;
  throw setting.invalid("is not a class; " +
                        suggest(setting.as_string(), {class_names.begin(), class_names.end()}));
}

Quota read_quota(const Settings& table) {
  Quota quota;
  if (const auto calls = table.find("calls"))
    quota.calls = static_cast<uint32_t>(calls->as_int(1, UINT32_MAX));
  if (const auto tokens = table.find("tokens_per_minute")) quota.tokens_per_minute = tokens->as_int(1);
  if (const auto share = table.find("cache_share")) {
    const double fraction = share->as_number();
    const bool is_in_range = fraction > 0 && fraction <= 1;  // NaN is not.
    if (!is_in_range) throw share->invalid(fmt::format("is {}; it must be above 0, and at most 1", fraction));
    quota.cache_share = static_cast<float>(fraction);
  }
  return quota;
}

/// The prefixes keep a shared cache apart from the private cache of a tenant with the same name.
std::string read_cache_scope(const Settings& table, const std::string& tenant) {
  const auto shared = table.find("shared_cache");
  if (!shared) return "tenant:" + tenant;
  if (!is_plain_name(shared->as_string())) throw bad_name(*shared, "a cache");
  return "shared:" + shared->as_string();
}

/// Reads `table_keys` from the top of one file.
class TableReader {
 public:
  TableReader(const Settings& root, const FileReader& read) : root_(root), keys_(read) {}

  TenantTable read() {
    if (const auto weights = root_.find("class_weights")) read_class_weights(weights->as_table());
    if (const auto tenants = root_.find("tenants")) {
      for (const Setting& entry : tenants->as_table().entries()) read_tenant(entry);
      if (table_.is_open()) throw tenants->invalid("is empty; add a [tenants.NAME] section");
    }
    if (const auto anonymous = root_.find("anonymous")) read_anonymous(*anonymous);
    if (const auto proxies = root_.find("trusted_proxies")) read_proxies(*proxies);
    if (const auto header = root_.find("tenant_header")) read_header(*header);
    table_.keys = keys_.take();
    table_.problem = keys_.problem();
    return std::move(table_);
  }

 private:
  void read_class_weights(const Settings& weights) {
    for (auto&& [name, weight] : std::views::zip(class_names, table_.own.weights.classes))
      read_weight(weights, name, weight);
    weights.refuse_unknown_keys();
  }

  void read_tenant(const Setting& entry) {
    const std::string& name = entry.key();
    if (!is_plain_name(name)) throw bad_name(entry, "a tenant");
    if (table_.tenants.size() == limits::tenants)
      throw entry.invalid(fmt::format("is one tenant too many; there may be {}", limits::tenants));
    const Settings table = entry.as_table();
    for (const Setting& key : table.entries()) {
      if (TenantSpec::is_top_key(key.key()))
        throw key.invalid("is not a tenant's key; move it above the first section");
    }

    Tenant tenant{.id = stable_hash(name), .weights = table_.own.weights, .name = name};
    if (!ids_.insert(tenant.id).second) throw entry.invalid("hashes as another name does; rename it");
    read_weight(table, "weight", tenant.weights.tenant);
    keys_.read(table, name);
    if (const auto highest = table.find("highest_class")) tenant.highest_class = read_class(*highest);
    tenant.quota = read_quota(table);
    tenant.cache_scope = read_cache_scope(table, name);
    table.refuse_unknown_keys();
    table_.tenants.emplace(name, std::move(tenant));
  }

  void read_anonymous(const Setting& setting) {
    table_.anonymous = setting.as_string();
    if (table_.tenants.contains(*table_.anonymous)) return;
    const auto names = table_.tenants | std::views::keys | std::ranges::to<std::vector>();
    throw setting.invalid("names no tenant; " + suggest(*table_.anonymous, names));
  }

  void read_proxies(const Setting& setting) {
    for (const Setting& proxy : setting.as_list()) {
      const auto subnet = Subnet::parse(proxy.as_string());
      if (!subnet) {
        throw proxy.invalid(fmt::format(R"(has {}; write a numeric address or a range, such as "10.0.0.0/8")",
                                        in_quotes(proxy.as_string())));
      }
      table_.trusted_proxies.push_back(*subnet);
    }
    if (table_.is_open()) throw setting.invalid("has no tenants to name; add a [tenants.NAME] section");
  }

  void read_header(const Setting& setting) {
    std::string name = lower_case(setting.as_string());
    if (!is_plain_name(name)) throw bad_name(setting, "a header");
    if (name == "authorization" || name == "x-api-key")
      throw setting.invalid("is a header that carries keys; choose another");
    table_.tenant_header = std::move(name);
  }

  const Settings& root_;
  KeyReader keys_;
  TenantTable table_;
  std::set<uint64_t> ids_{table_.own.id};
};

}  // namespace

TenantTable parse_tenants(std::string_view text, const std::filesystem::path& file, const FileReader& read) {
  const Settings root = Settings::parse(text, file);
  // Report unknown keys first, since a misspelling explains whatever else is missing.
  for (const std::string_view key : table_keys) root.find(key);
  root.refuse_unknown_keys();
  // An empty file is more likely truncated than meant to let everyone in.
  if (root.entries().empty()) throw root.invalid("is empty; add a [tenants.NAME] section");
  return TableReader(root, read).read();
}

TenantSpec TenantSpec::in_cluster_file(const Settings& root) {
  TenantSpec spec;
  spec.file_setting_ = root.find("tenants_file");
  if (!spec.file_setting_) {
    TableReader(root, {}).read();
    spec.cluster_file_ = root;
    return spec;
  }
  for (const std::string_view key : table_keys) {
    if (const auto setting = root.find(key)) {
      throw setting->invalid(
          fmt::format("belongs in the tenants_file of line {}; move it there", spec.file_setting_->line()));
    }
  }
  spec.file_ = spec.file_setting_->as_path();
  return spec;
}

TenantSpec TenantSpec::in_file(std::filesystem::path file) {
  TenantSpec spec;
  spec.file_ = std::move(file);
  return spec;
}

TenantSpec TenantSpec::with_one_key(std::string_view key) {
  const auto digest = parse_key(key);
  if (!digest) throw Error::invalid(fmt::format("is {}; {}", digest.error().what, digest.error().fix));
  TenantSpec spec;
  spec.single_key_ = *digest;
  return spec;
}

bool TenantSpec::is_top_key(std::string_view key) {
  return key == "tenants_file" || std::ranges::contains(table_keys, key);
}

TenantTable TenantSpec::load(const FileReader& read, KeyFiles key_files) const {
  const FileReader read_keys = key_files == KeyFiles::read ? read : FileReader();
  if (cluster_file_) return TableReader(*cluster_file_, read_keys).read();
  if (file_.empty()) {
    TenantTable table;
    if (!single_key_) return table;
    // Except for its name it is the cluster's own tenant, so blocks that were cached without a key still hit.
    Tenant& only = table.tenants["default"] = table.own;
    only.name = "default";
    table.keys.add(*single_key_, only.name);
    return table;
  }
  std::string text;
  try {
    text = read(file_);
  } catch (const Error& error) {
    if (!file_setting_) throw;
    throw file_setting_->invalid(fmt::format("is unusable: {}", error.what()));
  }
  return parse_tenants(text, file_, read_keys);
}

}  // namespace reprise
