#pragma once

#include <memory>

#include "actors/runtime/actor.hpp"
#include "actors/text/text_model.hpp"
#include "apps/net/http.hpp"
#include "schema/call.hpp"

namespace reprise {

/// An actor that answers `request` with the number of tokens in the call's prompt, and ends. So a long prompt
/// holds up no stream of the gateway's, and changes no session.
std::unique_ptr<Actor> make_token_counter(std::shared_ptr<const TextModel> model, Call call,
                                          const HttpRequest& request, std::unique_ptr<Responder> responder);

}  // namespace reprise
