#include "apps/sim/faults/script.hpp"

#include <fmt/format.h>

#include <random>

#include "apps/sim/faults/reference.hpp"
#include "apps/sim/plain_model.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"

namespace reprise::sim::faults {
namespace {

using namespace std::chrono_literals;

/// Conversations begin in the first half of this, and faults at any time in it.
constexpr Duration busy_span = 10s;

/// The standard distributions differ between libraries, and a seed should mean the same everywhere.
class Dice {
 public:
  explicit Dice(uint64_t seed) : generator_(seed) {}

  uint32_t between(uint32_t least, size_t most) {
    return least + static_cast<uint32_t>(generator_() % (most - least + 1));
  }
  bool one_in(uint32_t odds) { return between(1, odds) == 1; }
  Duration up_to(Duration most) { return Duration(generator_() % most.count()); }

  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[between(0, items.size() - 1)];
  }

  void append_tokens(Tokens& tokens, uint32_t count) {
    for (uint32_t added = 0; added < count; ++added)
      tokens.push_back(between(0, plain_model::ascii_tokens - 1));
  }

 private:
  std::mt19937_64 generator_;
};

std::vector<std::string> numbered(std::string_view role, uint32_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (uint32_t number = 0; number < count; ++number) names.push_back(fmt::format("{}-{}", role, number));
  return names;
}

std::vector<std::string> joined(std::vector<std::string> names, const std::vector<std::string>& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

Shape draw_shape(Dice& dice) {
  constexpr uint32_t block = tuning::block_tokens;
  Shape shape{.routers = numbered("router", dice.between(1, 2)),
              .workers = numbered("worker", dice.between(1, 3)),
              .shards = numbered("shard", dice.between(0, 2))};
  // The device is slow, so that calls of few tokens are still running when a fault comes.
  shape.engine = {.kv_tokens = block * dice.between(16, 48),
                  .vocabulary_size = plain_model::vocabulary_size,
                  .step_tokens = dice.one_of<uint32_t>({24, 64, 512}),
                  .step_rounds = dice.one_of<uint32_t>({1, 1, 4, 16}),
                  .spoken_tokens = plain_model::ascii_tokens,
                  .step_cost = 20ms,
                  .token_cost = 1ms,
                  .page_copy_cost = dice.one_of<Seconds>({10us, 2ms})};
  shape.worker = {.max_sequences = dice.between(2, 8),
                  .host_tokens = dice.one_in(2) ? 0 : block * dice.between(4, 64),
                  .shard_copies = dice.between(1, 2),
                  .always_fetch = dice.one_in(4),
                  .run_bytes = timed_page_bytes(block) * dice.one_of<size_t>({2, 8, 64})};
  shape.disk_blocks = dice.one_in(4) ? 0 : dice.between(16, 200);
  shape.ram_blocks = shape.disk_blocks > 0 && dice.one_in(3) ? 0 : dice.between(8, 100);
  shape.routes_round_robin = dice.one_in(3);
  shape.has_prefiller = shape.workers.size() > 1 && shape.engine.step_tokens < 100 && dice.one_in(2);
  if (dice.one_in(4)) {
    shape.worker.draft_tokens = dice.between(1, limits::draft_tokens);
    shape.engine.spoken_tokens = 2;  // So that half of all guesses are right.
  }
  return shape;
}

/// Where a conversation stands, and so where a fork of it would begin.
struct Thread {
  Flow flow;
  Tokens history;
  Duration start{};
};

Turn draw_turn(Dice& dice, const Shape& shape, const Thread& thread) {
  Turn turn{
      .pause = dice.one_in(4) ? 0s : dice.up_to(2s),
      .call = {
          .flow = thread.flow, .cache_scope = std::to_string(thread.flow.tenant), .prompt = thread.history}};
  if (dice.one_in(10)) {
    turn.call.prefetch_to = dice.one_in(2) ? "" : dice.one_of(shape.workers);
    return turn;
  }

  Generation& generation = turn.call.generation;
  generation = {.sampling = {.seed = dice.between(0, 3)},
                .max_tokens = dice.between(1, 50),
                .choices = dice.one_in(6) ? dice.between(2, 3) : 1,
                .ignore_eos = true};
  if (dice.one_in(8)) generation.max_tokens += limits::credit_tokens;
  if (dice.one_in(5)) generation.stop = {"a", "b", "c"};
  if (dice.one_in(60)) {
    // Enough to fill what may be unread, and then to use up the workers' credit.
    generation.choices = 3;
    generation.max_tokens = limits::unread_deltas / generation.choices + 2 * limits::credit_tokens;
    turn.reader_absence = 4s + dice.up_to(6s);
  }
  generation.max_tokens =
      std::min(generation.max_tokens, shape.engine.kv_tokens - static_cast<uint32_t>(thread.history.size()));
  if (dice.one_in(6)) {
    turn.cancel_after = dice.up_to(dice.one_of<Duration>({1ms, 100ms, 2s}));
    turn.hangs_up = dice.one_in(3);
  }
  turn.answers = reference_answers(shape.engine, turn.call);
  return turn;
}

/// Adds to `fork_points` as it grows, which it does until it fills the pool.
Conversation draw_conversation(Dice& dice, const Shape& shape, Thread thread,
                               std::vector<Thread>& fork_points) {
  Conversation turns;
  for (uint32_t left = dice.between(2, 6); left > 0; --left) {
    dice.append_tokens(thread.history, dice.between(1, turns.empty() ? 120 : 40));
    if (thread.history.size() >= shape.engine.kv_tokens) break;
    fork_points.push_back(thread);
    const Turn& turn = turns.emplace_back(draw_turn(dice, shape, thread));
    if (turn.answers.empty() || turn.cancel_after) continue;
    const std::string& reply = turn.answers.front().text;
    thread.history.insert(thread.history.end(), reply.begin(), reply.end());
  }
  if (!turns.empty()) turns.front().pause = thread.start;
  return turns;
}

std::vector<Conversation> draw_traffic(Dice& dice, const Shape& shape) {
  std::vector<Conversation> conversations;
  std::vector<Thread> fork_points;
  for (uint32_t left = dice.between(3, 8); left > 0; --left) {
    Thread thread{.flow = {dice.between(1, tenants), static_cast<CallClass>(dice.between(0, 2)), left},
                  .start = dice.up_to(busy_span / 2)};
    if (!fork_points.empty() && dice.one_in(3)) {
      thread = dice.one_of(fork_points);
      if (dice.one_in(2)) thread.start += dice.up_to(busy_span / 2);
    }
    conversations.push_back(draw_conversation(dice, shape, std::move(thread), fork_points));
  }
  return conversations;
}

std::vector<std::string> victims_of(Fault fault, const Shape& shape) {
  switch (fault) {
    case Fault::lost_event:
    case Fault::damage_in_transit:
      return joined(shape.workers, shape.shards);
    case Fault::damage_in_ram:
    case Fault::damage_on_disk:
    case Fault::stalled_disk:
    case Fault::full_disk:
      return shape.disk_blocks > 0 ? shape.shards : std::vector<std::string>();
    default:
      return joined(joined(shape.routers, shape.workers), shape.shards);
  }
}

std::optional<ScheduledFault> draw_mishap(Dice& dice, const Shape& shape) {
  ScheduledFault mishap{.fault = static_cast<Fault>(dice.between(0, names_of(Fault{}).size() - 1))};
  if (dice.one_in(5)) mishap.fault = dice.one_in(2) ? Fault::kill : Fault::cut_link;
  const std::vector<std::string> victims = victims_of(mishap.fault, shape);
  if (victims.empty()) return std::nullopt;
  mishap.node = dice.one_of(victims);
  mishap.start = dice.up_to(busy_span);
  // Most end before a link's silence is noticed or soon after, and a few outlast a call's patience.
  mishap.length = dice.one_in(25) ? limits::wait_for_member + dice.up_to(8s)
                                  : dice.up_to(dice.one_of<Duration>({300ms, 4s, 8s}));
  switch (mishap.fault) {
    case Fault::delay:
      mishap.node = {};
      mishap.delay = dice.up_to(dice.one_of<Duration>({20ms, 300ms}));
      break;
    case Fault::cut_link:
    case Fault::malformed_packet:
      mishap.peer = dice.one_of(shape.nodes());
      if (mishap.peer == mishap.node) mishap.peer = front;
      if (dice.one_in(2)) std::swap(mishap.node, mishap.peer);
      if (mishap.fault == Fault::malformed_packet) mishap.length = limits::link_tick;
      break;
    case Fault::actor_crash:
    case Fault::damage_in_ram:
    case Fault::damage_on_disk:
      mishap.length = {};
      break;
    default:
      break;
  }
  return mishap;
}

}  // namespace

std::vector<std::string> Shape::nodes() const {
  return joined(joined(joined({front}, routers), workers), shards);
}

std::string Shape::describe() const {
  return fmt::format(
      "routers: {}, {}; workers: {}, with {} tokens on the device and {} on the host, {} sequences and {} "
      "rounds; "
      "shards: {}, with {} blocks in RAM and {} on disk, {} copies; {} prefiller; {} draft tokens",
      routers.size(), routes_round_robin ? "round_robin" : "reprise", workers.size(), engine.kv_tokens,
      worker.host_tokens, worker.max_sequences, engine.step_rounds, shards.size(), ram_blocks, disk_blocks,
      worker.shard_copies, has_prefiller ? "a" : "no", worker.draft_tokens);
}

std::string ScheduledFault::describe() const {
  if (fault == Fault::delay) return fmt::format("delay of {:.3f} s", Seconds(delay).count());
  return fmt::format("{} {}{}{}", name_of(fault), node, peer.empty() ? "" : " to ", peer);
}

Script Script::draw(uint64_t seed) {
  Dice dice(seed);
  Script script{.shape = draw_shape(dice)};
  script.conversations = draw_traffic(dice, script.shape);
  for (uint32_t left = dice.between(2, 10); left > 0; --left) {
    if (std::optional<ScheduledFault> mishap = draw_mishap(dice, script.shape))
      script.mishaps.push_back(*std::move(mishap));
  }
  script.newcomer.call = {.flow = {.tenant = tenants + 1},
                          .prompt = Tokens{1, 2, 3},
                          .generation = {.max_tokens = 2, .ignore_eos = true}};
  script.newcomer.answers = reference_answers(script.shape.engine, script.newcomer.call);
  return script;
}

}  // namespace reprise::sim::faults
