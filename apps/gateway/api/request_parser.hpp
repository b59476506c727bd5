#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "apps/gateway/admin/cluster_view.hpp"
#include "apps/gateway/api/responses/response_store.hpp"
#include "apps/gateway/gateway.hpp"
#include "apps/gateway/sessions/session_names.hpp"
#include "apps/net/body_budget.hpp"

namespace reprise {

/// A request that has been parsed and validated.
struct AcceptedRequest {
  std::shared_ptr<const TextModel> model;
  ApiRequest request;
  SessionNames session_names;
  /// Set if the response is to be stored.
  std::optional<ResponseStore::Turn> turn;
  /// A small request can refer to a large conversation, or hold very many messages.
  std::unique_ptr<BodyBudget::Reservation> conversation_reservation;
};

/// Parses a request to any API into its tenant's calls, ready to submit to sessions.
class RequestParser {
 public:
  /// `options` and `cluster` must outlive it.
  RequestParser(const GatewayOptions& options, const ClusterView& cluster,
                std::function<uint64_t()> draw_seed)
      : options_(options),
        finder_(*options.models, options.aliases, cluster),
        draw_seed_(std::move(draw_seed)) {}

  /// May move from the request's body. Throws an `Error` that says why the request is refused.
  AcceptedRequest accept(Api api, Purpose purpose, const Tenant& tenant, HttpRequest& http, Time now);
  NamedModel find_model(std::string_view name) { return finder_.find(name); }
  ResponseStore& responses() { return responses_; }

 private:
  ApiRequest read_for(const NamedModel& named, Api api, ReadOptions options, const Json& body,
                      HttpRequest& http);

  const GatewayOptions& options_;
  ModelFinder finder_;
  std::function<uint64_t()> draw_seed_;
  ResponseStore responses_;
  std::shared_ptr<BodyBudget> conversations_ = std::make_shared<BodyBudget>(options_.budget_bytes);
};

}  // namespace reprise
