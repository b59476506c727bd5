#include "actors/text/grammar/repeats.hpp"

#include "schema/limits.hpp"

namespace reprise::grammar {

NodeId Repeats::at_most(std::optional<uint32_t> max) {
  if (!max || *max > limits::counted_repeats) return any_number();
  NodeId start = within_a_run(*max % run_length);
  for (uint32_t count = *max % run_length + run_length; count <= *max; count += run_length) {
    const auto [known, is_new] = long_.try_emplace(count);
    if (is_new) {
      known->second = builder_.call(whole_run(), start);
      builder_.add_jump(known->second, within_a_run(run_length - 1));
    }
    start = known->second;
  }
  return start;
}

NodeId Repeats::any_number() {
  if (!any_number_) {
    any_number_ = builder_.either({close_});
    builder_.add_jump(*any_number_, repeat(*any_number_, UINT32_MAX));
  }
  return *any_number_;
}

NodeId Repeats::within_a_run(uint32_t max) {
  for (auto room = static_cast<uint32_t>(short_.size()); room <= max; ++room) {
    short_.push_back(repeat(short_.back(), room));
    builder_.add_jump(short_.back(), close_);
  }
  return short_[max];
}

NodeId Repeats::whole_run() {
  if (!whole_run_) {
    whole_run_ = end;
    for (uint32_t room = 1; room <= run_length; ++room) whole_run_ = repeat(*whole_run_, room);
  }
  return *whole_run_;
}

NodeId Repeats::repeat(NodeId next, uint32_t room) {
  const NodeId start = builder_.call(rule_, next);
  if (is_plain_text_ && room >= Grammar::plain_characters) builder_.mark_plain(start);
  return start;
}

}  // namespace reprise::grammar
