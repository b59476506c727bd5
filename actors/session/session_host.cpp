#include "actors/session/session_host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "actors/session/backends/tokens/model_versions.hpp"
#include "actors/session/backends/upstream/upstream_pools.hpp"
#include "actors/session/session.hpp"
#include "actors/tenants/tenant_wire.hpp"
#include "schema/codec/upstream_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

class SessionHost : public Actor {
 public:
  SessionHost(std::shared_ptr<ModelCatalog> catalog, TextModelLoader load,
              std::shared_ptr<const Tenants> tenants)
      : catalog_(std::move(catalog)), load_(std::move(load)), tenants_(std::move(tenants)) {}

 private:
  using Loaded = Result<std::shared_ptr<const TextModel>>;

  void start() override {
    on_request(&SessionHost::on_open);
    on(&SessionHost::on_traits);
    watch(role::worker);
    watch(role::upstream);
  }

  void on_joined(const Member& worker) override {
    workers_[worker.address] = worker;
    if (worker.role == role::upstream) return subscribe<wire::TraitsEvent>(worker.address, true);
    const auto [versions, is_new] = versions_.try_emplace(worker.model);
    if (const auto known = catalog_->find(worker.model); is_new && known && !known->upstream)
      versions->second.add_text(known);
    versions->second.add_worker(worker);
    load_missing_text(worker.model);
    update_catalog(worker.model);
  }

  void on_traits(wire::TraitsEvent::Reader traits) {
    const auto worker = workers_.find(message().sender);
    if (worker == workers_.end()) return;
    pools_.note(worker->first, worker->second.model, wire::read(traits));
    update_catalog(worker->second.model);
  }

  void on_down(const Address& peer) override {
    const auto worker = workers_.extract(peer);
    if (!worker) return;
    const std::string& name = worker.mapped().model;
    worker.mapped().role == role::upstream ? pools_.forget(peer, name)
                                           : versions_.at(name).remove_worker(peer);
    update_catalog(name);
    if (!is_served(name)) withdraw_later(name);
  }

  bool is_served(const std::string& name) const {
    return std::ranges::contains(workers_ | std::views::values, name, &Member::model);
  }

  /// Withdraws a model after a grace period. Until then its calls wait for a worker, which may be restarting.
  /// With a scaler, those calls are what starts one.
  void withdraw_later(const std::string& name) {
    const Time since = unserved_since_[name] = now();
    after(limits::wait_for_member, [this, name, since] {
      if (unserved_since_[name] != since || is_served(name)) return;
      if (std::ranges::contains(members(role::scaler), name, &Member::model)) return withdraw_later(name);
      catalog_->withdraw(name);
      versions_.erase(name);
      unserved_since_.erase(name);
    });
  }

  /// A name that both kinds of worker serve stays with the kind that had it first.
  void update_catalog(const std::string& name) {
    const auto versions = versions_.find(name);
    const bool has_built_in = versions != versions_.end() && versions->second.has_workers();
    std::vector<Address> upstreams;
    for (const auto& [address, worker] : workers_) {
      if (worker.role == role::upstream && worker.model == name) upstreams.push_back(address);
    }
    const auto current = catalog_->find(name);
    const bool is_built_in = has_built_in && (upstreams.empty() || !current || !current->upstream);
    std::optional<TextModel> model = is_built_in ? versions->second.choose() : pool_model(name);
    if (!model) return;
    if (has_built_in)
      std::ranges::copy(is_built_in ? upstreams : versions->second.workers(),
                        std::back_inserter(model->incompatible_workers));
    catalog_->update(std::make_shared<const TextModel>(*std::move(model)));
  }

  /// A new pool waits for its tokenizer, so that its first calls have the same keys as the rest.
  std::optional<TextModel> pool_model(const std::string& name) {
    const std::string source = pools_.tokenizer_of(name);
    if (source.empty()) return pools_.model_of(name, nullptr);
    if (const auto loaded = tokenizers_.find(source); loaded != tokenizers_.end())
      return pools_.model_of(name, loaded->second.get());
    load(source);
    return std::nullopt;
  }

  void load_missing_text(const std::string& name) {
    if (const auto versions = versions_.find(name);
        versions != versions_.end() && versions->second.has_unloaded_text())
      load(name);
  }

  void load(const std::string& source) {
    if (!loading_.insert(source).second) return;
    load_(source, door().wrap([this, source](const Loaded& loaded) { on_loaded(source, loaded); }));
  }

  /// One source may be both a built-in model's name and a pool's tokenizer.
  void on_loaded(const std::string& source, const Loaded& loaded) {
    loading_.erase(source);
    if (versions_.contains(source)) on_text(source, loaded);
    for (const std::string& name : workers_ | std::views::values | std::views::transform(&Member::model) |
                                       std::ranges::to<std::set>()) {
      if (pools_.tokenizer_of(name) != source) continue;
      if (tokenizers_.insert_or_assign(source, loaded.value_or(nullptr)).second && !loaded) {
        log::warn(
            "upstreams are routed to by estimate, since the tokenizer {} does not load: {}; name another "
            "with `tokenizer`",
            in_quotes(source), loaded.error().what());
      }
      update_catalog(name);
    }
  }

  void on_text(const std::string& name, const Loaded& loaded) {
    constexpr std::chrono::seconds retry_delay{10};
    ModelVersions& versions = versions_.at(name);
    if (loaded) versions.add_text(*loaded);
    update_catalog(name);
    if (!versions.has_unloaded_text()) return;
    log::error("cannot load the tokenizer and the template that a worker of {} has: {}", in_quotes(name),
               loaded ? "this machine's files differ from that one's" : loaded.error().what());
    after(retry_delay, [this, name] { load_missing_text(name); });
  }

  void on_open(wire::Open::Reader request) {
    const Tenant tenant = tenants_->table()->named(wire::view(request.getTenant()));
    if (!request.getTermsOnly()) return open(message(), tenant, now());
    reply(Message::of<wire::Opened>([&](auto out) { wire::write(out.initTerms(), tenant); }));
  }

  /// A client may start before the workers, or before their model has loaded here.
  void open(const Message& query, const Tenant& tenant, Time since) {
    constexpr std::chrono::milliseconds poll_interval{50};
    std::string name = query.as<wire::Open>().getModel();
    std::set<std::string> known = catalog_->names() | std::ranges::to<std::set>();
    for (const Member& worker : workers_ | std::views::values) known.insert(worker.model);
    if (name.empty() && known.size() == 1) name = *known.begin();

    if (const auto model = catalog_->find(name)) {
      const Address session = spawn(make_session(model, query.sender, catalog_));
      reply(query, Message::of<wire::Opened>([&](auto out) {
              wire::write(out.initSession(), session);
              out.setModel(wire::text(name));
              wire::write(out.initTerms(), tenant);
            }));
    } else if (name.empty() && known.size() > 1) {
      reply(query, Message::of(Error::invalid("the cluster serves several models; name one", "model")));
    } else if (loading_.contains(name) || now() - since < limits::wait_for_member) {
      after(poll_interval, [this, query, tenant, since] { open(query, tenant, since); });
    } else {
      const auto reason = fmt::format("no worker serves {}", name.empty() ? "any model" : in_quotes(name));
      reply(query, Message::of(Error(Remedy::fix_request, reason, "model_not_found", "model")));
    }
  }

  std::shared_ptr<ModelCatalog> catalog_;
  TextModelLoader load_;
  std::shared_ptr<const Tenants> tenants_;
  std::set<std::string> loading_;
  std::map<Address, Member> workers_;
  /// These two are by model.
  std::map<std::string, ModelVersions> versions_;
  std::map<std::string, Time> unserved_since_;
  UpstreamPools pools_;
  /// By hub id or folder. Null for one that did not load.
  std::map<std::string, std::shared_ptr<const TextModel>> tokenizers_;
};

}  // namespace

std::unique_ptr<Actor> make_session_host(std::shared_ptr<ModelCatalog> catalog, TextModelLoader load,
                                         std::shared_ptr<const Tenants> tenants) {
  return std::make_unique<SessionHost>(std::move(catalog), std::move(load), std::move(tenants));
}

}  // namespace reprise
