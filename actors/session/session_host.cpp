#include "actors/session/session_host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "actors/session/session.hpp"
#include "actors/tenants/tenant_wire.hpp"
#include "schema/call.capnp.h"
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
    watch(role::worker);
  }

  void on_joined(const Member& worker) override { stock(worker.model); }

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
      const Address session = spawn(make_session(model, question.sender));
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
};

}  // namespace

std::unique_ptr<Actor> make_session_host(std::shared_ptr<ModelCatalog> catalog, TextModelLoader load,
                                         std::shared_ptr<const Tenants> tenants) {
  return std::make_unique<SessionHost>(std::move(catalog), std::move(load), std::move(tenants));
}

}  // namespace reprise
