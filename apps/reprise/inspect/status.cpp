#include <fmt/format.h>

#include <cmath>

#include "apps/reprise/admin_client.hpp"
#include "apps/reprise/inspect/terminal_text.hpp"
#include "schema/util/byte_size.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

void print_upstream(const Json& actor, const Json& upstream) {
  fmt::println("  {:<24} {} on {}, {}, {} of {} requests in flight", escaped_at(actor, "name"),
               escaped_at(actor, "model"), escaped_at(upstream, "engine"), escaped_at(upstream, "state"),
               upstream.at("calls").as_int(), upstream.at("depth").as_int());
  const auto share = [&](const char* key) {
    const auto tokens = upstream.find(key);
    const double whole = std::max(upstream.at("prompt_tokens").as_number(), 1.0);
    return tokens ? fmt::format("{:.1f}%", 100 * tokens->as_number() / whole) : "none";
  };
  fmt::println("    routing: {}{}; prefix cache hit rate: {} predicted, {} reported",
               escaped_at(upstream, "routing"), upstream.at("pooled").as_bool() ? ", pooled" : "",
               share("predicted_tokens"), share("reported_tokens"));
  for (const Json& flag : upstream.at("lacks").items())
    fmt::println("    engine flag not set: {}", flag.as_string());
  if (const auto events = upstream.find("events"); events && events->at("undecodable").as_int() > 0)
    fmt::println("    warning: {} of its KV events could not be decoded", events->at("undecodable").as_int());
  if (!escaped_at(upstream, "warning").empty())
    fmt::println("    warning: {}", escaped_at(upstream, "warning"));
}

std::string describe_scale(const Json& scale) {
  const auto count = [&](const char* key) { return scale.at(key).as_int(); };
  const std::string failure = escaped_at(scale, "failure");
  return fmt::format(" target {} replicas (min {}, max {}); {} serving, {} starting, {} draining{}",
                     count("wanted"), count("min"), count("max"), count("serving"), count("starting"),
                     count("leaving"), failure.empty() ? "" : "; " + failure);
}

void print_node(const Json& node) {
  fmt::println("{}  {}  {}", escaped_at(node, "name"), escaped_at(node, "state"),
               escaped_at(node, "address"));
  for (const Json& actor : node.at("actors").items()) {
    if (const auto upstream = actor.find("upstream")) {
      print_upstream(actor, *upstream);
      continue;
    }
    std::string line = fmt::format("  {:<24}", escaped_at(actor, "name"));
    if (const auto load = actor.find("load")) {
      line += fmt::format(" {}, {} sequences, {} of {} KV blocks in use", escaped_at(actor, "model"),
                          load->at("sequences").as_int(), load->at("claimed_pages").as_int(),
                          load->at("pages").as_int());
      if (load->find("role")) line += fmt::format(", {} worker", escaped_at(*load, "role"));
      if (load->find("state")) line += ", " + escaped_at(*load, "state");
    }
    if (const auto store = actor.find("store")) {
      const auto size = [&](const char* key) { return format_byte_size(store->at(key).as_int()); };
      line += fmt::format(" {} of {} in RAM, {} of {} on disk", size("ram_bytes"), size("ram_capacity_bytes"),
                          size("disk_bytes"), size("disk_capacity_bytes"));
    }
    if (const auto scale = actor.find("scale")) line += describe_scale(*scale);
    fmt::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
    if (const auto upstreams = actor.find("upstreams")) {
      if (upstreams->at("listed").as_int() == 0) fmt::println("    no upstream is listed");
      for (const Json& absent : upstreams->at("absent").items())
        fmt::println("    {} gets no calls: {}", escaped_at(absent, "url"), escaped_at(absent, "reason"));
    }
  }
  for (const Json& link : node.at("links").items())
    fmt::println("  link to {:<16} {}", escaped_at(link, "peer"), escaped_at(link, "medium"));
}

double hit_rate_of(const Json& calls) {
  const double cached = calls.at("cached_tokens").as_number();
  return cached / std::max(cached + calls.at("computed_tokens").as_number(), 1.0);
}

/// A sparkline of each turn's hit rate, with `!` for a cache miss.
std::string sparkline(const Json& turns) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const Json& turn : turns.items())
    line += turn.find("miss") ? "!" : bars.at(std::lround(hit_rate_of(turn) * (bars.size() - 1)));
  return line;
}

void print_top_consumers(const Json& overview) {
  constexpr size_t listed = 5;
  if (!overview.find("flows")) return;
  for (const Json& flow : overview.at("flows").items() | std::views::take(listed)) {
    fmt::println("  flow {:<27.27} {:>3.0f}% of device time, {}, requests: {}", escaped_at(flow, "name"),
                 100 * flow.at("share").as_number(), escaped_at(flow, "class"), flow.at("calls").as_int());
  }
  for (const Json& session : overview.at("sessions").items() | std::views::take(listed)) {
    std::string last_miss;
    for (const Json& turn : session.at("turns").items()) {
      if (turn.find("miss")) last_miss = " " + escaped_at(turn, "miss");
    }
    fmt::println("  session {:<24.24} {:>3.0f}% cached, {:.1f} s  {}{}", escaped_at(session, "name"),
                 100 * hit_rate_of(session), session.at("device_s").as_number(),
                 sparkline(session.at("turns")), last_miss);
  }
}

void print_calls(const Json& models, const Json& overview) {
  fmt::println("");
  for (const Json& model : models.items()) {
    fmt::println("{}  running: {}; queued: {}", escaped_at(model, "name"), format_counts(model.at("running")),
                 format_counts(model.at("queued")));
  }
  fmt::println("In the last {:.0f} s  requests: {}; failed: {}", overview.at("span_s").as_number(),
               overview.at("calls").as_int(), overview.at("failed_calls").as_int());
  if (overview.at("calls").as_int() > 0) {
    const Json ttft = overview.at("first_token_s");
    fmt::println("  TTFT p50 {:.2f} s, p90 {:.2f} s; inter-token latency p50 {:.0f} ms",
                 ttft.at("p50").as_number(), ttft.at("p90").as_number(),
                 1000 * overview.at("token_gap_s").at("p50").as_number());
    fmt::println("  prefix cache hit rate {:.0f}%; cached tokens by tier: {}", 100 * hit_rate_of(overview),
                 format_counts(overview.at("cached")));
    fmt::println("  cache misses: {}", format_counts(overview.at("misses")));
  }
  print_top_consumers(overview);
}

}  // namespace

void status(const AdminOptions& options) {
  const JsonDocument document = AdminClient(options).ask("/admin/status");
  const Json root = document.root();
  if (options.json) return print_json(root);
  for (const Json& node : root.at("nodes").items()) print_node(node);
  if (root.find("tenants_problem"))
    fmt::println("warning: the tenants were not fully reloaded: {}", escaped_at(root, "tenants_problem"));
  if (const auto overview = root.find("overview")) print_calls(root.at("models"), *overview);
}

void print_dashboard_link(const AdminOptions& options) {
  const AdminClient client(options);
  fmt::println("{}/dashboard{}", without_api_suffix(client.urls.front()),
               client.key.empty() ? "" : "#key=" + client.key);
}

}  // namespace reprise
