#include "apps/gateway/intake.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "apps/gateway/hints.hpp"
#include "apps/gateway/verbatim_request.hpp"
#include "schema/limits.hpp"

namespace reprise {

AcceptedRequest Intake::accept(Api api, Purpose purpose, const Tenant& tenant, HttpRequest& http, Time now) {
  require_method(http, "POST");
  const JsonDocument document = parse_body(http);
  const Json body = document.root();
  const auto model_name = body.find("model");
  const NamedModel named = find_model(model_name ? model_name->as_string() : "");
  AcceptedRequest accepted{.model = named.model, .lineage = Lineage::read(http, body)};
  ApiRequest& request = accepted.request = read_for(named, api, purpose, body, http);
  if (tenant.quota.calls > 0 && request.calls.size() > tenant.quota.calls) {
    throw Error::invalid(
        fmt::format("each prompt is a call, and this tenant may have {} in flight", tenant.quota.calls),
        "prompt");
  }
  if (request.responses.store) accepted.turn = ResponseStore::turn_of(request);
  join_past(tenant.id, accepted, now);

  const Hints hints(http, body);
  for (Call& call : request.calls) {
    call.forwarding.trace = {http.header("traceparent"), http.header("tracestate")};
    call.wants_marks = options_.recorder != nullptr;
    hints.apply(call, !accepted.lineage.parent.empty());
    tenant.stamp(call);
  }
  return accepted;
}

NamedModel Intake::find_model(std::string_view name) const {
  const bool has_worker =
      std::ranges::contains(cluster_.workers | std::views::values, name, &WorkerStatus::model);
  return find_requested_model(*options_.models, options_.aliases, name, has_worker);
}

ApiRequest Intake::read_for(const NamedModel& named, Api api, Purpose purpose, const Json& body,
                            HttpRequest& http) {
  if (!named.model->upstream) {
    Sampling defaults = named.model->default_sampling;
    defaults.seed = draw_seed_();
    return read_request(api, body, defaults, purpose);
  }
  const bool is_verbatim = api == Api::chat || api == Api::completions;
  ApiRequest request = is_verbatim ? read_verbatim_request(api, body, std::move(http.body), named)
                                   : read_request(api, body, {}, purpose, Media::translated);
  Forwarding& forwarding = request.calls.front().forwarding;
  forwarding.adapter = named.adapter;
  if (!is_verbatim) forwarding.fields = sampling_fields(body);
  return request;
}

void Intake::join_past(uint64_t tenant, AcceptedRequest& accepted, Time now) {
  const size_t bytes = responses_.join_past(tenant, accepted.request, now);
  if (bytes <= limits::large_conversation_bytes) return;
  accepted.past_claim = std::make_unique<BodyBudget::Claim>(pasts_, tenant);
  if (!accepted.past_claim->grow_to(bytes))
    throw Error::overloaded("too many large stored conversations are being continued; try again shortly");
}

}  // namespace reprise
