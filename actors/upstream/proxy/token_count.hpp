#pragma once

#include <functional>
#include <memory>
#include <string>

#include "actors/runtime/actor.hpp"
#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/http_client.hpp"

namespace reprise {

/// Makes an actor that asks an engine for the token count of a request's prompt, and then ends. `request` is
/// a body for Chat Completions or Completions. `done` is called once, on any thread, with the error
/// `not_found` if the engine has no such route.
std::unique_ptr<Actor> make_token_counter(std::shared_ptr<HttpClient> client, EngineKind kind,
                                          std::string request, std::function<void(Result<uint32_t>)> done);

}  // namespace reprise
