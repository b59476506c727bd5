#pragma once

#include <functional>
#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"
#include "apps/gateway/http.hpp"

namespace reprise {

/// An actor that answers HTTP requests by making calls on sessions of its own. When it starts, it hands
/// `attach` the handler to give requests to, which any thread may call.
std::unique_ptr<Actor> make_gateway(std::shared_ptr<const ModelCatalog> models,
                                    std::function<void(HttpHandler)> attach);

}  // namespace reprise
