#pragma once

#include "apps/hub/hub.hpp"
#include "apps/hub/names.hpp"

/// Getting a model into the cache, in each format of weights.
namespace reprise::hub {

FetchedModel fetch_safetensors(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks);
/// Fetches the files that the id's tag names.
FetchedModel fetch_gguf(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks);

}  // namespace reprise::hub
