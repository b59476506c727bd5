#include <fmt/format.h>

#include "apps/gateway/tuning.hpp"
#include "apps/reprise/admin_client.hpp"
#include "apps/reprise/inspect/terminal_text.hpp"

namespace reprise {

void traffic(const AdminOptions& options) {
  const JsonDocument document = AdminClient(options).ask("/admin/traffic");
  const Json stats = document.root();
  if (options.json) return print_json(stats);
  const auto number = [&](const char* key) { return stats.at(key).as_number(); };
  if (number("calls") == 0) return fmt::println("No request has completed yet.");

  const auto row = [](std::string_view label, const std::string& text) {
    fmt::println("  {:<23}{}", label, text);
  };
  const auto percentiles = [&](const char* key, int decimals, std::string_view unit) {
    const Json sample = stats.at(key);
    return fmt::format("p50 {1:.{0}f}, p90 {2:.{0}f}, max {3:.{0}f} {4}", decimals,
                       sample.at("p50").as_number(), sample.at("p90").as_number(),
                       sample.at("max").as_number(), unit);
  };
  fmt::println("The last {} request{}, of {} session{}, over {:.0f} s", number("calls"),
               number("calls") == 1 ? "" : "s", number("sessions"), number("sessions") == 1 ? "" : "s",
               number("span_s"));
  row("Prefix stability", stats.find("prefix_stability")
                              ? fmt::format("{:.1f}% of a prompt is a prefix of its session's next prompt",
                                            100 * number("prefix_stability"))
                              : "no session has had a second request");
  row("Prefix cache hit rate", fmt::format("{:.1f}% of prompt tokens", 100 * number("reuse")));
  row("Prompt length", percentiles("prompt_tokens", 0, "tokens"));
  row("Session length", percentiles("chain_calls", 0, "requests"));
  row("Fan-out", percentiles("fan_out", 0, "concurrent requests per flow"));
  row("Time between turns", percentiles("pause_s", 1, "s"));
  row("Burstiness",
      fmt::format("{:.1f} times the mean request rate in the busiest 30 s", number("burstiness")));
  row("Input to output", fmt::format("{:.1f} prompt tokens per output token", number("input_to_output")));

  fmt::println("");
  const std::vector<Json> advice = stats.at("advice").items();
  if (number("calls") < tuning::min_calls_for_advice)
    return fmt::println("Recommendations need {} requests.", tuning::min_calls_for_advice);
  fmt::println("{}", advice.empty() ? "No change of settings is recommended." : "Recommended");
  for (const Json& item : advice)
    fmt::println("  {}\n    {}", escaped_at(item, "setting"), escaped_at(item, "reason"));
}

}  // namespace reprise
