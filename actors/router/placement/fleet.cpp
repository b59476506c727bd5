#include "actors/router/placement/fleet.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "actors/kv/tuning.hpp"
#include "actors/router/placement/least_cost.hpp"

namespace reprise {
namespace {

/// The last token is always computed, so a block that ends with it is of no use.
std::span<const BlockKey> reusable_keys(const RouteRequest& request, const Load& load) {
  return request.keys.first(std::min<size_t>(request.keys.size(), (request.tokens - 1) / load.block_tokens));
}

Demand demand_of(const RouteRequest& request, const Candidate& candidate, bool in_credit) {
  return {request.flow,
          in_credit,
          request.tokens,
          request.keys,
          candidate.tokens[Tier::device],
          request.tokens - candidate.tokens.total()};
}

std::vector<BlockRange> usable_by(const WorkerView& worker, std::vector<BlockRange> sources) {
  if (worker.load().fetches_from_peers()) return sources;
  std::erase_if(sources, [](const BlockRange& range) { return !range.pooled; });
  for (BlockRange& range : sources) range.peers.clear();
  return sources;
}

constexpr auto address_of_member = [](const auto& member) { return member->view.address(); };

/// One figure for a device's speed: a step with a middling chunk of a middling prompt.
double sample_step_s(const StepCost& cost) {
  return cost.step_s + cost.prefill_s(1024, 64);
}

}  // namespace

Fleet::Member* Fleet::find(const Address& address) {
  const auto found = std::ranges::lower_bound(members_, address, {}, address_of_member);
  return found != members_.end() && (*found)->view.address() == address ? found->get() : nullptr;
}

void Fleet::add(const Address& address, std::string name) {
  if (find(address) != nullptr) return;
  members_.push_back(
      std::make_unique<Member>(WorkerView(address, std::move(name), directory_.add(address, false))));
  std::ranges::sort(members_, {}, address_of_member);
}

bool Fleet::remove(const Address& address) {
  const Member* lost = find(address);
  std::erase_if(promises_, [&](const Promise& promise) { return promise.member == lost; });
  std::erase_if(delegations_, [&](const auto& entry) {
    const auto& [id, delegation] = entry;
    if (delegation.worker == lost) delegation.prefiller->view.drop_job(id);
    return delegation.worker == lost || delegation.prefiller == lost;
  });
  return std::erase_if(members_, [&](const auto& member) { return member.get() == lost; }) > 0;
}

bool Fleet::report(const Address& worker, const Load& load, std::span<const JobReport> jobs) {
  Member* member = find(worker);
  if (member == nullptr || load.block_tokens == 0 || load.pages == 0) return false;
  block_tokens_ = load.block_tokens;

  size_t kept_promises = 0;
  for (const JobReport& job : jobs) {
    if (job.stage == JobReport::Stage::received) continue;
    kept_promises += std::erase_if(promises_, [&](const Promise& promise) { return promise.id == job.id; });
    // Whichever of its two workers says so, the prefiller has no more to do for it.
    if (const auto delegation = delegations_.extract(job.id))
      delegation.mapped().prefiller->view.drop_job(job.id);
  }
  const bool has_news = member->view.report(load, jobs) || kept_promises > 0;
  // It takes a pass over the fleet, so it is done only a few times for every round of reports.
  if (++reports_ >= members_.size() / 4) compare_speeds();
  return has_news;
}

void Fleet::compare_speeds() {
  reports_ = 0;
  const auto is_measured = [](const auto& member) { return member->view.load().totals.steps > 0; };
  const auto measured = static_cast<double>(std::ranges::count_if(members_, is_measured));
  if (measured == 0) return;
  for (const auto term : {&StepCost::step_s, &StepCost::token_s, &StepCost::prompt_attention_s,
                          &StepCost::decode_attention_s}) {
    typical_.*term = 0;
    for (const auto& member : members_ | std::views::filter(is_measured))
      typical_.*term += member->view.load().cost.*term / measured;
  }
  // Equal workers never measure quite the same, and sessions should not move because of noise.
  constexpr double noise = 1.5;
  constexpr uint64_t settling_steps = 32;
  for (const auto& member : members_) {
    const Load& load = member->view.load();
    const double ratio = sample_step_s(load.cost) / sample_step_s(typical_);
    member->is_typical = load.totals.steps < settling_steps || (ratio < noise && ratio > 1 / noise);
  }
}

ptrdiff_t Fleet::idle_workers() const {
  return std::ranges::count_if(members_, [](const auto& member) {
    const Load& load = member->view.load();
    return load.sequences == 0 && load.is_serving() && load.role != WorkerRole::prefill;
  });
}

uint32_t Fleet::longest_context() const {
  uint32_t longest = 0;
  for (const auto& member : members_) {
    if (member->view.load().is_serving()) longest = std::max(longest, member->view.load().context_tokens);
  }
  return longest;
}

uint64_t Fleet::capacity_tokens(uint64_t pool_bytes) const {
  uint64_t own = 0;
  uint64_t pooled = 0;
  for (const auto& member : members_) {
    const Load& load = member->view.load();
    if (load.role != WorkerRole::prefill && load.state != WorkerState::draining)
      own += (uint64_t{load.pages} + load.host_pages) * load.block_tokens;
    // A worker that has yet to report has blocks of no tokens.
    pooled = std::max(pooled,
                      pool_bytes / (load.page_bytes + tuning::shard_bookkeeping_bytes) * load.block_tokens);
  }
  return std::max(own, pooled);
}

void Fleet::set_sessions(const std::map<Address, uint32_t>& by_worker) {
  for (const auto& member : members_) {
    const auto found = by_worker.find(member->view.address());
    member->sessions = found == by_worker.end() ? 0 : found->second;
  }
}

std::span<const Candidate> Fleet::appraise(RouteRequest& request, const Terms& terms) {
  show_eligible(request, terms);
  note_promises(request);
  candidates_.clear();
  for (Member* member : shown_) {
    const WorkerView& view = member->view;
    Candidate& candidate =
        candidates_.emplace_back(describe(*member, std::exchange(member->promised_blocks, 0)));
    const Demand demand = demand_of(request, candidate, terms.in_credit);
    candidate.has_room = view.address() != terms.reserved && view.would_start(demand) && view.fits(demand);
    candidate.sharers = view.sharers(demand);
  }
  if (std::ranges::none_of(candidates_, &Candidate::has_room)) offer_to_make_room(request, terms);
  return candidates_;
}

Candidate Fleet::describe(const Member& member, uint32_t promised_blocks) const {
  const WorkerView& view = member.view;
  Candidate candidate{
      view.name(), view.load(), member.is_typical ? typical_ : view.load().cost,
      survey_of(member).blocks_for(view.holder(), promised_blocks, view.load().fetches_from_peers()),
      member.sessions};
  for (uint32_t& tokens : candidate.tokens.values) tokens *= view.load().block_tokens;
  return candidate;
}

void Fleet::show_eligible(const RouteRequest& request, const Terms& terms) {
  const std::span<const Address> avoid = terms.avoid;
  const uint32_t tokens = terms.likely_tokens
                              ? std::min(*terms.likely_tokens, std::max(longest_context(), 1U) - 1)
                              : request.tokens;
  shown_.clear();
  for (const auto& member : members_) {
    const Load& load = member->view.load();
    if (load.is_serving() && tokens < load.context_tokens) shown_.push_back(member.get());
  }
  const auto is_avoided = [&](const Member* member) {
    return std::ranges::contains(avoid, member->view.address());
  };
  if (!avoid.empty() && !std::ranges::all_of(shown_, is_avoided)) std::erase_if(shown_, is_avoided);

  const auto is_prefiller = [](const Member* member) {
    return member->view.load().role == WorkerRole::prefill;
  };
  prefillers_.clear();
  if (!terms.shows_prefillers && !std::ranges::all_of(shown_, is_prefiller)) {
    std::ranges::copy_if(shown_, std::back_inserter(prefillers_), is_prefiller);
    if (!prefillers_.empty()) std::erase_if(shown_, is_prefiller);
  }

  surveys_.clear();
  for (const Member* member : shown_) {
    const Load& load = member->view.load();
    if (!surveys_.contains(load.format))
      surveys_.emplace(load.format, PrefixMatch(directory_.match(load.format, reusable_keys(request, load))));
  }
}

void Fleet::note_promises(RouteRequest& request) {
  request.pending_tokens = 0;
  for (Promise& promise : promises_) {
    if (promise.first >= request.keys.size() || request.keys[promise.first] != promise.first_key) continue;
    // A job does not count on a lower class, which may be given very little time.
    if (promise.call_class > request.flow.call_class ||
        !std::ranges::binary_search(shown_, promise.member->view.address(), {}, address_of_member))
      continue;
    const Load& load = promise.member->view.load();
    const auto shared = static_cast<uint32_t>(shared_blocks(reusable_keys(request, load), promise.keys));
    // Once a shared prefix is on the device, prompts that share no more than that can skip this entry.
    const uint32_t kept =
        std::min(shared, survey_of(*promise.member).leading_on_device(promise.member->view.holder()));
    if (kept > promise.first && kept < promise.keys.size()) {
      promise.first = kept;
      promise.first_key = promise.keys[kept];
    }
    if (shared <= std::max(kept, promise.member->promised_blocks)) continue;
    promise.member->promised_blocks = shared;
    request.pending_tokens = std::max(request.pending_tokens,
                                      survey_of(*promise.member).absent_before(shared) * load.block_tokens);
  }
}

void Fleet::offer_to_make_room(const RouteRequest& request, const Terms& terms) {
  if (!terms.in_credit) return;
  // The check is slow, so only the workers with the most cache hits get it.
  constexpr size_t most_asked = 16;
  auto order = std::views::iota(size_t{0}, candidates_.size()) | std::ranges::to<std::vector>();
  std::ranges::sort(order, std::greater(), [&](size_t index) {
    return std::pair(candidates_[index].own_tokens(),
                     stable_hash(index, std::to_underlying(request.id.call)));
  });
  for (const size_t index : order | std::views::take(most_asked)) {
    const WorkerView& view = shown_[index]->view;
    const Demand demand = demand_of(request, candidates_[index], terms.in_credit);
    candidates_[index].has_room =
        view.address() != terms.reserved && view.would_start(demand) && view.can_make_room(demand);
  }
}

std::vector<BlockRange> Fleet::sources_for(size_t candidate, uint64_t draw) const {
  const WorkerView& view = shown_[candidate]->view;
  return usable_by(view, survey_of(*shown_[candidate]).sources_for(view.holder(), directory_, draw));
}

std::vector<BlockRange> Fleet::sources_for(const Address& worker, FormatId format,
                                           std::span<const BlockKey> keys) {
  const Member* member = find(worker);
  if (member == nullptr) return {};
  return usable_by(member->view,
                   PrefixMatch(directory_.match(format, keys))
                       .sources_for(member->view.holder(), directory_, std::hash<Address>()(worker)));
}

void Fleet::delegate(size_t candidate, const RouteRequest& request, RoutingHints& guidance) {
  Member* const worker = shown_[candidate];
  std::erase_if(prefillers_, [&](const Member* member) {
    return member->view.load().format != worker->view.load().format || member->view.load().is_paused;
  });
  std::vector<Candidate> options;
  options.reserve(prefillers_.size());
  for (const Member* member : prefillers_) options.push_back(describe(*member, 0));
  const std::optional<size_t> chosen = choose_prefiller(request, candidates_[candidate], options);
  if (!chosen) return;

  WorkerView& view = prefillers_[*chosen]->view;
  const uint64_t draw = std::to_underlying(request.id.call);
  guidance.prefiller = {view.address(), survey_of(*worker).sources_for(view.holder(), directory_, draw)};
  guidance.route.prefiller = view.name();
  view.add_job(request.id, demand_of(request, options[*chosen], false), options[*chosen].cost);
  delegations_[request.id] = {worker, prefillers_[*chosen]};
}

void Fleet::assign(size_t candidate, const RouteRequest& request, std::vector<BlockKey> keys) {
  Member& member = *shown_[candidate];
  Demand demand = demand_of(request, candidates_[candidate], false);
  if (delegations_.contains(request.id)) demand.prefill_tokens = 0;
  member.view.add_job(request.id, demand, candidates_[candidate].cost);
  if (request.is_new_session) ++member.sessions;
  const uint32_t first = survey_of(member).leading_on_device(member.view.holder());
  if (first < keys.size())
    promises_.push_back({first, keys[first], request.id, request.flow.call_class, &member, std::move(keys)});
}

}  // namespace reprise
