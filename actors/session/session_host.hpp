#pragma once

#include <functional>
#include <memory>
#include <string>

#include "actors/runtime/actor.hpp"
#include "actors/tenants/tenant_table.hpp"
#include "actors/text/text_model.hpp"

namespace reprise {

/// Finds a model's text files and calls `done` on any thread. It must not block, since that may take a
/// download.
using TextModelLoader = std::function<void(
    const std::string& model, std::function<void(Result<std::shared_ptr<const TextModel>>)> done)>;

/// An actor that opens sessions for its node's client actors (`Open` in call.capnp). It keeps `catalog`
/// in step with what the workers serve, and tells clients their tenants' present terms.
std::unique_ptr<Actor> make_session_host(std::shared_ptr<ModelCatalog> catalog, TextModelLoader load,
                                         std::shared_ptr<const Tenants> tenants);

}  // namespace reprise
