#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"

namespace reprise {

/// Makes the actor that holds one conversation. It turns calls into jobs and the workers' output into deltas,
/// and retries elsewhere when it loses a router or a worker. It ends with `Close`, or when `owner` does. With
/// a `catalog`, it follows the model as its workers change.
///
/// It speaks call.capnp with its callers, and job.capnp and upstream.capnp with routers and workers.
std::unique_ptr<Actor> make_session(std::shared_ptr<const TextModel> model, const Address& owner,
                                    std::shared_ptr<const ModelCatalog> catalog = nullptr);

}  // namespace reprise
