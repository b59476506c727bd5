#include "apps/workload/player.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace reprise::workload {
namespace {

/// Pieces of any length differ from their first tokens on.
void spell(std::span<Token> tokens, uint64_t content) {
  constexpr int bits = std::countr_zero(Request::alphabet);
  std::array<Token, 8> word{};
  for (size_t letter = 0; letter < word.size(); ++letter)
    word.at(letter) = (content >> (bits * letter)) % Request::alphabet;
  for (; tokens.size() >= word.size(); tokens = tokens.subspan(word.size()))
    std::ranges::copy(word, tokens.begin());
  std::copy_n(word.begin(), tokens.size(), tokens.begin());
}

double fraction_of(uint64_t draw) {
  return std::ldexp(static_cast<double>(draw), -64);
}

}  // namespace

Player::Player(Plan plan)
    : plan_(std::move(plan)), tally_(plan_.warm_up, plan_.duration), seen_in_common_(plan_.crowds.size()) {
  for (size_t index = 0; index < plan_.crowds.size(); ++index) {
    const Crowd& crowd = plan_.crowds[index];
    for (uint32_t seat = 0; seat < crowd.sessions; ++seat) take_seat(index, seat, 0, {});
    if (crowd.sessions > 0) continue;
    for (uint32_t seat = 0; const Script& script : crowd.workload->scripts) {
      const uint64_t salt = stable_hash(seat, stable_hash(index, plan_.seed));
      go_on(add_speaker({std::make_shared<Play>(index, seat++, 0, salt), &script}),
            script.start / plan_.speed);
    }
  }
}

void Player::take_seat(size_t crowd, uint32_t seat, uint32_t round, Seconds now) {
  const uint64_t salt = stable_hash(round, stable_hash(seat, stable_hash(crowd, plan_.seed)));
  const std::vector<Script>& scripts = plan_.crowds[crowd].workload->scripts;
  const Script& script = scripts[stable_hash("script", salt) % scripts.size()];
  const size_t turn = round == 0 ? stable_hash("turn", salt) % script.turns.size() : 0;
  const uint64_t speaker = add_speaker({std::make_shared<Play>(crowd, seat, round, salt), &script, turn});
  if (round > 0) return go_on(speaker, now);
  // They do not all come at once, since each starts cold.
  agenda_.emplace(fraction_of(stable_hash("start", salt)) * plan_.warm_up / 3, Due{speaker});
}

uint64_t Player::add_speaker(Speaker speaker) {
  speakers_.emplace(++last_speaker_, std::move(speaker));
  return last_speaker_;
}

bool Player::keeps_timetable(const Speaker& speaker) const {
  return plan_.crowds[speaker.play->crowd].sessions == 0 && speaker.parent == 0;
}

void Player::go_on(uint64_t speaker, Seconds now) {
  Speaker& own = speakers_.at(speaker);
  if (own.next_turn == own.script->turns.size()) {
    if (own.calls == 0) leave(speaker, now);
    return;
  }
  // One more than there are, in case they all end at once.
  const std::vector<Script>& sub_agents = own.script->turns[own.next_turn].sub_agents;
  own.sub_agents = sub_agents.size() + 1;
  for (const Script& script : sub_agents)
    go_on(add_speaker({own.play, &script, 0, speaker}), now + paced(script.start));
  pause_before_turn(speaker, now);
}

void Player::pause_before_turn(uint64_t speaker, Seconds now) {
  Speaker& own = speakers_.at(speaker);
  if (--own.sub_agents > 0) return;
  const Seconds pause = own.script->turns[own.next_turn].pause;
  agenda_.emplace(now + (keeps_timetable(own) ? pause / plan_.speed : paced(pause)), Due{speaker});
}

void Player::leave(uint64_t speaker, Seconds now) {
  const Speaker gone = std::move(speakers_.extract(speaker).mapped());
  closed_.push_back(speaker);
  if (gone.parent != 0) return pause_before_turn(gone.parent, now);
  Play& play = *gone.play;
  end_task(play, now);
  if (plan_.crowds[play.crowd].sessions > 0) take_seat(play.crowd, play.seat, play.round + 1, now);
}

Seconds Player::next_due(Seconds now) const {
  const Seconds end = now < plan_.duration ? plan_.duration : plan_.duration + plan_.overtime;
  return agenda_.empty() ? end : std::min(end, agenda_.begin()->first);
}

std::vector<Request> Player::take_due(Seconds now) {
  std::vector<Request> requests;
  while (!agenda_.empty() && agenda_.begin()->first <= now) {
    const auto [at, due] = *agenda_.begin();
    agenda_.erase(agenda_.begin());
    if (const auto call = due.call ? due.call : take_turn(due.speaker, at))
      requests.push_back(request_for(*call));
  }
  return requests;
}

std::optional<uint64_t> Player::take_turn(uint64_t speaker, Seconds at) {
  Speaker& own = speakers_.at(speaker);
  Play& play = *own.play;
  const Turn& turn = own.script->turns[own.next_turn++];
  if (turn.prompt_tokens == 0) {
    end_task(play, at);
    go_on(speaker, at);
    return std::nullopt;
  }
  const size_t task = task_of(play, turn, at);
  const uint64_t id = tally_.begin_call(task, turn.prompt_tokens, ideal_tokens(play, turn), at);
  calls_[id] = {speaker, &turn, task};
  ++own.calls;
  if (keeps_timetable(own)) {
    play.task.reset();
    go_on(speaker, at);
  }
  return id;
}

size_t Player::task_of(Play& play, const Turn& turn, Seconds now) {
  if (!play.task) play.task = tally_.begin_task(turn.call_class.value_or(workload_of(play).call_class), now);
  return *play.task;
}

void Player::end_task(Play& play, Seconds now) {
  if (const auto task = std::exchange(play.task, std::nullopt)) tally_.end_task(*task, now);
}

void Player::on_end(uint64_t id, const Result<Served>& outcome, Seconds now) {
  OpenCall& open = calls_.at(id);
  const Remedy remedy = outcome ? Remedy::fix_request : outcome.error().remedy();
  if (remedy == Remedy::back_off || remedy == Remedy::retry_elsewhere) {
    constexpr uint32_t most_doublings = 4;
    const Seconds backed_off(1 << std::min(open.refusals++, most_doublings));
    tally_.refuse_call(id);
    agenda_.emplace(now + std::max<Seconds>(backed_off, outcome.error().retry_after()),
                    Due{open.speaker, id});
    return;
  }

  const OpenCall call = calls_.extract(id).mapped();
  tally_.end_call(id, outcome, now);
  Speaker& own = speakers_.at(call.speaker);
  --own.calls;
  if (keeps_timetable(own)) {
    tally_.end_task(call.task, now);
    if (own.next_turn < own.script->turns.size()) return;
  } else if (own.parent == 0 && call.turn->ends_task) {
    end_task(*own.play, now);
  }
  go_on(call.speaker, now);
}

bool Player::is_over(Seconds now) const {
  if (speakers_.empty() || now >= plan_.duration + plan_.overtime) return true;
  return now >= plan_.duration && tally_.open_measured_calls() == 0;
}

uint32_t Player::ideal_tokens(Play& play, const Turn& turn) {
  const Workload& workload = workload_of(play);
  const PromptTree& tree = workload.prompts;
  Piece piece = turn.prompt;
  while (piece != Piece::none &&
         (tree.is_common(piece) ? seen_in_common_[play.crowd] : play.seen).insert(piece).second)
    piece = tree.parent(piece);
  return std::min(static_cast<uint32_t>(tree.length(piece) * workload.piece_tokens), turn.prompt_tokens);
}

Request Player::request_for(uint64_t id) const {
  const OpenCall& call = calls_.at(id);
  const Play& play = *speakers_.at(call.speaker).play;
  const Workload& workload = workload_of(play);
  const PromptTree& tree = workload.prompts;
  const uint64_t common_salt = stable_hash(play.crowd, plan_.seed);

  Tokens prompt(call.turn->prompt_tokens);
  std::span<Token> rest = prompt;
  uint64_t content = stable_hash(id, play.salt);
  for (Piece piece = call.turn->prompt; !rest.empty(); piece = tree.parent(piece)) {
    const size_t end = std::min(static_cast<size_t>(tree.length(piece) * workload.piece_tokens), rest.size());
    spell(rest.subspan(end), content);
    rest = rest.first(end);
    content = stable_hash(std::to_underlying(piece), tree.is_common(piece) ? common_salt : play.salt);
  }
  return {id,
          call.speaker,
          play.salt,
          call.turn->call_class.value_or(workload.call_class),
          std::move(prompt),
          call.turn->reply_tokens};
}

}  // namespace reprise::workload
