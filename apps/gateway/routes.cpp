// Every HTTP route of the gateway. To add one, write a handler and add a row to `http_routes`, above the
// catch-alls.

#include "apps/gateway/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <variant>

#include "actors/cluster/drain_request.hpp"
#include "apps/gateway/access.hpp"
#include "apps/gateway/admin/reports.hpp"
#include "apps/gateway/api/token_counter.hpp"
#include "apps/gateway/dashboard_files.hpp"
#include "apps/gateway/gateway_actor.hpp"

namespace reprise {
namespace {

/// A request that has passed its route's access rule.
struct HandlerContext {
  Gateway& gateway;
  HttpRequest& http;
  Tenant tenant;
  /// The part of the path that the route's `*` matched.
  std::string_view argument;
};

/// A handler for a GET that returns the response. It runs before the method is checked.
using SyncHandler = HttpResponse (*)(const HandlerContext&);
/// A handler that responds later. It takes the responder only once it can no longer throw.
using AsyncHandler = void (*)(const HandlerContext&, std::unique_ptr<Responder>&);

template <Api Which>
void generate(const HandlerContext& request, std::unique_ptr<Responder>& responder) {
  AcceptedRequest accepted = request.gateway.parse(Which, Purpose::reply, request.tenant, request.http);
  request.gateway.begin_request(std::move(accepted), request.tenant, request.http, std::move(responder));
}

template <Api Which>
void count_tokens(const HandlerContext& request, std::unique_ptr<Responder>& responder) {
  AcceptedRequest accepted = request.gateway.parse(Which, Purpose::count, request.tenant, request.http);
  request.gateway.spawn(std::make_unique<TokenCounter>(
      accepted.model, std::move(accepted.request.calls.front()), request.http, std::move(responder)));
}

HttpResponse list_models(const HandlerContext& request) {
  return {.body = model_list(request.gateway.model_cards(), request.http.vendor())};
}

HttpResponse get_model(const HandlerContext& request) {
  return {.body = model_card(request.gateway.find_model_card(request.argument), request.http.vendor())};
}

HttpResponse get_health(const HandlerContext& request) {
  request.gateway.check_health();
  return {.body = R"({"status":"ok"})"};
}

HttpResponse get_metrics(const HandlerContext& request) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = request.gateway.metrics()};
}

/// The dashboard's files hold no data: the page fetches that from `/admin/status`.
HttpResponse static_file(const std::string& type, std::string_view text) {
  return {.content_type = type + "; charset=utf-8",
          .body = std::string(text),
          .headers = {{"Content-Security-Policy",
                       "default-src 'none'; script-src 'self'; style-src 'self'; connect-src "
                       "'self'; frame-ancestors 'none'"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Cache-Control", "no-cache"}}};
}

HttpResponse get_dashboard(const HandlerContext& /*request*/) {
  return static_file("text/html", dashboard_files::html);
}

HttpResponse get_dashboard_css(const HandlerContext& /*request*/) {
  return static_file("text/css", dashboard_files::css);
}

HttpResponse get_dashboard_js(const HandlerContext& /*request*/) {
  return static_file("text/javascript", dashboard_files::js);
}

HttpResponse get_call(const HandlerContext& request) {
  return {.body = explain_call(request.gateway.telemetry().usage_log(), request.tenant.id, request.argument)};
}

HttpResponse get_task(const HandlerContext& request) {
  return {.body = explain_task(request.gateway.telemetry().usage_log(), request.tenant.id, request.argument)};
}

HttpResponse list_tasks(const HandlerContext& request) {
  return {.body = explain_tasks(request.gateway.telemetry().usage_log(), request.tenant.id)};
}

void get_status(const HandlerContext& request, std::unique_ptr<Responder>& responder) {
  Gateway& gateway = request.gateway;
  const GatewayOptions& options = gateway.options();
  const std::shared_ptr<const TenantTable> table = options.tenants->table();
  // A tenant may be local too: on the same machine, or behind a proxy that adds no header.
  const bool is_operator = table->is_open() || has_bearer_key(request.http, options.admin_key);
  GatewayStatus status{
      gateway.cluster(), options.expected_nodes,
      table->problem.empty() || is_operator ? table->problem
                                            : "the tenants' files did not load; the gateway's log says why",
      overview_of(gateway.telemetry().recent_calls(), options.prices, is_operator, gateway.date())};
  gateway.spawn(make_status_report(std::move(status), std::move(responder)));
}

HttpResponse get_traffic(const HandlerContext& request) {
  return {.body = request.gateway.telemetry().traffic(request.gateway.cluster())};
}

void start_drain(const HandlerContext& request, std::unique_ptr<Responder>& responder) {
  std::string name(parse_body(request.http).root().at("name").as_string());
  request.gateway.spawn(
      make_drain_request(std::move(name), [responder = std::move(responder)](const Result<void>& begun) {
        responder->respond(begun ? HttpResponse{.status = 202, .body = R"({"status":"draining"})"}
                                 : error_response(begun.error()));
      }));
}

Error no_route(const HandlerContext& request, std::string_view suggestions) {
  return {Remedy::fix_request,
          fmt::format("there is no route {}; try {}", in_quotes(request.http.path), suggestions),
          "not_found"};
}

HttpResponse no_admin_route(const HandlerContext& request) {
  throw no_route(request, "/admin/status, /admin/traffic or /admin/drain");
}

HttpResponse no_explain_route(const HandlerContext& request) {
  throw no_route(request, "/reprise/calls/ID, /reprise/tasks/NAME or /reprise/tasks");
}

HttpResponse no_api_route(const HandlerContext& request) {
  throw no_route(request, "/v1/chat/completions, /v1/responses, /v1/messages, /v1/completions or /v1/models");
}

struct HttpRoute {
  /// GET includes HEAD.
  std::string_view method;
  /// A final `*` matches any text.
  std::string_view path;
  Access access;
  std::variant<SyncHandler, AsyncHandler> handler;
};

/// The first row whose path matches is taken, so a path has one method.
constexpr auto http_routes = std::to_array<HttpRoute>({
    {"POST", "/v1/chat/completions", Access::tenant, generate<Api::chat>},
    {"POST", "/v1/completions", Access::tenant, generate<Api::completions>},
    {"POST", "/v1/responses", Access::tenant, generate<Api::responses>},
    {"POST", "/v1/responses/input_tokens", Access::tenant, count_tokens<Api::responses>},
    {"POST", "/v1/messages", Access::tenant, generate<Api::messages>},
    {"POST", "/v1/messages/count_tokens", Access::tenant, count_tokens<Api::messages>},
    {"GET", "/v1/models", Access::tenant, list_models},
    {"GET", "/v1/models/*", Access::tenant, get_model},

    {"GET", "/health", Access::anyone, get_health},
    {"GET", "/metrics", Access::local_or_tenant, get_metrics},
    {"GET", "/dashboard", Access::anyone, get_dashboard},
    {"GET", "/dashboard.css", Access::anyone, get_dashboard_css},
    {"GET", "/dashboard.js", Access::anyone, get_dashboard_js},

    {"GET", "/reprise/calls/*", Access::tenant, get_call},
    {"GET", "/reprise/tasks", Access::authenticated_tenant, list_tasks},
    {"GET", "/reprise/tasks/*", Access::authenticated_tenant, get_task},

    {"GET", "/admin/status", Access::local_or_admin, get_status},
    {"GET", "/admin/traffic", Access::local_or_admin, get_traffic},
    {"POST", "/admin/drain", Access::admin, start_drain},

    // An unknown path gets its 404 only after the access rule of the routes beside it.
    {"GET", "/admin/*", Access::local_or_admin, no_admin_route},
    {"GET", "/reprise/tasks*", Access::authenticated_tenant, no_explain_route},
    {"GET", "/reprise/*", Access::tenant, no_explain_route},
    {"GET", "*", Access::tenant, no_api_route},
});

static_assert(http_routes.back().path == "*", "a row after the last catch-all could not be reached");
static_assert(std::ranges::all_of(http_routes,
                                  [](const HttpRoute& route) {
                                    return route.method == "GET" ||
                                           (std::holds_alternative<AsyncHandler>(route.handler) &&
                                            (route.access == Access::tenant ||
                                             route.access == Access::admin));
                                  }),
              "a `SyncHandler` runs before the method is checked, and the precheck takes a body only from a "
              "tenant or the admin");

const HttpRoute& find_route(std::string_view path) {
  return *std::ranges::find_if(http_routes, [&](const HttpRoute& route) {
    return route.path.ends_with('*') ? path.starts_with(route.path.substr(0, route.path.size() - 1))
                                     : path == route.path;
  });
}

void run_route(const HttpRoute& route, Gateway& gateway, HttpRequest& http,
               std::unique_ptr<Responder>& responder) {
  // A local caller hears of a wrong method before it is asked for the admin key.
  if (route.access == Access::admin) {
    authorize(Access::local_or_admin, http, gateway.options());
    require_method(http, route.method);
  }
  const HandlerContext request{
      gateway, http, authorize(route.access, http, gateway.options()),
      std::string_view(http.path).substr(std::min(route.path.find('*'), http.path.size()))};
  if (const auto* handler = std::get_if<AsyncHandler>(&route.handler)) {
    require_method(http, route.method);
    return (*handler)(request, responder);
  }
  // What does not exist is a 404 whatever the method.
  HttpResponse response = std::get<SyncHandler>(route.handler)(request);
  require_method(http, route.method);
  responder->respond(std::move(response));
}

}  // namespace

HttpPrecheck make_precheck(const GatewayOptions& options) {
  return [sites = options.sites, tenants = options.tenants, admin_key = options.admin_key,
          is_beyond_loopback = options.is_beyond_loopback](HttpRequest& head) -> uint64_t {
    sites.add_cors_headers(head);
    const std::shared_ptr<const TenantTable> table = tenants->table();
    if (const std::optional<Error> refusal = sites.refusal_of(head, is_beyond_loopback)) {
      if (!has_bearer_key(head, admin_key) && owner_of_key(*table, head) == nullptr) throw Error(*refusal);
    }
    if (!head.has_body) return 0;
    if (!is_for_admin(find_route(head.path).access)) return identify(*table, head).id;
    require_admin(head, admin_key);
    return 0;
  };
}

void serve_request(Gateway& gateway, HttpRequest& request, std::unique_ptr<Responder> responder) {
  // The precheck has added the headers that answer a CORS preflight.
  if (request.method == "OPTIONS" && request.headers.contains("origin"))
    return responder->respond({.content_type = "text/plain"});
  const HttpRoute& route = find_route(request.path);
  try {
    run_route(route, gateway, request, responder);
  } catch (const Error& error) {
    HttpResponse response = error_response(error, request.vendor());
    if (response.status == 405) response.headers.emplace_back("Allow", route.method);
    responder->respond(std::move(response));
  }
}

}  // namespace reprise
