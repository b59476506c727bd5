#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"
#include "apps/net/http.hpp"
#include "schema/call.hpp"

namespace reprise {

/// Makes an actor that answers `request` with the token count of the call's prompt, and ends. As a separate
/// actor, it blocks none of the gateway's streams and changes no session.
std::unique_ptr<Actor> make_token_counter(std::shared_ptr<const TextModel> model, Call call,
                                          const HttpRequest& request, std::unique_ptr<Responder> responder);

}  // namespace reprise
