#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"

namespace reprise {

/// The session of a model that upstream engines serve. It gives a call its prefix keys, has it sent on whole,
/// and tries elsewhere until the first byte of a reply. `catalog` has the model as it changes with those
/// engines.
std::unique_ptr<Actor> make_forwarder(std::shared_ptr<const ModelCatalog> catalog,
                                      std::shared_ptr<const TextModel> model, const Address& owner);

}  // namespace reprise
