#include "apps/sim/faults/inspector.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "apps/sim/plain_model.hpp"
#include "schema/job_wire.hpp"
#include "schema/limits.hpp"

namespace reprise::sim::faults {
namespace {

/// Ample for a question and its answer.
constexpr std::chrono::milliseconds round_trip{10};

/// A probe is known by the number of its choice, which no call has.
constexpr uint32_t probe_choice = std::numeric_limits<uint32_t>::max();

class ProbedPolicy : public RoutingPolicy {
 public:
  ProbedPolicy(std::unique_ptr<RoutingPolicy> policy, Sightings& sightings)
      : policy_(std::move(policy)), sightings_(sightings) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
    if (request.id.choice != probe_choice) return policy_->choose(request, candidates);
    std::vector<CandidateSnapshot>& seen = sightings_[request.id.call] = {};
    for (const Candidate& worker : candidates)
      seen.push_back({std::string(worker.name), worker.load, worker.tokens});
    return std::nullopt;
  }

 private:
  std::unique_ptr<RoutingPolicy> policy_;
  Sightings& sightings_;
};

Message generate_of(const Job& job) {
  Message generate = Message::of<wire::Generate>([&](auto out) {
    wire::write(out, job);
    out.setModel(plain_model::name);
  });
  generate.flow = job.flow;
  return generate;
}

}  // namespace

std::unique_ptr<RoutingPolicy> probed(std::unique_ptr<RoutingPolicy> policy, Sightings& sightings) {
  return std::make_unique<ProbedPolicy>(std::move(policy), sightings);
}

void Inspector::start() {
  on(&Inspector::on_blocks);
  on(&Inspector::on_load);
  on(&Inspector::on_progress);
  on(&Inspector::on_rejected);
  if (members(role::router).size() != shape_.routers.size() ||
      members(role::worker).size() != shape_.workers.size() ||
      members(role::shard).size() != shape_.shards.size()) {
    breach(Promise::service_resumes, "some actor has not come back");
    is_over_ = true;
    return;
  }
  for (const auto& [node, bulk] : traces_.bulks) {
    if (!bulk.expired()) breach(Promise::no_block_leak, node + " still holds bulk memory");
  }
  ask_for_jobs();
  ask_holders();
}

/// A job that is out of credit shows in no load, but a worker disowns only one that it does not have.
void Inspector::ask_for_jobs() {
  for (const Member& worker : members(role::worker)) {
    const auto jobs = traces_.jobs.find(worker.address);
    if (jobs == traces_.jobs.end()) continue;
    for (const AttemptId& id : jobs->second) {
      suspects_.insert(id);
      send(worker.address, Message::of<wire::Credit>([&](auto out) { wire::write(out.initId(), id); }));
    }
  }
}

void Inspector::on_rejected(wire::Rejected::Reader rejected) {
  suspects_.erase(wire::read(rejected.getId()));
}

void Inspector::ask_holders() {
  for (const Member& shard : members(role::shard)) subscribe<wire::BlockEvent>(shard.address, true);
  for (const Member& worker : members(role::worker)) {
    subscribe<wire::BlockEvent>(worker.address, true);
    subscribe<wire::LoadEvent>(worker.address, true);
  }
  after(round_trip, [this] {
    check_holders();
    probe_indices();
  });
}

void Inspector::on_blocks(wire::BlockEvent::Reader event) {
  if (!event.getSnapshot()) return;
  ByTier<std::set<BlockKey>>& held = held_[message().sender] = {};
  for (const BlockChanges& changes : wire::read_list(event.getChanges(), wire::reader))
    held[changes.tier].insert(changes.stored.begin(), changes.stored.end());
}

void Inspector::on_load(wire::LoadEvent::Reader event) {
  loads_[message().sender] = wire::read(event);
}

void Inspector::check_holders() {
  for (const AttemptId& id : suspects_)
    breach(Promise::no_job_leak, fmt::format("a worker still has call {}", std::to_underlying(id.call)));
  for (const Member& worker : members(role::worker)) {
    const Load& load = loads_[worker.address];
    if (load.sequences > 0) breach(Promise::no_job_leak, worker.name + " still has a sequence");
    if (load.claimed_pages > 0) breach(Promise::no_block_leak, worker.name + " still has a page pinned");
  }
}

Inspector::Whereabouts Inspector::whereabouts_of(const BlockKey& key) const {
  const auto nearest_at = [&](const ByTier<std::set<BlockKey>>& held) {
    return std::ranges::find_if(all_tiers, [&](Tier tier) { return held[tier].contains(key); });
  };
  const auto* nearest = all_tiers.end();
  for (const auto& held : held_ | std::views::values) nearest = std::min(nearest, nearest_at(held));
  if (nearest == all_tiers.end()) return {};

  Whereabouts tiers;
  for (const Member& worker : members(role::worker)) {
    const auto* own = nearest_at(held_.at(worker.address));
    tiers[worker.name] = own != all_tiers.end() ? *own : std::max(*nearest, Tier::peer);
  }
  return tiers;
}

/// A policy is shown only sums, so each probe asks of blocks that should all be in the same places.
void Inspector::probe_indices() {
  std::map<Whereabouts, std::vector<BlockKey>> groups;
  for (const BlockKey& key : traces_.keys) groups[whereabouts_of(key)].push_back(key);
  const size_t most_blocks = shape_.engine.kv_tokens / shape_.engine.block_tokens - 1;
  for (const Member& router : members(role::router)) {
    for (uint64_t tenant = 1; tenant <= tenants + 1; ++tenant) send_probe({router}, {}, tenant);
    for (const auto& [expected, keys] : groups) {
      for (const auto some : keys | std::views::chunk(most_blocks))
        send_probe({router, some.size(), expected}, some, random());
    }
  }
  after(round_trip, [this] { check_probes(); });
}

/// Its quota is one call, so the router refuses it if it still counts another of that tenant.
void Inspector::send_probe(Probe probe, std::span<const BlockKey> keys, uint64_t tenant) {
  const auto tokens = static_cast<uint32_t>(keys.size()) * shape_.engine.block_tokens + 1;
  const Job job{.id = {CallId{random()}, probe_choice},
                .flow = {.tenant = tenant},
                .session = self(),
                .tokens = Tokens(tokens),
                .prompt_tokens = tokens,
                .keys = {keys.begin(), keys.end()},
                .max_tokens = 1,
                .quota = {.calls = 1}};
  request<wire::Assigned>(probe.router.address, generate_of(job), limits::queue_wait,
                          [](const auto& /*refusal*/) {});
  probes_[job.id.call] = std::move(probe);
}

void Inspector::check_probes() {
  for (const auto& [call, probe] : std::exchange(probes_, {})) {
    send(probe.router.address,
         Message::of<wire::Cancel>([&](auto out) { wire::write(out.initId(), {call, probe_choice}); }));
    const auto seen = sightings_.find(call);
    if (seen == sightings_.end()) {
      breach(Promise::no_job_leak, probe.router.name + " still counts a call, or sees no worker with room");
      continue;
    }
    if (seen->second.size() != shape_.workers.size() - (shape_.has_prefiller ? 1 : 0))
      breach(Promise::service_resumes, probe.router.name + " lacks a worker");
    for (const CandidateSnapshot& sighting : seen->second) check_sighting(probe, sighting);
  }
  if (std::exchange(has_filled_pools_, true)) {
    is_over_ = true;
  } else {
    fill_pools();
  }
}

void Inspector::check_sighting(const Probe& probe, const CandidateSnapshot& sighting) {
  if (sighting.load.sequences > 0 || sighting.load.claimed_pages > 0)
    breach(Promise::no_job_leak, fmt::format("{} takes {} to be busy", probe.router.name, sighting.worker));
  ByTier<uint32_t> expected;
  if (!probe.expected.empty())
    expected[probe.expected.at(sighting.worker)] =
        static_cast<uint32_t>(probe.blocks) * shape_.engine.block_tokens;
  if (sighting.tokens == expected) return;
  breach(Promise::index_converges,
         fmt::format("by tier, {} takes {} to have {} tokens, and it has {}", probe.router.name,
                     sighting.worker, sighting.tokens.values, expected.values));
}

void Inspector::fill_pools() {
  constexpr std::chrono::seconds patience{10};
  const uint32_t tokens = shape_.engine.kv_tokens - 1;
  for (const Member& worker : members(role::worker)) {
    filling_[worker.address] = worker.name;
    send(worker.address, generate_of({.id = {CallId{random()}},
                                      .session = self(),
                                      .tokens = Tokens(tokens),
                                      .prompt_tokens = tokens,
                                      .max_tokens = 1,
                                      .credit_tokens = 1}));
  }
  await_pools(now() + patience);
}

void Inspector::on_progress(wire::Progress::Reader /*progress*/) {
  filling_.erase(message().sender);
}

void Inspector::await_pools(Time deadline) {
  // Long enough for the new blocks to reach the shards.
  constexpr std::chrono::milliseconds pause{500};
  if (filling_.empty()) return after(pause, [this] { ask_holders(); });
  if (now() < deadline) return after(pause / 5, [this, deadline] { await_pools(deadline); });
  breach(Promise::no_block_leak, filling_.begin()->second + " cannot use all of its pages");
  is_over_ = true;
}

}  // namespace reprise::sim::faults
