#include "apps/bench/presets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <thread>

#include "apps/bench/words.hpp"
#include "schema/util/json_writer.hpp"
#include "schema/util/percentile.hpp"

namespace reprise::bench {
namespace {

/// Draws one caller's text and delays, which depend only on the seed and its name.
class SeededRandom {
 public:
  SeededRandom(uint64_t seed, std::string_view name, uint32_t number = 0)
      : random_(stable_hash(name, stable_hash(number, seed))) {}

  PromptMessage message(const char* role, uint32_t words) { return {role, Words::draw(random_, words)}; }
  Seconds between(double min_s, double max_s) {
    return Seconds(std::uniform_real_distribution(min_s, max_s)(random_));
  }

 private:
  std::mt19937_64 random_;
};

ChatCall agent_call(std::vector<PromptMessage> messages, std::string user, const PresetOptions& size) {
  ChatCall call{std::move(messages), std::move(user), size.reply_tokens};
  if (size.names_class) call.headers.emplace_back("x-reprise-class: agent");
  return call;
}

/// A group of callers, with a thread and a client each. The first to fail stops them all.
class CallerThreads {
 public:
  CallerThreads(const Endpoint& endpoint, const std::stop_token& stop)
      : endpoint_(endpoint), relay_(stop, [this] { cancel(); }) {}
  ~CallerThreads() { cancel(); }

  void add(std::function<void(Client&)> caller) {
    threads_.emplace_back([this, caller = std::move(caller)] {
      try {
        Client client(endpoint_, stop_.get_token());
        caller(client);
      } catch (const Error& error) {
        if (stop_.request_stop()) failure_ = error;
      }
    });
  }

  /// Cancels their calls, which does not count as a failure.
  void cancel() { stop_.request_stop(); }

  void join() {
    threads_.clear();
    if (failure_) throw Error(*failure_);
  }

 private:
  const Endpoint& endpoint_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> relay_;
  std::optional<Error> failure_;
  std::vector<std::jthread> threads_;
};

double rounded(double value, int places) {
  const double scale = std::pow(10, places);
  return std::round(value * scale) / scale;
}

std::vector<double> sorted_ttft_s(const std::vector<Reply>& replies) {
  std::vector<double> ttft_s;
  ttft_s.reserve(replies.size());
  for (const Reply& reply : replies) ttft_s.push_back(reply.ttft().count());
  std::ranges::sort(ttft_s);
  return ttft_s;
}

double median(const std::vector<double>& sorted) {
  return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

Seconds longest_gap(const std::vector<Reply>& replies) {
  Duration longest{};
  for (const Reply& reply : replies) {
    Time last = reply.first_token;
    for (const Time chunk : reply.chunks) longest = std::max(longest, chunk - std::exchange(last, chunk));
    longest = std::max(longest, reply.finished.value_or(last) - last);
  }
  return longest;
}

std::string summary_json(const std::vector<Reply>& replies, Time started) {
  uint64_t prompt_tokens = 0;
  uint64_t cached_tokens = 0;
  for (const Reply& reply : replies) {
    prompt_tokens += reply.prompt_tokens;
    cached_tokens += reply.cached_tokens.value_or(0);
  }
  std::vector<double> ttft_s = sorted_ttft_s(replies);
  JsonWriter json;
  json.object([&] {
    json.field("calls", replies.size());
    json.field("prompt_tokens", prompt_tokens);
    json.field("computed_tokens", prompt_tokens - cached_tokens);
    json.field("ttft_p50_s", rounded(percentile(ttft_s, 0.5), 3));
    json.field("ttft_p90_s", rounded(percentile(ttft_s, 0.9), 3));
    json.field("wall_s", rounded(Seconds(now() - started).count(), 2));
  });
  return json.take();
}

/// Sends uncached prompts back to back, and counts the tokens served and the refusals.
class Flood {
 public:
  void run(Client& client, SeededRandom random, const PresetOptions& size) {
    for (;;) {
      try {
        served_tokens_ +=
            client.complete(agent_call({random.message("user", size.words)}, "agent", size)).prompt_tokens;
      } catch (const Error& error) {
        if (error.remedy() != Remedy::back_off) throw;
        ++refusals_;
        client.sleep(Seconds(1));
      }
    }
  }

  int64_t tokens_per_s_during(const std::function<void()>& action) const {
    const Time started = now();
    const uint64_t before = served_tokens_;
    action();
    return std::llround(static_cast<double>(served_tokens_ - before) / Seconds(now() - started).count());
  }

  bool is_under_way() const { return served_tokens_ > 0; }
  uint64_t refusals() const { return refusals_; }

 private:
  std::atomic<uint64_t> served_tokens_;
  std::atomic<uint64_t> refusals_;
};

std::vector<Reply> send_interactive_calls(Client& client, SeededRandom& random, const PresetOptions& size) {
  std::vector<Reply> replies;
  while (replies.size() < size.probes) {
    replies.push_back(client.complete({{random.message("user", 40)}, "person", size.reply_tokens}));
    client.sleep(random.between(0.5, 1.5));
  }
  return replies;
}

}  // namespace

std::string measure_agents(const Endpoint& endpoint, const PresetOptions& size, const std::stop_token& stop) {
  const PromptMessage system = SeededRandom(size.seed, "system").message("system", size.words);
  std::mutex mutex;
  std::vector<Reply> replies;
  const Time started = now();
  CallerThreads callers(endpoint, stop);
  for (uint32_t number = 0; number < size.agents; ++number) {
    callers.add([&, number](Client& client) {
      SeededRandom random(size.seed, "agent", number);
      ChatCall call =
          agent_call({system, random.message("user", 200)}, fmt::format("agent-{}", number), size);
      client.sleep(random.between(0, 2));
      for (uint32_t turn = 0; turn < size.turns; ++turn) {
        Reply reply = client.complete(call);
        call.messages.insert(call.messages.end(),
                             {{"assistant", reply.text}, random.message("user", size.append_words)});
        client.sleep(random.between(0.1, 1));
        const std::scoped_lock lock(mutex);
        replies.push_back(std::move(reply));
      }
    });
  }
  callers.join();
  if (stop.stop_requested()) throw interrupted();
  return summary_json(replies, started);
}

std::string measure_fanout(const Endpoint& endpoint, const PresetOptions& size, const std::stop_token& stop) {
  SeededRandom random(size.seed, "fanout");
  const PromptMessage context = random.message("system", size.words);
  std::vector<ChatCall> forks;
  forks.reserve(size.agents);
  while (forks.size() < size.agents)
    forks.push_back(agent_call({context, random.message("user", 30)}, "agent", size));
  const Time started = now();
  return summary_json(Client(endpoint, stop).complete_all(forks), started);
}

std::string measure_noisy(const Endpoint& endpoint, const PresetOptions& size, const std::stop_token& stop) {
  SeededRandom interactive(size.seed, "person");
  Client own(endpoint, stop);
  const double alone_s = median(sorted_ttft_s(send_interactive_calls(own, interactive, size)));

  Flood flood;
  std::vector<Reply> crowded;
  int64_t flood_alone_tokens_per_s = 0;
  int64_t flood_tokens_per_s = 0;
  CallerThreads callers(endpoint, stop);
  for (uint32_t number = 0; number < size.agents; ++number)
    callers.add(
        [&, number](Client& client) { flood.run(client, SeededRandom(size.seed, "flood", number), size); });
  callers.add([&](Client& client) {
    while (!flood.is_under_way()) client.sleep(Seconds(0.05));
    flood_alone_tokens_per_s = flood.tokens_per_s_during([&] { client.sleep(Seconds(size.probes)); });
    flood_tokens_per_s =
        flood.tokens_per_s_during([&] { crowded = send_interactive_calls(client, interactive, size); });
    callers.cancel();
  });
  callers.join();
  if (stop.stop_requested()) throw interrupted();

  std::vector<double> crowded_ttft_s = sorted_ttft_s(crowded);
  const double crowded_s = rounded(percentile(crowded_ttft_s, 0.9), 3);
  JsonWriter json;
  json.object([&] {
    json.field("alone_ttft_p50_s", rounded(alone_s, 3));
    json.field("crowded_ttft_p90_s", crowded_s);
    json.field("slowdown", rounded(crowded_s / alone_s, 1));
    json.field("crowded_longest_gap_s", rounded(longest_gap(crowded).count(), 3));
    json.field("flood_alone_tokens_per_s", flood_alone_tokens_per_s);
    json.field("flood_tokens_per_s", flood_tokens_per_s);
    json.field("flood_refusals", flood.refusals());
  });
  return json.take();
}

}  // namespace reprise::bench
