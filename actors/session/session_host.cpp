#include "actors/session/session_host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "actors/session/session.hpp"
#include "actors/session/upstream_pools.hpp"
#include "actors/tenants/tenant_wire.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/upstream_wire.hpp"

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
    if (worker.role == role::worker) return stock(worker.model);
    upstream_models_[worker.address] = worker.model;
    subscribe<wire::TraitsEvent>(worker.address, true);
  }

  void on_traits(wire::TraitsEvent::Reader traits) {
    const auto model = upstream_models_.find(message().sender);
    if (model == upstream_models_.end()) return;
    pools_.note(model->first, model->second, wire::read(traits));
    stock_pool(model->second);
  }

  void on_down(const Address& peer) override {
    const auto model = upstream_models_.extract(peer);
    if (!model) return;
    pools_.forget(peer, model.mapped());
    stock_pool(model.mapped());
  }

  /// A new pool waits for its tokenizer, so that its first calls have the same keys as the rest.
  void stock_pool(const std::string& model) {
    const std::string source = pools_.tokenizer_of(model);
    if (source.empty() || tokenizers_.contains(source)) {
      if (auto made = pools_.model_of(model, source.empty() ? nullptr : tokenizers_[source].get()))
        catalog_->add(std::move(made));
    } else if (loading_.insert(source).second) {
      load_(source, [this, source, door = door()](Loaded loaded) {
        door.post([this, source, loaded = std::move(loaded)] { on_tokenizer(source, loaded); });
      });
    }
  }

  void on_tokenizer(const std::string& source, const Loaded& loaded) {
    loading_.erase(source);
    tokenizers_[source] = loaded.value_or(nullptr);
    if (!loaded) {
      log::warn(
          "upstreams are routed to by estimate, since the tokenizer {} does not load: {}; name another with "
          "`tokenizer`",
          in_quotes(source), loaded.error().what());
    }
    for (const std::string& model : upstream_models_ | std::views::values | std::ranges::to<std::set>())
      stock_pool(model);
    for (const Member& worker : members(role::worker)) stock(worker.model);
  }

  void stock(const std::string& model) {
    if (catalog_->find(model) || !loading_.insert(model).second) return;
    load_(model, [this, model, door = door()](Loaded loaded) {
      door.post([this, model, loaded = std::move(loaded)] { on_loaded(model, loaded); });
    });
  }

  void on_loaded(const std::string& model, const Loaded& loaded) {
    constexpr std::chrono::seconds retry_pause{30};
    loading_.erase(model);
    if (loaded) return catalog_->add(*loaded);
    log::error("cannot load the tokenizer of {}: {}", in_quotes(model), loaded.error().what());
    after(retry_pause, [this, model] {
      if (std::ranges::contains(members(role::worker), model, &Member::model)) stock(model);
    });
  }

  void on_open(wire::Open::Reader request) {
    const Tenant tenant = tenants_->table()->named(wire::view(request.getTenant()));
    if (!request.getTermsOnly()) return open(message(), tenant, now());
    reply(Message::of<wire::Opened>([&](auto out) { wire::write(out.initTerms(), tenant); }));
  }

  /// A client may start before the workers, or before their model has loaded here.
  void open(const Message& question, const Tenant& tenant, Time since) {
    constexpr std::chrono::milliseconds poll_pause{50};
    std::string name = question.as<wire::Open>().getModel();
    std::set<std::string> known = catalog_->names() | std::ranges::to<std::set>();
    for (const Member& worker : members(role::worker)) known.insert(worker.model);
    if (name.empty() && known.size() == 1) name = *known.begin();

    if (const auto model = catalog_->find(name)) {
      const Address session = spawn(make_session(catalog_, model, question.sender));
      reply(question, Message::of<wire::Opened>([&](auto out) {
              wire::write(out.initSession(), session);
              out.setModel(wire::text(name));
              wire::write(out.initTerms(), tenant);
            }));
    } else if (name.empty() && known.size() > 1) {
      reply(question, Message::of(Error::invalid("the cluster serves several models; name one", "model")));
    } else if (loading_.contains(name) || now() - since < limits::wait_for_member) {
      after(poll_pause, [this, question, tenant, since] { open(question, tenant, since); });
    } else {
      const auto complaint = fmt::format("no worker serves {}", name.empty() ? "any model" : in_quotes(name));
      reply(question, Message::of(Error(Remedy::fix_request, complaint, "model_not_found", "model")));
    }
  }

  std::shared_ptr<ModelCatalog> catalog_;
  TextModelLoader load_;
  std::shared_ptr<const Tenants> tenants_;
  std::set<std::string> loading_;
  std::map<Address, std::string> upstream_models_;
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
