#include "actors/session/checkpoint_planner.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "actors/session/session_state.hpp"
#include "actors/session/tuning.hpp"

namespace reprise {

void CheckpointPlanner::check_reply(const History& history, uint32_t block_tokens) {
  const Tokens reply = std::exchange(reply_, {});
  if (reply.empty() || !history.continues()) return;
  // The last token has no KV.
  const auto blocks = static_cast<uint32_t>((reply_position_ + reply.size() - 1) / block_tokens);
  if (blocks * block_tokens <= reply_position_) return;
  const auto checkpointed = std::span(reply).first(blocks * block_tokens - reply_position_);
  const bool is_kept = history.shared_tokens() == reply_position_ &&
                       std::ranges::equal(checkpointed, history.tokens() | std::views::drop(reply_position_) |
                                                            std::views::take(checkpointed.size()));
  if (is_kept) {
    has_kept_a_reply_ = true;
    earlier_.insert(blocks);
  } else {
    ++rewritten_replies_;
  }
}

CheckpointPlan CheckpointPlanner::plan(const Call& call, const History& history, const TextModel& model,
                                       WallTime date) {
  const uint32_t block_tokens = model.block_tokens;
  const uint32_t shared_blocks = history.shared_tokens() / block_tokens;
  // A prompt that does not continue the last may be another conversation's, whose checkpoints still count.
  std::erase_if(earlier_, [&](uint32_t blocks) { return blocks > shared_blocks || !history.continues(); });
  if (turn_start_ > shared_blocks) turn_start_ = 0;
  check_reply(history, block_tokens);

  const auto* chat = std::get_if<Chat>(&call.prompt);
  const auto tokens = static_cast<uint32_t>(history.tokens().size());
  const uint32_t ending = chat != nullptr ? tuning::generation_prompt_tokens : 1;
  const uint32_t prompt_end = (tokens - std::min(tokens, ending)) / block_tokens;
  if (chat == nullptr) {
    system_tokens_.reset();
  } else {
    if (!system_tokens_ || !history.continues() || history.shared_tokens() <= *system_tokens_)
      system_tokens_ = history.system_tokens(*chat, date);
    if (!chat->messages.empty() && chat->messages.back().role == Role::user) turn_start_ = prompt_end;
  }

  std::set wanted{system_tokens_.value_or(0) / block_tokens, turn_start_, prompt_end};
  // A client that has just rewritten the end of its prompt, as by moving a reminder, will do so again.
  if (history.continues() && history.shared_tokens() < prompt_checkpoint_tokens_) {
    const uint32_t rewritten = std::bit_ceil(prompt_tokens_ - history.shared_tokens());
    if (rewritten <= std::min(tokens, tuning::max_rewritten_ending_tokens))
      wanted.insert((tokens - rewritten) / block_tokens);
  }
  prompt_tokens_ = tokens;
  prompt_checkpoint_tokens_ = prompt_end * block_tokens;
  wanted.erase(0);
  const bool expects_next_call =
      chat != nullptr || SessionState::retention_of(call, history.continues()).count() > 0;
  CheckpointPlan plan{
      .wanted = {wanted.begin(), wanted.end()},
      .at_reply_end =
          expects_next_call && (has_kept_a_reply_ || rewritten_replies_ < tuning::max_rewritten_replies)};
  // The one that this call resumes from stays for another call, in case this one is edited or has siblings.
  const uint32_t resumed = earlier_.empty() ? 0 : *earlier_.rbegin();
  std::erase_if(earlier_, [&](uint32_t blocks) {
    if (blocks == resumed || wanted.contains(blocks)) return false;
    plan.superseded.push_back(blocks);
    return true;
  });
  earlier_.merge(wanted);
  return plan;
}

}  // namespace reprise
