#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "apps/gateway/admin/cluster_view.hpp"
#include "apps/gateway/api/model_finder.hpp"
#include "apps/net/http.hpp"

namespace reprise {

/// One entry of `/v1/models`.
struct ModelCard {
  std::string id;
  int64_t created_s = 0;
  /// The longest sequence that any of its workers takes; 0 while none is ready, unless a scaler would start
  /// one.
  uint32_t context_tokens = 0;
};

ModelCard card_of(const NamedModel& named, const ClusterView& cluster, int64_t created_s);
/// The cards of every model that has a worker or a scaler, and of its adapters.
std::vector<ModelCard> cards_of(const ModelCatalog& catalog, const ClusterView& cluster, int64_t created_s);

/// The bodies of `/v1/models/ID` and `/v1/models`.
std::string model_card(const ModelCard& card, Vendor vendor);
std::string model_list(std::span<const ModelCard> cards, Vendor vendor);

}  // namespace reprise
