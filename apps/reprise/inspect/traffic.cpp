#include <fmt/format.h>

#include "apps/gateway/tuning.hpp"
#include "apps/reprise/admin_client.hpp"
#include "apps/reprise/inspect/terminal_text.hpp"

namespace reprise {

void traffic(const AdminOptions& options) {
  const JsonDocument document = AdminClient(options).ask("/admin/traffic");
  const Json shape = document.root();
  if (options.json) return print_json(shape);
  const auto number = [&](const char* key) { return shape.at(key).as_number(); };
  if (number("calls") == 0) return fmt::println("No call has completed yet.");

  const auto row = [](std::string_view label, const std::string& text) {
    fmt::println("  {:<18}{}", label, text);
  };
  const auto spread = [&](const char* key, int decimals, std::string_view unit) {
    const Json sample = shape.at(key);
    return fmt::format("p50 {1:.{0}f}, p90 {2:.{0}f}, most {3:.{0}f} {4}", decimals,
                       sample.at("p50").as_number(), sample.at("p90").as_number(),
                       sample.at("max").as_number(), unit);
  };
  fmt::println("The last {} call{}, of {} session{}, over {:.0f} s", number("calls"),
               number("calls") == 1 ? "" : "s", number("sessions"), number("sessions") == 1 ? "" : "s",
               number("span_s"));
  row("Prefix stability",
      shape.find("prefix_stability")
          ? fmt::format("{:.1f}% of a prompt begins its session's next", 100 * number("prefix_stability"))
          : "no session has had a second call");
  row("Reuse", fmt::format("{:.1f}% of prompt tokens", 100 * number("reuse")));
  row("Prompts", spread("prompt_tokens", 0, "tokens"));
  row("Chain length", spread("chain_calls", 0, "calls in a session"));
  row("Fan-out", spread("fan_out", 0, "calls at once in a flow"));
  row("Pauses", spread("pause_s", 1, "s"));
  row("Burstiness", fmt::format("{:.1f} times the mean in the busiest 30 s", number("burstiness")));
  row("Input to output", fmt::format("{:.1f} to 1", number("input_to_output")));

  fmt::println("");
  const std::vector<Json> advice = shape.at("advice").items();
  if (number("calls") < tuning::calls_for_advice)
    return fmt::println("Advice needs {} calls.", tuning::calls_for_advice);
  fmt::println("{}", advice.empty() ? "No other setting would clearly pay." : "What would pay");
  for (const Json& item : advice) fmt::println("  {}\n    {}", shown(item, "setting"), shown(item, "reason"));
}

}  // namespace reprise
