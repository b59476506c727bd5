#include "actors/upstream/proxy/engine_request.hpp"

#include <fmt/format.h>

#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

/// A body for an adapter begins so.
std::string opening_for(std::string_view model) {
  return R"({"model":)" + json_string(model);
}

}  // namespace

HttpCall engine_request(const UpstreamInfo& card, const Bulk& body, const ForwardedRequest& errand,
                        uint32_t max_tokens, uint32_t context_tokens) {
  HttpCall call{.path = errand.is_chat ? "/v1/chat/completions" : "/v1/completions",
                .headers = errand.trace.headers(),
                .body = body.text(),
                .body_owner = std::make_shared<const Bulk>(body),
                .body_end = errand.fields};
  // With no limit, a chat's reply runs until the context is full.
  if (errand.needs_max_tokens && (max_tokens < context_tokens || !errand.is_chat))
    call.body_end += fmt::format(R"(,"max_tokens":{})", max_tokens);

  if (errand.adapter.empty() || card.name_of(errand.adapter) == errand.adapter) return call;
  const std::string opening = opening_for(errand.adapter);
  if (!call.body.starts_with(opening))
    throw Error::unavailable("the request does not begin with its adapter");
  const auto renamed = std::make_shared<std::string>(opening_for(card.name_of(errand.adapter)));
  call.body = renamed->append(call.body.substr(opening.size()));
  call.body_owner = renamed;
  return call;
}

}  // namespace reprise
