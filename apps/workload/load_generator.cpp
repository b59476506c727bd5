#include "apps/workload/load_generator.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace reprise::workload {
namespace {

/// Fills a segment with tokens that depend on `content` from the first on, so that even short segments
/// differ.
void fill_tokens(std::span<Token> tokens, uint64_t content) {
  constexpr int bits = std::countr_zero(Request::vocab_size);
  std::array<Token, 8> word{};
  for (size_t letter = 0; letter < word.size(); ++letter)
    word.at(letter) = (content >> (bits * letter)) % Request::vocab_size;
  for (; tokens.size() >= word.size(); tokens = tokens.subspan(word.size()))
    std::ranges::copy(word, tokens.begin());
  std::copy_n(word.begin(), tokens.size(), tokens.begin());
}

double fraction_of(uint64_t draw) {
  return std::ldexp(static_cast<double>(draw), -64);
}

}  // namespace

LoadGenerator::LoadGenerator(Plan plan)
    : plan_(std::move(plan)), recorder_(plan_.warm_up, plan_.duration), seen_shared_(plan_.sources.size()) {
  for (size_t index = 0; index < plan_.sources.size(); ++index) {
    const TrafficSource& source = plan_.sources[index];
    for (uint32_t slot = 0; slot < source.sessions; ++slot) start_session(index, slot, 0, {});
    if (source.sessions > 0) continue;
    for (uint32_t slot = 0; const Script& script : source.workload->scripts) {
      const uint64_t salt = stable_hash(slot, stable_hash(index, plan_.seed));
      advance(add_conversation({std::make_shared<SessionRun>(index, slot++, 0, salt), &script}),
              script.start / plan_.speed);
    }
  }
}

void LoadGenerator::start_session(size_t source, uint32_t slot, uint32_t round, Seconds now) {
  const uint64_t salt = stable_hash(round, stable_hash(slot, stable_hash(source, plan_.seed)));
  const std::vector<Script>& scripts = plan_.sources[source].workload->scripts;
  const Script& script = scripts[stable_hash("script", salt) % scripts.size()];
  const size_t turn = round == 0 ? stable_hash("turn", salt) % script.turns.size() : 0;
  const uint64_t conversation =
      add_conversation({std::make_shared<SessionRun>(source, slot, round, salt), &script, turn});
  if (round > 0) return advance(conversation, now);
  // The first sessions' starts are spread out, since each begins with a cold cache.
  schedule_.emplace(fraction_of(stable_hash("start", salt)) * plan_.warm_up / 3, Due{conversation});
}

uint64_t LoadGenerator::add_conversation(Conversation conversation) {
  conversations_.emplace(++last_conversation_, std::move(conversation));
  return last_conversation_;
}

bool LoadGenerator::is_open_loop(const Conversation& conversation) const {
  return plan_.sources[conversation.session->source].sessions == 0 && conversation.parent == 0;
}

void LoadGenerator::advance(uint64_t conversation, Seconds now) {
  Conversation& state = conversations_.at(conversation);
  if (state.next_turn == state.script->turns.size()) {
    if (state.calls == 0) end_conversation(conversation, now);
    return;
  }
  // The extra count keeps the turn from being scheduled twice if every sub-agent ends at once.
  const std::vector<Script>& sub_agents = state.script->turns[state.next_turn].sub_agents;
  state.sub_agents = sub_agents.size() + 1;
  for (const Script& script : sub_agents)
    advance(add_conversation({state.session, &script, 0, conversation}), now + scaled(script.start));
  pause_before_turn(conversation, now);
}

void LoadGenerator::pause_before_turn(uint64_t conversation, Seconds now) {
  Conversation& state = conversations_.at(conversation);
  if (--state.sub_agents > 0) return;
  const Seconds pause = state.script->turns[state.next_turn].pause;
  schedule_.emplace(now + (is_open_loop(state) ? pause / plan_.speed : scaled(pause)), Due{conversation});
}

void LoadGenerator::end_conversation(uint64_t conversation, Seconds now) {
  const Conversation ended = std::move(conversations_.extract(conversation).mapped());
  closed_.push_back(conversation);
  if (ended.parent != 0) return pause_before_turn(ended.parent, now);
  SessionRun& session = *ended.session;
  end_task(session, now);
  if (plan_.sources[session.source].sessions > 0)
    start_session(session.source, session.slot, session.round + 1, now);
}

Seconds LoadGenerator::next_due(Seconds now) const {
  const Seconds end = now < plan_.duration ? plan_.duration : plan_.duration + plan_.overtime;
  return schedule_.empty() ? end : std::min(end, schedule_.begin()->first);
}

std::vector<Request> LoadGenerator::take_due(Seconds now) {
  std::vector<Request> requests;
  while (!schedule_.empty() && schedule_.begin()->first <= now) {
    const auto [at, due] = *schedule_.begin();
    schedule_.erase(schedule_.begin());
    if (const auto call = due.call ? due.call : take_turn(due.conversation, at))
      requests.push_back(request_for(*call));
  }
  return requests;
}

std::optional<uint64_t> LoadGenerator::take_turn(uint64_t conversation, Seconds at) {
  Conversation& state = conversations_.at(conversation);
  SessionRun& session = *state.session;
  const Turn& turn = state.script->turns[state.next_turn++];
  if (turn.prompt_tokens == 0) {
    end_task(session, at);
    advance(conversation, at);
    return std::nullopt;
  }
  const size_t task = task_of(session, turn, at);
  const uint64_t id = recorder_.begin_call(task, turn.prompt_tokens, ideal_tokens(session, turn), at);
  calls_[id] = {conversation, &turn, task};
  ++state.calls;
  if (is_open_loop(state)) {
    session.task.reset();
    advance(conversation, at);
  }
  return id;
}

size_t LoadGenerator::task_of(SessionRun& session, const Turn& turn, Seconds now) {
  if (!session.task)
    session.task = recorder_.begin_task(turn.call_class.value_or(workload_of(session).call_class), now);
  return *session.task;
}

void LoadGenerator::end_task(SessionRun& session, Seconds now) {
  if (const auto task = std::exchange(session.task, std::nullopt)) recorder_.end_task(*task, now);
}

void LoadGenerator::on_end(uint64_t id, const Result<TokenCounts>& outcome, Seconds now) {
  OpenCall& open = calls_.at(id);
  const Remedy remedy = outcome ? Remedy::fix_request : outcome.error().remedy();
  if (remedy == Remedy::back_off || remedy == Remedy::retry_elsewhere) {
    constexpr uint32_t max_doublings = 4;
    const Seconds backoff(1 << std::min(open.refusals++, max_doublings));
    recorder_.refuse_call(id);
    schedule_.emplace(now + std::max<Seconds>(backoff, outcome.error().retry_after()),
                      Due{open.conversation, id});
    return;
  }

  const OpenCall call = calls_.extract(id).mapped();
  recorder_.end_call(id, outcome, now);
  Conversation& state = conversations_.at(call.conversation);
  --state.calls;
  if (is_open_loop(state)) {
    recorder_.end_task(call.task, now);
    if (state.next_turn < state.script->turns.size()) return;
  } else if (state.parent == 0 && call.turn->ends_task) {
    end_task(*state.session, now);
  }
  advance(call.conversation, now);
}

bool LoadGenerator::is_over(Seconds now) const {
  if (conversations_.empty() || now >= plan_.duration + plan_.overtime) return true;
  return now >= plan_.duration && recorder_.open_measured_calls() == 0;
}

uint32_t LoadGenerator::ideal_tokens(SessionRun& session, const Turn& turn) {
  const Workload& workload = workload_of(session);
  const PromptTree& tree = workload.prompts;
  Segment segment = turn.prompt;
  while (segment != Segment::none &&
         (tree.is_shared(segment) ? seen_shared_[session.source] : session.seen).insert(segment).second)
    segment = tree.parent(segment);
  return std::min(static_cast<uint32_t>(tree.length(segment) * workload.segment_tokens), turn.prompt_tokens);
}

Request LoadGenerator::request_for(uint64_t id) const {
  const OpenCall& call = calls_.at(id);
  const SessionRun& session = *conversations_.at(call.conversation).session;
  const Workload& workload = workload_of(session);
  const PromptTree& tree = workload.prompts;
  const uint64_t shared_salt = stable_hash(session.source, plan_.seed);

  Tokens prompt(call.turn->prompt_tokens);
  std::span<Token> rest = prompt;
  uint64_t content = stable_hash(id, session.salt);
  for (Segment segment = call.turn->prompt; !rest.empty(); segment = tree.parent(segment)) {
    const size_t end =
        std::min(static_cast<size_t>(tree.length(segment) * workload.segment_tokens), rest.size());
    fill_tokens(rest.subspan(end), content);
    rest = rest.first(end);
    content = stable_hash(std::to_underlying(segment), tree.is_shared(segment) ? shared_salt : session.salt);
  }
  return {id,
          call.conversation,
          session.salt,
          call.turn->call_class.value_or(workload.call_class),
          std::move(prompt),
          call.turn->reply_tokens};
}

}  // namespace reprise::workload
