// The checks before a request becomes a call: its tenant, its hints, and the memory for its body.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "actors/tenants/tenant_spec.hpp"
#include "apps/gateway/access.hpp"
#include "apps/gateway/api/hints.hpp"
#include "apps/net/body_budget.hpp"
#include "schema/limits.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using HeaderMap = decltype(HttpRequest::headers);

/// The tenant's cache scope, which contains its name, or else the status of the refusal.
std::string identity_of(const std::string& top, const HeaderMap& headers,
                        const std::string& peer = "10.0.0.1") {
  const TenantTable table = parse_tenants(top + "\n[tenants.a]\nkeys = ['key-a']\n[tenants.b]", "t.toml");
  try {
    return identify(table, {.headers = headers, .peer = peer}).cache_scope;
  } catch (const Error& error) {
    return std::to_string(error_response(error).status);
  }
}

TEST(Identity, AKeyInEitherHeaderNamesItsTenant) {
  EXPECT_EQ(identity_of("", {{"authorization", "Bearer key-a"}}), "tenant:a");
  EXPECT_EQ(identity_of("", {{"authorization", "bearer   key-a"}}), "tenant:a");
  EXPECT_EQ(identity_of("", {{"authorization", "Bearer none"}, {"x-api-key", "key-a"}}), "tenant:a");
  for (const char* wrong : {"", "Bearer", "Bearer ", "Bearer key-", "Bearer KEY-A", "key-a", "Basic key-a"})
    EXPECT_EQ(identity_of("", {{"authorization", wrong}}), "401") << wrong;
}

TEST(Identity, TheAdminKeyIsAnOrdinaryBearerToken) {
  const auto has_key = [](const char* authorization, const std::string& key) {
    return has_bearer_key({.headers = {{"authorization", authorization}}}, key);
  };
  EXPECT_TRUE(has_key("BEARER  key", "key"));
  EXPECT_FALSE(has_key("Bearer KEY", "key"));
  EXPECT_FALSE(has_key("Bearer ", ""));
}

TEST(Identity, CallersWithNoKnownKeyMayBeGivenATenant) {
  EXPECT_EQ(identity_of("anonymous = 'b'", {}), "tenant:b");
  EXPECT_EQ(identity_of("anonymous = 'b'", {{"x-api-key", "EMPTY"}}), "tenant:b");
  EXPECT_EQ(identity_of("anonymous = 'b'", {{"x-api-key", "key-a"}}), "tenant:a");
}

TEST(Identity, OnlyATrustedProxyMayNameATenant) {
  const std::string trust = "trusted_proxies = ['10.0.0.0/24']\n";
  const HeaderMap claim{{"x-reprise-tenant", "b"}, {"x-api-key", "key-a"}};
  EXPECT_EQ(identity_of(trust, claim), "tenant:b");
  EXPECT_EQ(identity_of(trust, claim, "10.0.1.1"), "403");
  EXPECT_EQ(identity_of("", claim), "403");
  EXPECT_EQ(identity_of(trust, {{"x-reprise-tenant", "stranger"}}), "403");
  EXPECT_EQ(identity_of(trust, {{"x-reprise-tenant", ""}}), "401");
  EXPECT_EQ(identity_of(trust + "tenant_header = 'X-Team'", {{"x-team", "b"}}), "tenant:b");

  const TenantTable open;
  EXPECT_EQ(&identify(open, {.headers = claim}), &open.own);
}

Call hinted(const std::string& fields, const HeaderMap& headers = {},
            const std::vector<Role>& roles = {Role::user}) {
  Chat chat;
  for (const Role role : roles) chat.messages.push_back({.role = role});
  Call call{.prompt = chat};
  Hints({.headers = headers}, JsonDocument("{" + fields + "}").root()).apply(call, false);
  return call;
}

TEST(Hints, AClassIsNamedOrElseInferred) {
  using enum CallClass;
  const auto class_of = [](const Call& call) {
    return std::pair(call.flow.call_class, call.class_is_inferred);
  };
  EXPECT_EQ(class_of(hinted("")), std::pair(interactive, true));
  EXPECT_EQ(class_of(hinted(R"("service_tier": "auto")")), std::pair(interactive, true));
  EXPECT_EQ(class_of(hinted(R"("service_tier": "flex")")), std::pair(batch, false));
  EXPECT_EQ(class_of(hinted(R"("service_tier": "flex")", {{"x-reprise-class", "agent"}})),
            std::pair(agent, false));
  EXPECT_EQ(class_of(hinted("", {}, {Role::user, Role::tool})), std::pair(agent, false));
  EXPECT_EQ(class_of(hinted("", {}, {Role::tool, Role::system})), std::pair(agent, false));
  EXPECT_EQ(class_of(hinted("", {}, {Role::tool, Role::user})), std::pair(interactive, true));
  EXPECT_EQ(class_of(hinted(R"("service_tier": "priority")", {}, {Role::tool})),
            std::pair(interactive, false));
}

TEST(Hints, RetentionIsTheHeadersOrElseTheLongestInTheBody) {
  const std::string brief = R"("cache_control": {"type": "ephemeral"})";
  const std::string hour = R"("cache_control": {"type": "ephemeral", "ttl": "1h"})";
  EXPECT_EQ(hinted("").retention, std::nullopt);
  EXPECT_EQ(hinted(R"("prompt_cache_retention": "in_memory")").retention, std::nullopt);
  EXPECT_EQ(hinted(R"("prompt_cache_retention": "24h")").retention, 24h);
  EXPECT_EQ(hinted(R"("prompt_cache_options": {"mode": "implicit", "ttl": "30m"})").retention, 30min);
  EXPECT_EQ(hinted(brief).retention, 5min);
  EXPECT_EQ(hinted(R"("messages": [{)" + hour + "}, {" + brief + "}]").retention, 1h);
  EXPECT_EQ(hinted(brief + R"(, "messages": [{"content": [{)" + hour + "}]}]").retention, 1h);
  EXPECT_EQ(hinted(hour, {{"x-reprise-retention", "0"}}).retention, 0s);
  EXPECT_EQ(hinted("", {{"x-reprise-retention", "90"}}).retention, 90s);
  EXPECT_EQ(hinted("", {{"x-reprise-retention", std::string(30, '9')}}).retention, limits::longest_retention);
  EXPECT_EQ(hinted(R"("prompt_cache_options": {"ttl": "4000000000h"})").retention, limits::longest_retention);
}

TEST(Hints, ABadValueIsNamed) {
  for (const auto& each : std::vector<std::pair<std::string, std::string>>{
           {R"("service_tier": "gold")", "service_tier must be one of auto"},
           {R"("prompt_cache_retention": "1h")", R"(prompt_cache_retention must be "in_memory" or "24h")"},
           {R"("prompt_cache_options": {"ttl": "m"})", "prompt_cache_options.ttl must be a time"},
           {R"("prompt_cache_options": {"ttl": 30})", "prompt_cache_options.ttl must be a string"},
           {R"("cache_control": {"type": "forever"})", R"(cache_control.type must be "ephemeral")"},
           {R"("messages": [{"content": [{"cache_control": {"type": "ephemeral", "ttl": "-5m"}}]}])",
            "messages[0].content[0].cache_control.ttl must be a time"}}) {
    EXPECT_THAT(error_of([&] { hinted(each.first); }), testing::HasSubstr(each.second));
  }
  for (const char* wrong : {"-1", "5m", "1.5"}) {
    EXPECT_THAT(error_of([&] { hinted("", {{"x-reprise-retention", wrong}}); }),
                testing::HasSubstr("x-reprise-retention must be a whole number of seconds"));
  }
}

TEST(BodyBudget, OneTenantAlwaysLeavesRoomForAnother) {
  const auto budget = std::make_shared<BodyBudget>(size_t{96} << 20);
  {
    BodyBudget::Reservation first(budget, 1);
    BodyBudget::Reservation second(budget, 1);
    BodyBudget::Reservation third(budget, 1);
    EXPECT_TRUE(first.grow_to(limits::http_body_bytes));
    EXPECT_TRUE(second.grow_to(limits::http_body_bytes));
    EXPECT_FALSE(third.grow_to(1));
    BodyBudget::Reservation other(budget, 2);
    EXPECT_TRUE(other.grow_to(size_t{21} << 20));
    EXPECT_TRUE(BodyBudget::Reservation(budget, 3).grow_to(size_t{7} << 20));
  }
  BodyBudget::Reservation alone(budget, 0);
  EXPECT_TRUE(alone.grow_to(size_t{96} << 20));
  EXPECT_FALSE(alone.grow_to((size_t{96} << 20) + 1));
}

TEST(ErrorResponse, SaysWhenToTryAgain) {
  using testing::ElementsAre, testing::Pair;
  const auto after = [](std::chrono::milliseconds delay) {
    return error_response(Error::rate_limited("").with_retry_after(delay));
  };
  EXPECT_EQ(after(1ms).status, 429U);
  EXPECT_THAT(after(2001ms).headers, ElementsAre(Pair("Retry-After", "3"), Pair("retry-after-ms", "2001")));
  EXPECT_THAT(after(2000ms).headers, ElementsAre(Pair("Retry-After", "2"), Pair("retry-after-ms", "2000")));
  EXPECT_THAT(after(0ms).headers, ElementsAre(Pair("Retry-After", "1")));
}

}  // namespace
}  // namespace reprise
