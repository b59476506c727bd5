#include "apps/bench/fleet_probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "apps/bench/fleet_fit.hpp"
#include "apps/bench/words.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise::bench {
namespace {

constexpr uint32_t decoded_tokens = 32;
constexpr uint32_t unique_words = 4;
/// Added to a cached prompt. On a CPU they take longer than the shortest step.
constexpr uint32_t added_words = 32;

/// The KV pool sizes of a model's workers, in pages. Empty unless the server is Reprise and shows us its
/// status.
std::vector<uint32_t> pools_in_status(Client& client, const std::string& model) {
  std::map<std::string, std::vector<uint32_t>> by_model;
  try {
    const JsonDocument status(client.get("/admin/status"));
    for (const Json& node : status.root().at("nodes").items()) {
      for (const Json& actor : node.at("actors").items()) {
        if (const auto load = actor.find("load"))
          by_model[std::string(actor.at("model").as_string())].push_back(load->at("pages").as_uint32());
      }
    }
  } catch (const Error&) {
    if (client.is_stopped()) throw;
    return {};
  }
  return by_model.size() == 1 ? by_model.begin()->second : by_model[model];
}

void find_sizes(FleetProbe& probe, Client& client, const Endpoint& endpoint) {
  if (const std::vector<uint32_t> pools = pools_in_status(client, endpoint.model); !pools.empty()) {
    probe.workers = probe.workers.value_or(pools.size());
    probe.kv_tokens = probe.kv_tokens.value_or(std::ranges::min(pools) * tuning::block_tokens);
    probe.block_tokens = probe.block_tokens.value_or(tuning::block_tokens);
    probe.max_sequences = probe.max_sequences.value_or(limits::max_sequences);
  }
  if (!probe.kv_tokens)
    throw Error::invalid(endpoint.address() +
                         " does not say how large a worker's KV pool is; give --kv-tokens");
  if (const uint32_t block_tokens = probe.block_tokens.value_or(tuning::block_tokens);
      *probe.kv_tokens < 2 * block_tokens)
    throw Error::invalid(fmt::format("--kv-tokens must hold two blocks of {} tokens", block_tokens));
}

/// The mean step time of one worker's replies, over the span in which all were decoding.
std::optional<DecodeTiming> time_together(const std::vector<Reply>& replies) {
  Time from = Time::min();
  Time until = Time::max();
  for (const Reply& reply : replies) {
    if (reply.chunks.empty()) return std::nullopt;
    from = std::max(from, reply.chunks.front());
    until = std::min(until, reply.chunks.back());
  }
  const auto sequences = static_cast<double>(replies.size());
  DecodeTiming timing{.sequences = sequences};
  for (const Reply& reply : replies) {
    const auto first = std::ranges::lower_bound(reply.chunks, from);
    const auto end = std::ranges::upper_bound(reply.chunks, until);
    if (end - first < 2 || *first == *(end - 1) || reply.reply_tokens == 0) return std::nullopt;
    // An event may carry several tokens.
    const double steps =
        static_cast<double>(end - first - 1) * reply.reply_tokens / static_cast<double>(reply.chunks.size());
    timing.seconds += Seconds(*(end - 1) - *first).count() / steps / sequences;
    timing.context_tokens += (reply.prompt_tokens + reply.reply_tokens / 2.0) / sequences;
  }
  return timing;
}

/// Collects prefill and decode timings from a server.
class ServerTimer {
 public:
  explicit ServerTimer(Client& client) : client_(client) {}

  /// Times a prompt uncached, and again with a few more words. Returns the prompt, which is now cached.
  std::string time_prefill(uint32_t words) {
    std::string prompt = Words::draw(random_, words);
    for (const std::string& text : {prompt, prompt + ' ' + Words::draw(random_, added_words)}) {
      const Reply reply = client_.complete({{{"user", text}}, "probe", 1});
      // The second is of no use unless the server says how much of it was cached.
      if (text != prompt && !reply.cached_tokens) continue;
      prefills.push_back(
          {1.0 * reply.cached_tokens.value_or(0), 1.0 * reply.prompt_tokens, reply.ttft().count()});
    }
    return prompt;
  }

  void time_decode(const std::string& prompt, uint32_t batch) {
    std::vector<ChatCall> calls;
    while (calls.size() < batch)
      calls.push_back(
          {{{"user", prompt + ' ' + Words::draw(random_, unique_words)}}, "probe", decoded_tokens});
    std::map<std::string, std::vector<Reply>> by_worker;
    for (Reply& reply : client_.complete_all(calls)) by_worker[reply.worker].push_back(std::move(reply));
    for (const std::vector<Reply>& replies : by_worker | std::views::values) {
      if (const auto timing = time_together(replies)) decodes.push_back(*timing);
    }
  }

  std::vector<PrefillTiming> prefills;
  std::vector<DecodeTiming> decodes;

 private:
  Client& client_;
  std::mt19937_64 random_{std::random_device()()};
};

std::string size_lines(const FleetProbe& probe) {
  const sim::FleetSpec defaults;
  std::string text;
  const auto add = [&](std::string key, std::optional<uint32_t> known, uint32_t fallback) {
    text += fmt::format("{} = {}", key, known.value_or(fallback));
    std::ranges::replace(key, '_', '-');
    text += known ? "\n" : fmt::format("  # a guess: --{} was not given\n", key);
  };
  add("workers", probe.workers, 1);
  add("kv_tokens", probe.kv_tokens, 0);
  add("host_tokens", probe.host_tokens, 0);
  add("block_tokens", probe.block_tokens, tuning::block_tokens);
  add("kv_bytes_per_token", probe.kv_bytes_per_token, defaults.kv_bytes_per_token);
  add("max_sequences", probe.max_sequences, defaults.max_sequences);
  add("step_tokens", probe.step_tokens, defaults.step_tokens);
  return text;
}

std::string speed_lines(const ServerTimer& timer) {
  sim::FleetSpec fleet;
  const FitError error = fit_speeds(fleet, timer.prefills, timer.decodes);
  return fmt::format(
      "# Fits {} prefills within {:.0f}%.\nprompt_token_us = {:.3f}\nprompt_attention_ns = {:.3f}\n"
      "gateway_ms = {:.3f}\ngateway_token_us = {:.3f}\n\n"
      "# Fits {} batches of decoding within {:.0f}%.\nstep_ms = {:.3f}\nleast_step_ms = {:.3f}\n"
      "decode_token_us = {:.3f}\ndecode_attention_ns = {:.3f}\n",
      timer.prefills.size(), 100 * error.prefill, fleet.prompt_token_us, fleet.prompt_attention_ns,
      fleet.gateway_ms, fleet.gateway_token_us, timer.decodes.size(), 100 * error.decode, fleet.step_ms,
      fleet.least_step_ms, fleet.decode_token_us, fleet.decode_attention_ns);
}

}  // namespace

std::string measure_fleet(const Server& server, FleetProbe probe, const std::stop_token& stop,
                          const std::function<void(const std::string&)>& on_progress) {
  constexpr uint32_t min_words = 64;
  const uint32_t spare = server.template_tokens + unique_words + decoded_tokens;
  if (server.max_call_tokens() < spare + min_words)
    throw Error::invalid(fmt::format("a context of {} tokens is too short to time", server.context_tokens));
  const uint32_t max_words = std::min(probe.depth_tokens, server.max_call_tokens() - spare);

  Client client(server.endpoint, stop);
  find_sizes(probe, client, server.endpoint);
  ServerTimer timer(client);
  for (uint32_t round = 1; round <= probe.rounds; ++round) {
    for (const uint32_t divisor : {16, 4, 2, 1}) {
      const uint32_t words = max_words / divisor;
      on_progress(fmt::format("round {} of {}: a prompt of {} words", round, probe.rounds, words));
      const std::string prompt = timer.time_prefill(words);
      // A batch shares its prompt, whose KV an engine may read only once, so batches use the shortest prompt.
      if (divisor == 16) {
        for (const uint32_t batch : std::set{1U, (probe.batch + 1) / 2, probe.batch})
          timer.time_decode(prompt, batch);
      } else {
        timer.time_decode(prompt, 1);
      }
    }
  }
  if (timer.decodes.empty())
    throw Error::invalid("the server streams no reply in pieces, so decoding cannot be timed");

  return fmt::format(
      "# {} at {}, as `reprise bench fleet` measured it.\n{}context_tokens = {}\n\n{}\n"
      "# Not measured, and so as in the reference fleet: host_gb_per_s, network_gb_per_s, link_delay_us.\n",
      in_quotes(server.endpoint.model), server.endpoint.address(), size_lines(probe), server.context_tokens,
      speed_lines(timer));
}

}  // namespace reprise::bench
