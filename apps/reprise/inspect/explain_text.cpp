#include "apps/reprise/inspect/explain_text.hpp"

#include <fmt/format.h>

#include <map>

#include "apps/reprise/inspect/terminal_text.hpp"

namespace reprise {
namespace {

void print_row(std::string_view label, std::string_view text) {
  fmt::println("{:<9}{}", label, text);
}

std::string seconds_at(const Json& object, std::string_view key) {
  const double seconds = object.at(key).as_number();
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string_view advice_for(const Json& miss) {
  static const std::map<std::string_view, std::string_view> advice{
      {"timestamp", "A timestamp differs. Put it in the newest message, or round it to the day."},
      {"id", "An id differs. Leave it out, or put it after the text that calls share."},
      {"tools_reordered", "The same tools, or their keys, come in another order. Sort them."},
      {"reasoning_dropped",
       "That message's reasoning is no longer in the prompt: the template or the client drops it."},
      {"template_rewrite",
       "The message is the same, but the template writes it another way once more follow."},
      {"template_variables", "The template's variables differ, such as whether to think. Keep them fixed."},
      {"cache_salt", "The cache_salt differs, and calls share nothing across salts."},
      {"model_changed", "Models share no cache."},
      {"tools_changed", "Tools come early in the prompt. Offer the same ones in every call."},
      {"system_changed", "Keep the system prompt fixed, and add what is new as a later message."},
      {"history_changed", "An earlier message was changed or removed. Only append, and compact seldom."},
      {"evicted",
       "The prompt was the same, but its blocks had left the cache. A host tier or a shard keeps more."},
      {"worker_lost", "The worker that had the blocks is gone. A shard would have kept them."},
      {"recompute_was_faster", "The blocks were cached elsewhere, and computing them was judged quicker."},
      {"upstream_recomputed",
       "The engine should have had the prompt, and computed it again. Its cache may be too small or off, or "
       "its template may rewrite earlier messages."}};
  const auto found = advice.find(miss.find("culprit").value_or(miss.at("reason")).as_string());
  return found == advice.end() ? "" : found->second;
}

/// `system_changed at token 12, in messages[0] (system) at byte 14`.
std::string whereabouts(const Json& miss, std::string text) {
  if (const auto token = miss.find("token")) text += fmt::format(" at token {}", token->as_int());
  if (const auto message = miss.find("message")) {
    const std::string place =
        miss.find("place") ? shown(miss, "place") : fmt::format("message {}", message->as_int());
    text += fmt::format(", in {} ({})", place, shown(miss, "role"));
  }
  if (const auto byte = miss.find("byte")) text += fmt::format(" at byte {}", byte->as_int());
  return text;
}

void print_miss(const Json& call) {
  const auto miss = call.find("miss");
  if (!miss) return print_row("miss", "none");
  print_row("miss", whereabouts(*miss, shown(*miss, "reason")));
  if (miss->find("across_sessions")) print_row("", "It would have shared its opening with another session.");
  print_row("", advice_for(*miss));
}

void print_route(const Json& route) {
  const std::vector<Json> candidates = route.at("candidates").items();
  print_row("route", fmt::format("{:<24}{:>10}{:>11}  cached", "worker", "cost", "sequences"));
  for (const Json& candidate : candidates) {
    fmt::println("{:>8} {:<24}{:>10}{:>11}  {}{}", candidate.at("chosen").as_bool() ? "*" : "",
                 shown(candidate, "worker"), seconds_at(candidate, "cost_s"),
                 candidate.at("sequences").as_int(), counts_in(candidate.at("cached")),
                 candidate.at("has_room").as_bool() ? "" : " (no room)");
  }
  if (const int64_t more = route.at("workers").as_int() - std::ssize(candidates); more > 0)
    print_row("", fmt::format("and {} more", more));
  if (route.find("prefiller")) print_row("prefill", "on " + shown(route, "prefiller"));
}

std::string money_in(const Json& object, const Json& cost) {
  const auto money = object.find("money");
  return money ? fmt::format("{:.6f} {}", money->as_number(), shown(cost, "currency")) : "";
}

void print_cost(const Json& cost) {
  const auto expense = [&](const Json& object) {
    const std::string money = money_in(object, cost);
    return fmt::format("{} of a device{}{}", seconds_at(object, "device_s"), money.empty() ? "" : ", ",
                       money);
  };
  print_row("tokens", fmt::format("{} computed, {} cached, {} output", cost.at("computed_tokens").as_int(),
                                  cost.at("cached_tokens").as_int(), cost.at("output_tokens").as_int()));
  print_row("cost", expense(cost));
  if (const Json wasted = cost.at("wasted"); wasted.at("tokens").as_int() > 0)
    print_row("wasted", fmt::format("{} tokens, {}", wasted.at("tokens").as_int(), expense(wasted)));
}

void print_call(const Json& reply, const Json& call) {
  std::string status = shown(call, "status");
  if (call.find("error")) status += fmt::format(" ({})", shown(call, "error"));
  if (call.find("total_s")) status += " after " + seconds_at(call, "total_s");
  print_row("call", fmt::format("{}, {}, {}", shown(reply, "id"), shown(call, "model"), status));
  const auto time = call.find("time");
  if (!time) return;
  if (call.at("status").as_string() == "completed") print_miss(call);
  print_row("cached", counts_in(call.at("cached")));
  print_row("time", fmt::format("prepare {}, queue {}, fetch {}, prefill {}, decode {}",
                                seconds_at(*time, "prepare_s"), seconds_at(*time, "queue_s"),
                                seconds_at(*time, "fetch_s"), seconds_at(*time, "prefill_s"),
                                seconds_at(*time, "decode_s")));
  print_route(call.at("route"));
  print_cost(call.at("cost"));
}

std::string name_of(const Json& task) {
  return shown(task, task.find("name") ? "name" : "id");
}

}  // namespace

void print_reply(const Json& reply) {
  for (const Json& call : reply.at("calls").items()) {
    print_call(reply, call);
    fmt::println("");
  }
  if (const auto task = reply.find("task")) print_task(*task);
}

void print_task(const Json& task) {
  print_row("task", name_of(task));
  const int64_t unfinished = task.at("unfinished_calls").as_int();
  print_row(
      "calls",
      fmt::format("{}{}; the last was {}", task.at("calls").as_int(),
                  unfinished == 0 ? "" : fmt::format(", of which {} failed or were cancelled", unfinished),
                  shown(task, "last_call")));
  print_row("misses", counts_in(task.at("misses")) +
                          (task.find("last_miss") ? "; the last was " + shown(task, "last_miss") : ""));
  print_cost(task.at("cost"));
}

void print_tasks(const Json& listing) {
  const auto print_line = [](const auto&... cells) {
    fmt::println("{:>6}{:>11}{:>11}{:>9}{:>10}{:>11}{:>16}  {}", cells...);
  };
  print_line("calls", "computed", "cached", "output", "wasted", "device", "money", "task");
  for (const Json& task : listing.at("tasks").items()) {
    const Json cost = task.at("cost");
    print_line(task.at("calls").as_int(), cost.at("computed_tokens").as_int(),
               cost.at("cached_tokens").as_int(), cost.at("output_tokens").as_int(),
               cost.at("wasted").at("tokens").as_int(), seconds_at(cost, "device_s"), money_in(cost, cost),
               name_of(task));
  }
}

void print_comparison(const Json& comparison) {
  const char* unit = comparison.find("tokens") ? "tokens" : "bytes";
  if (const auto counts = comparison.find(unit)) {
    print_row("shared", fmt::format("{} {}, of the earlier prompt's {} and the later one's {}",
                                    counts->at("shared").as_int(), unit, counts->at("earlier").as_int(),
                                    counts->at("later").as_int()));
  }
  const auto divergence = comparison.find("divergence");
  if (!divergence) {
    print_row("miss", "none: one prompt begins with the other");
  } else if (divergence->at("kind").as_string() == "fork" && !divergence->find("culprit")) {
    print_row("miss", whereabouts(*divergence, "none: the conversation forks"));
  } else {
    print_row("miss", whereabouts(*divergence, shown(*divergence, "reason")));
    print_row("", advice_for(*divergence));
  }
  for (const char* side : {"earlier", "later"}) {
    if (divergence && divergence->find(side)) print_row(side, shown(*divergence, side));
  }
  if (!comparison.find("tokens") && comparison.find("bytes"))
    fmt::println(
        "\nWith --model, tokens are counted, and what the chat template itself changes is found too.");
}

}  // namespace reprise
