#include "actors/upstream/proxy/engine_request.hpp"

#include <fmt/format.h>

#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

/// The start of a request body for `model`.
std::string opening_for(std::string_view model) {
  return R"({"model":)" + json_string(model);
}

}  // namespace

HttpCall engine_request(const UpstreamInfo& info, const Bulk& body, const ForwardedRequest& forwarded,
                        uint32_t max_tokens, uint32_t context_tokens) {
  HttpCall call{.path = forwarded.is_chat ? "/v1/chat/completions" : "/v1/completions",
                .headers = forwarded.trace.headers(),
                .body = body.text(),
                .body_owner = std::make_shared<const Bulk>(body),
                .body_end = forwarded.fields};
  // With no limit, a chat's reply runs until the context is full.
  if (forwarded.needs_max_tokens && (max_tokens < context_tokens || !forwarded.is_chat))
    call.body_end += fmt::format(R"(,"max_tokens":{})", max_tokens);

  if (forwarded.adapter.empty() || info.name_of(forwarded.adapter) == forwarded.adapter) return call;
  const std::string opening = opening_for(forwarded.adapter);
  if (!call.body.starts_with(opening))
    throw Error::unavailable("the request does not begin with its adapter");
  const auto renamed = std::make_shared<std::string>(opening_for(info.name_of(forwarded.adapter)));
  call.body = renamed->append(call.body.substr(opening.size()));
  call.body_owner = renamed;
  return call;
}

}  // namespace reprise
