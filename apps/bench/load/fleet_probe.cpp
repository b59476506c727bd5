#include "apps/bench/load/fleet_probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "apps/bench/load/fleet_fit.hpp"
#include "apps/bench/load/words.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise::bench {
namespace {

constexpr uint32_t decoded_tokens = 32;
constexpr uint32_t own_words = 4;
/// Added to a cached prompt. They take longer than the least step does on a CPU.
constexpr uint32_t added_words = 32;

/// The pools of a model's workers, in pages. Only Reprise tells, and only those who may see its status.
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

/// Of one worker's replies, over the time in which all were decoding.
std::optional<DecodeTiming> time_together(const std::vector<Reply>& replies) {
  Time from = Time::min();
  Time until = Time::max();
  for (const Reply& reply : replies) {
    if (reply.pieces.empty()) return std::nullopt;
    from = std::max(from, reply.pieces.front());
    until = std::min(until, reply.pieces.back());
  }
  const auto sequences = static_cast<double>(replies.size());
  DecodeTiming timing{.sequences = sequences};
  for (const Reply& reply : replies) {
    const auto first = std::ranges::lower_bound(reply.pieces, from);
    const auto end = std::ranges::upper_bound(reply.pieces, until);
    if (end - first < 2 || *first == *(end - 1) || reply.reply_tokens == 0) return std::nullopt;
    // An event may carry several tokens.
    const double steps =
        static_cast<double>(end - first - 1) * reply.reply_tokens / static_cast<double>(reply.pieces.size());
    timing.seconds += Seconds(*(end - 1) - *first).count() / steps / sequences;
    timing.context_tokens += (reply.prompt_tokens + reply.reply_tokens / 2.0) / sequences;
  }
  return timing;
}

class Stopwatch {
 public:
  explicit Stopwatch(Client& client) : client_(client) {}

  /// Times a prompt cold, and again with a little more. Gives the prompt, which is now cached.
  std::string time_prefill(uint32_t words) {
    std::string prompt = Words::draw(random_, words);
    for (const std::string& text : {prompt, prompt + ' ' + Words::draw(random_, added_words)}) {
      const Reply reply = client_.ask({{{"user", text}}, "probe", 1});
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
      calls.push_back({{{"user", prompt + ' ' + Words::draw(random_, own_words)}}, "probe", decoded_tokens});
    std::map<std::string, std::vector<Reply>> by_worker;
    for (Reply& reply : client_.ask_all(calls)) by_worker[reply.worker].push_back(std::move(reply));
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
  const sim::FleetSpec usual;
  std::string text;
  const auto add = [&](std::string key, std::optional<uint32_t> known, uint32_t guess) {
    text += fmt::format("{} = {}", key, known.value_or(guess));
    std::ranges::replace(key, '_', '-');
    text += known ? "\n" : fmt::format("  # a guess: --{} was not given\n", key);
  };
  add("workers", probe.workers, 1);
  add("kv_tokens", probe.kv_tokens, 0);
  add("host_tokens", probe.host_tokens, 0);
  add("block_tokens", probe.block_tokens, tuning::block_tokens);
  add("kv_bytes_per_token", probe.kv_bytes_per_token, usual.kv_bytes_per_token);
  add("max_sequences", probe.max_sequences, usual.max_sequences);
  add("step_tokens", probe.step_tokens, usual.step_tokens);
  return text;
}

std::string speed_lines(const Stopwatch& watch) {
  sim::FleetSpec fleet;
  const Misfit misfit = fit_speeds(fleet, watch.prefills, watch.decodes);
  return fmt::format(
      "# Fits {} prefills within {:.0f}%.\nprompt_token_us = {:.3f}\nprompt_attention_ns = {:.3f}\n"
      "gateway_ms = {:.3f}\ngateway_token_us = {:.3f}\n\n"
      "# Fits {} batches of decoding within {:.0f}%.\nstep_ms = {:.3f}\nleast_step_ms = {:.3f}\n"
      "decode_token_us = {:.3f}\ndecode_attention_ns = {:.3f}\n",
      watch.prefills.size(), 100 * misfit.prefill, fleet.prompt_token_us, fleet.prompt_attention_ns,
      fleet.gateway_ms, fleet.gateway_token_us, watch.decodes.size(), 100 * misfit.decode, fleet.step_ms,
      fleet.least_step_ms, fleet.decode_token_us, fleet.decode_attention_ns);
}

}  // namespace

std::string measure_fleet(const Server& server, FleetProbe probe, const std::stop_token& stop,
                          const std::function<void(const std::string&)>& on_progress) {
  constexpr uint32_t least_words = 64;
  const uint32_t spare = server.template_tokens + own_words + decoded_tokens;
  if (server.room_tokens() < spare + least_words)
    throw Error::invalid(fmt::format("a context of {} tokens is too short to time", server.context_tokens));
  const uint32_t deepest = std::min(probe.depth_tokens, server.room_tokens() - spare);

  Client client(server.endpoint, stop);
  find_sizes(probe, client, server.endpoint);
  Stopwatch watch(client);
  for (uint32_t round = 1; round <= probe.rounds; ++round) {
    for (const uint32_t divisor : {16, 4, 2, 1}) {
      const uint32_t words = deepest / divisor;
      on_progress(fmt::format("round {} of {}: a prompt of {} words", round, probe.rounds, words));
      const std::string prompt = watch.time_prefill(words);
      // A batch shares its prompt, which an engine may read once for all, so only a short one will do.
      if (divisor == 16) {
        for (const uint32_t batch : std::set{1U, (probe.batch + 1) / 2, probe.batch})
          watch.time_decode(prompt, batch);
      } else {
        watch.time_decode(prompt, 1);
      }
    }
  }
  if (watch.decodes.empty())
    throw Error::invalid("the server streams no reply in pieces, so decoding cannot be timed");

  return fmt::format(
      "# {} at {}, as `reprise bench fleet` measured it.\n{}context_tokens = {}\n\n{}\n"
      "# Not measured, and so as in the reference fleet: host_gb_per_s, network_gb_per_s, link_delay_us.\n",
      in_quotes(server.endpoint.model), server.endpoint.address(), size_lines(probe), server.context_tokens,
      speed_lines(watch));
}

}  // namespace reprise::bench
