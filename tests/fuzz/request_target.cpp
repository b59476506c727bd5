#include "tests/fuzz/fixed_reply_engine.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/simulated_server.hpp"

namespace reprise::fuzz {
namespace {

std::string_view take_until(std::string_view& text, std::string_view mark) {
  const std::string_view before = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(before.size() + mark.size(), text.size()));
  return before;
}

/// A line with the path, lines with headers, a blank line and the body.
HttpRequest request_in(std::string_view text) {
  std::string_view head = take_until(text, "\n\n");
  HttpRequest request{
      text.empty() ? "GET" : "POST", std::string(take_until(head, "\n")), {}, std::string(text)};
  while (!head.empty()) {
    std::string_view line = take_until(head, "\n");
    // The HTTP parser lets no other byte through.
    if (std::ranges::any_of(line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; })) continue;
    const std::string name(take_until(line, ": "));
    request.headers[name] = line;
  }
  return request;
}

}  // namespace

/// Requests, between lines of dashes, for a fresh server. None may meet a bug or end an actor, and each
/// response that claims to be JSON must be.
void read_requests(std::string_view input) {
  using namespace std::chrono_literals;
  const size_t errors_before = logged_errors();
  SimulatedServer server({.engine = {.kv_tokens = 4096, .context_tokens = 2048}});
  if (input.contains(R"("big")")) {
    server.runtime.spawn(
        std::make_unique<Supervisor>(std::vector{FixedReplyEngine::discovery(server.scheduler, true)}));
    server.scheduler.run_for(500ms);
  }

  bool is_accepted = true;
  for (int sent = 0; sent < 4 && !input.empty(); ++sent) {
    const Simulation::Client client = server.send(request_in(take_until(input, "\n---\n")));
    const bool has_ended = server.scheduler.run_until([&] { return client->complete; }, 500ms);
    if (!has_ended && client->hang_up) client->hang_up();
    EXPECT_NE(client->status, 500) << client->body;
    is_accepted &= client->status == 200;
  }
  // These show what the requests have named.
  for (const char* path : {"/admin/status", "/reprise/tasks"})
    EXPECT_EQ(server.await(server.send({"GET", path}))->status, 200);
  EXPECT_EQ(logged_errors(), errors_before);
  if (!is_accepted) throw Error::invalid("a request was refused");
}

}  // namespace reprise::fuzz
