#include <gtest/gtest.h>

#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

TEST(Routes, EachHasItsAccessRuleAndMethod) {
  SimulatedServer server({.tenants = "tenants.a = { keys = ['key-a'] }"});
  const Simulation::Headers local;
  const Simulation::Headers remote{{"via", "proxy"}};
  const Simulation::Headers tenant{{"via", "proxy"}, {"x-api-key", "key-a"}};
  const Simulation::Headers admin{{"via", "proxy"}, {"authorization", "Bearer admin"}};
  struct Row {
    const char* method;
    const char* path;
    /// For a local caller with no key, a remote one, a tenant and the admin.
    std::vector<unsigned> statuses;
    const char* allow = "";
  };
  for (const Row& row : std::vector<Row>{{"GET", "/health", {200, 200, 200, 200}},
                                         {"POST", "/health", {405, 405, 405, 405}, "GET"},
                                         {"HEAD", "/dashboard.js", {200, 200, 200, 200}},
                                         {"GET", "/metrics", {200, 401, 200, 401}},
                                         {"GET", "/v1/models", {401, 401, 200, 401}},
                                         {"GET", "/v1/models/toy", {401, 401, 200, 401}},
                                         {"GET", "/v1/messages/count_tokens", {401, 401, 405, 401}, "POST"},
                                         {"GET", "/reprise/tasks", {401, 401, 200, 401}},
                                         {"POST", "/reprise/tasks", {401, 401, 405, 401}, "GET"},
                                         {"POST", "/reprise/tasks/unknown", {401, 401, 404, 401}},
                                         {"GET", "/admin/traffic", {200, 403, 403, 200}},
                                         {"POST", "/admin/status", {405, 403, 403, 405}, "GET"},
                                         {"GET", "/admin/drain", {405, 403, 403, 405}, "POST"},
                                         {"POST", "/admin/drain", {403, 403, 403, 400}},
                                         {"POST", "/admin/unknown", {404, 403, 403, 404}},
                                         {"POST", "/unknown", {401, 401, 404, 401}}}) {
    SCOPED_TRACE(fmt::format("{} {}", row.method, row.path));
    std::vector<unsigned> statuses;
    for (const Simulation::Headers& headers : {local, remote, tenant, admin}) {
      const auto client = server.await(server.send({row.method, row.path, headers}));
      statuses.push_back(client->status);
      EXPECT_EQ(client->headers["Allow"], client->status == 405 ? row.allow : "");
    }
    EXPECT_EQ(statuses, row.statuses);
  }
}

}  // namespace
}  // namespace reprise
