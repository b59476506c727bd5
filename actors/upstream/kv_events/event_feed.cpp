#include "actors/upstream/kv_events/event_feed.hpp"

#include <utility>

#include "actors/upstream/tuning.hpp"
#include "schema/ids.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

size_t bytes_held_for(const EventFrame& frame) {
  return sizeof frame + frame.payload.size();
}

}  // namespace

std::optional<uint64_t> EventFeed::accept(const EventFrame& frame) {
  switch (frame.kind) {
    case EventFrame::Kind::live:
      if (replay_ || !take_live(frame)) hold(frame);
      break;
    case EventFrame::Kind::replayed:
      take_replayed(frame);
      break;
    case EventFrame::Kind::replay_ended:
      return end_replay();
    case EventFrame::Kind::malformed:
      ++counts_.undecodable;
      break;
    case EventFrame::Kind::connected:
      is_connected_ = true;
      must_catch_up_ = can_replay_;
      // Nothing is applied until it is known whether this is the same engine.
      if (replay_) replay_ = Replay{.is_invalid = true};
      held_.clear();
      held_bytes_ = 0;
      is_gap_known_ = has_counted_restart_ = false;
      break;
    case EventFrame::Kind::disconnected:
      is_connected_ = false;
      break;
  }
  return replay_ ? std::nullopt : advance();
}

/// Buffers a live batch. Over the limit the oldest are dropped, since the replay is likeliest to have them.
void EventFeed::hold(const EventFrame& frame) {
  held_.push_back(frame);
  held_bytes_ += bytes_held_for(frame);
  for (; held_bytes_ > limits::event_feed_held_bytes && held_.size() > 1; held_.pop_front())
    held_bytes_ -= bytes_held_for(held_.front());
}

void EventFeed::take_replayed(const EventFrame& frame) {
  if (!replay_ || replay_->is_invalid) return;
  if (frame.sequence < next_sequence_) {
    if (frame.sequence + 1 < next_sequence_ || !replay_->awaits_fingerprint) return;
    const bool is_same_engine = stable_hash(frame.payload) == fingerprints_.back();
    if (!is_same_engine) restart();
    replay_ = Replay{.has_advanced = true, .is_invalid = !is_same_engine};
    return;
  }
  // An engine drops replayed batches if the reader is slow, but still has them when asked again.
  if (frame.sequence > next_sequence_ && replay_->has_advanced) {
    replay_->is_invalid = true;
    return;
  }
  if (std::exchange(replay_->awaits_fingerprint, false) || frame.sequence > next_sequence_)
    skip_to(frame.sequence);
  replay_->has_advanced = true;
  apply(frame);
}

std::optional<uint64_t> EventFeed::end_replay() {
  if (!replay_) return std::nullopt;
  const Replay ended = *std::exchange(replay_, std::nullopt);
  if (ended.awaits_fingerprint) restart();
  if (!must_catch_up_ && (ended.awaits_fingerprint || ended.is_invalid)) {
    replay_.emplace();
    return next_sequence_;
  }
  return advance();
}

std::optional<uint64_t> EventFeed::advance() {
  if (std::exchange(must_catch_up_, false)) {
    // An engine's replay buffer is short, so keep the index if the engine is the same, rather than replay
    // from the start.
    replay_ = Replay{.awaits_fingerprint = !fingerprints_.empty()};
    return replay_->awaits_fingerprint ? next_sequence_ - 1 : 0;
  }
  for (; !held_.empty(); held_.pop_front()) {
    if (!take_live(held_.front())) {
      ++counts_.gaps;
      is_gap_known_ = true;
      replay_.emplace();
      return next_sequence_;
    }
    held_bytes_ -= bytes_held_for(held_.front());
  }
  return std::nullopt;
}

bool EventFeed::take_live(const EventFrame& frame) {
  if (frame.sequence < next_sequence_ && !has_counted_restart_ && !is_duplicate(frame)) {
    restart();
    has_counted_restart_ = true;
  }
  if (frame.sequence > next_sequence_) {
    if (can_replay_ && !is_gap_known_) return false;
    skip_to(frame.sequence);
  }
  if (frame.sequence == next_sequence_) apply(frame);
  last_live_ = frame.sequence;
  has_counted_restart_ = false;
  return true;
}

bool EventFeed::is_duplicate(const EventFrame& frame) const {
  if (frame.sequence == 0 && last_live_ > 0U) return false;
  const uint64_t age = next_sequence_ - frame.sequence;
  if (age <= fingerprints_.size())
    return fingerprints_[fingerprints_.size() - age] == stable_hash(frame.payload);
  // Only a replay can have run that far ahead of the same engine's live batches.
  return frame.sequence > last_live_;
}

void EventFeed::apply(const EventFrame& frame) {
  const KvBatch batch = decode_kv_batch(frame.payload);
  ++counts_.batches;
  counts_.undecodable += batch.undecodable;
  for (const KvEvent& event : batch.events) {
    const EventIndex::Outcome outcome = index_.apply(event);
    if (outcome == EventIndex::Outcome::orphaned) ++counts_.orphans;
    if (outcome == EventIndex::Outcome::malformed) ++counts_.undecodable;
  }
  ++next_sequence_;
  is_gap_known_ = false;
  fingerprints_.push_back(stable_hash(frame.payload));
  if (fingerprints_.size() > tuning::event_feed_fingerprints) fingerprints_.pop_front();
}

/// The batches that are lost may have removed anything.
void EventFeed::skip_to(uint64_t sequence) {
  if (!is_gap_known_) ++counts_.gaps;
  index_.clear();
  fingerprints_.clear();
  next_sequence_ = sequence;
}

void EventFeed::restart() {
  ++counts_.restarts;
  index_.clear();
  fingerprints_.clear();
  next_sequence_ = 0;
  last_live_.reset();
  is_gap_known_ = false;
}

}  // namespace reprise
