// Reads a cluster file into a `ClusterSpec`.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "actors/runtime/member.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/node/cluster_tables.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise {

namespace {

constexpr std::array<std::string_view, 10> top_keys{"aliases",     "drain_s", "shard_copies", "model",
                                                    "secret_file", "plugins", "ssh_options",  "log_dir",
                                                    "join",        "prices"};

HostPort address_in(const Setting& setting) {
  const std::string& text = setting.as_string();
  return with_location(setting, "is not an address: ", [&] { return HostPort::parse(text); });
}

std::vector<Setting> list_at(const Settings& table, std::string_view key) {
  const auto list = table.find(key);
  return list ? list->as_list() : std::vector<Setting>();
}

AllowedSites read_sites(const Settings& gateway) {
  AllowedSites sites;
  for (const auto& [key, allow] : {std::pair("allow_host", &AllowedSites::allow_host),
                                   std::pair("allow_origin", &AllowedSites::allow_origin)}) {
    const std::optional<Setting> given = gateway.find(key);
    for (const Setting& site : given && given->is_string() ? std::vector{*given} : list_at(gateway, key)) {
      const std::string& text = site.as_string();
      with_location(site, "", [&] { (sites.*allow)(text); });
    }
  }
  return sites;
}

Rates read_rates(const Settings& table, Rates rates) {
  const auto read = [&](const char* key, std::optional<double>& rate) {
    const auto setting = table.find(key);
    if (!setting) return;
    rate = setting->as_number();
    if (!std::isfinite(*rate) || *rate < 0) throw setting->invalid("must be 0 or more");
  };
  read("input", rates.input);
  read("cached_input", rates.cached_input);
  read("output", rates.output);
  read("device_hour", rates.device_hour);
  table.refuse_unknown_keys();
  return rates;
}

/// A model's own table starts from the rates above it.
Prices read_prices(const Settings& table) {
  Prices prices;
  if (const auto currency = table.find("currency")) prices.currency = currency->as_string();
  const auto models = table.find("models");
  prices.rates = read_rates(table, {});
  if (!models) return prices;
  for (const Setting& model : models->as_table().entries())
    prices.by_model[model.key()] = read_rates(model.as_table(), prices.rates);
  return prices;
}

/// Parses one cluster file, and keeps what the checks across its sections need.
class SpecReader {
 public:
  SpecReader(std::string_view text, const std::filesystem::path& file) : root_(Settings::parse(text, file)) {
    spec_.file = file;
    spec_.text = text;
  }

  ClusterSpec read() {
    default_model_ = root_.find("model");
    spec_.secret_file = root_.find("secret_file");
    spec_.plugins = list_at(root_, "plugins");
    for (const Setting& option : list_at(root_, "ssh_options"))
      spec_.ssh_options.push_back(option.as_string());
    if (const auto folder = root_.find("log_dir")) spec_.log_dir = folder->as_path();
    for (const Setting& member : list_at(root_, "join")) spec_.join.push_back(address_in(member));
    if (const auto copies = root_.find("shard_copies"))
      spec_.shard_copies = static_cast<uint32_t>(copies->as_int(1, limits::shard_copies));
    if (const auto wait = root_.find("drain_s"))
      spec_.drain_timeout = std::chrono::seconds(wait->as_int(1, limits::longest_setting_s));
    spec_.tenants = TenantSpec::in_cluster_file(root_);
    if (const auto prices = root_.find("prices")) spec_.prices = read_prices(prices->as_table());
    if (const auto aliases = root_.find("aliases")) {
      for (const Setting& alias : aliases->as_table().entries())
        spec_.aliases.push_back({alias.key(), alias.as_string()});
    }
    const Setting nodes =
        root_.at("nodes", R"({ a = { listen = "127.0.0.1:7401" } }, or a [nodes.a] section)");
    root_.refuse_unknown_keys();

    for (const Setting& node : nodes.as_table().entries()) spec_.nodes.push_back(read_node(node));
    if (spec_.nodes.empty()) throw nodes.invalid("is empty; add a [nodes.NAME] section");
    check_reachable();
    for (const Settings& scaler : scalers_) check_scaled_nodes(scaler, spec_);
    return spec_;
  }

 private:
  NodeSpec read_node(const Setting& entry) {
    if (const auto fault = node_name_error(entry.key())) throw entry.invalid(*fault);
    const Settings table = entry.as_table();
    for (const Setting& key : table.entries()) {
      if (std::ranges::contains(top_keys, key.key()) || TenantSpec::is_top_key(key.key()))
        throw key.invalid("is not a node's key; move it above the first section");
    }
    NodeSpec node{.name = entry.key(), .listen = read_listen(table.at("listen", R"("127.0.0.1:7401")"))};
    if (const auto ssh = table.find("ssh")) node.ssh = ssh->as_string();
    if (const auto binary = table.find("binary")) node.binary = binary->as_string();
    if (const auto health = table.find("health")) {
      node.health = address_in(*health);
      claim({node.listen->host, node.health->port}, *health);
    }
    const std::vector<Setting> actors = list_at(table, "actors");
    table.refuse_unknown_keys();
    for (const Setting& actor : actors) node.actors.push_back(read_actor(actor.as_table(), *node.listen));
    return node;
  }

  HostPort read_listen(const Setting& setting) {
    HostPort listen = address_in(setting);
    if (const auto fault = listen_address_error(listen)) throw setting.invalid(*fault);
    claim(listen, setting);
    (is_loopback(listen.host) ? on_loopback_ : beyond_loopback_) = setting;
    return listen;
  }

  void claim(const HostPort& address, const Setting& setting) {
    const auto [earlier, is_new] = claimed_.try_emplace(
        HostPort{address.host == "localhost" ? "127.0.0.1" : address.host, address.port}.text(),
        setting.line());
    if (!is_new)
      throw setting.invalid(
          fmt::format("is the address on line {} too; choose another port", earlier->second));
  }

  ActorSpec read_actor(const Settings& table, const HostPort& listen) {
    const std::string type = table.at("type", R"("worker")").as_string();
    if (type == "router") return {type, RouterSpec{table}};
    if (type == "worker") {
      if (auto upstreams = read_upstreams(table))
        return {std::string(role::discovery), *std::move(upstreams)};
      return {type, read_worker(table)};
    }
    if (type == "shard") return {type, read_shard(table, listen)};
    if (type == "scaler") return {type, read_scaler(scalers_.emplace_back(table), default_model_)};
    if (type != "gateway") return {type, PluginSpec{table}};

    const Setting setting = table.at("http", R"("127.0.0.1:8080")");
    const HostPort http = address_in(setting);
    const auto memory = table.find("session_memory");
    const auto trace = table.find("record_trace");
    const AllowedSites sites = read_sites(table);
    table.refuse_unknown_keys();
    // Whatever host it names, it is on this node's machine.
    if (http.port != 0) claim({listen.host, http.port}, setting);
    return {type, GatewaySpec{http, memory ? memory->as_bytes() : 0, trace ? trace->as_path() : "", sites}};
  }

  static WorkerRole role_in(const Setting& setting) {
    const auto* const name = std::ranges::find(worker_roles, setting.as_string());
    if (name == worker_roles.end()) throw setting.invalid(R"(must be "prefill", "decode" or "mixed")");
    return static_cast<WorkerRole>(name - worker_roles.begin());
  }

  static uint32_t kv_bits_in(const Setting& setting) {
    const int64_t bits = setting.as_int(INT64_MIN, INT64_MAX);
    if (!is_valid_kv_bits(bits)) throw setting.invalid(fmt::format("must be 8 or 16, not {}", bits));
    return static_cast<uint32_t>(bits);
  }

  WorkerSpec read_worker(const Settings& table) const {
    WorkerSpec worker;
    const auto count = [&](const char* key, auto& field, uint32_t min, uint32_t max) {
      if (const auto setting = table.find(key)) field = static_cast<uint32_t>(setting->as_int(min, max));
    };
    count("threads", worker.threads, 1, limits::cpu_threads);
    count("kv_tokens", worker.kv_tokens, tuning::block_tokens, limits::kv_tokens);
    count("max_sequences", worker.max_sequences, 1, limits::max_sequences);
    count("person_step_ms", worker.person_step_ms, 1, limits::person_step_ms);
    count("host_tokens", worker.host_tokens, 0, limits::kv_tokens);
    count("draft_tokens", worker.draft_tokens, 0, limits::draft_tokens);
    if (const auto bits = table.find("kv_bits")) worker.kv_bits = kv_bits_in(*bits);
    if (const auto role = table.find("role")) worker.role = role_in(*role);
    if (const auto always = table.find("always_fetch")) worker.always_fetch = always->as_bool();
    if (const auto setting = table.find("device")) {
      const auto device = Device::parse(setting->as_string());
      if (!device) throw setting->invalid(R"(is not a device; write "cpu", or "cuda:0" for the first GPU)");
      worker.device = *device;
    }
    const auto model = table.find("model").or_else([&] { return default_model_; });
    table.refuse_unknown_keys();
    if (!model)
      throw table.invalid(
          R"(has a worker with no model; add model = "ID or path" to it, or at the top of the file)");
    worker.model = model->as_string();
    worker.model_setting = model;
    if (worker.model.empty())
      throw model->invalid("is empty; write a Hugging Face id, a folder or a GGUF file");
    return worker;
  }

  ShardSpec read_shard(const Settings& table, const HostPort& listen) {
    ShardSpec shard;
    const auto ram = table.find("ram");
    const auto disk = table.find("disk");
    const auto folder = table.find("dir");
    table.refuse_unknown_keys();
    if (ram) shard.ram_bytes = ram->as_bytes();
    if (disk) shard.disk_bytes = disk->as_bytes();
    if (disk && shard.disk_bytes > 0 && !folder) throw disk->invalid(R"(needs a folder; add dir = "cache")");
    if (folder && shard.disk_bytes > 0) shard.folder = folder->as_path();
    if (shard.ram_bytes == 0 && shard.folder.empty())
      throw ram->invalid("is 0 and there is no disk, so the shard could hold nothing");
    if (shard.folder.empty()) return shard;

    const std::string machine = is_loopback(listen.host) ? "localhost" : listen.host;
    const auto [earlier, is_new] = folders_.try_emplace({machine, shard.folder / ""}, folder->line());
    if (!is_new)
      throw folder->invalid(
          fmt::format("is the folder on line {} too; give each shard its own", earlier->second));
    return shard;
  }

  void check_reachable() const {
    if (!beyond_loopback_) return;
    if (on_loopback_) {
      throw on_loopback_->invalid(
          fmt::format("is on loopback, where the node on line {} cannot reach it; write this machine's own "
                      "name or address",
                      beyond_loopback_->line()));
    }
    if (!spec_.secret_file) {
      throw beyond_loopback_->invalid(
          R"(is beyond loopback, so the cluster needs a secret; add secret_file = "cluster.secret" at the top of the file)");
    }
  }

  Settings root_;
  ClusterSpec spec_;
  std::optional<Setting> default_model_;
  std::vector<Settings> scalers_;
  std::map<std::string, uint32_t> claimed_;
  std::map<std::pair<std::string, std::filesystem::path>, uint32_t> folders_;
  std::optional<Setting> on_loopback_;
  std::optional<Setting> beyond_loopback_;
};

}  // namespace

ClusterSpec ClusterSpec::parse(std::string_view text, const std::filesystem::path& file) {
  return SpecReader(text, file).read();
}

}  // namespace reprise
