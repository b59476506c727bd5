#include "apps/workload/workload.hpp"

#include <algorithm>

namespace reprise::workload {
namespace {

void for_each_turn(std::vector<Script>& scripts, const auto& visit) {
  for (Script& script : scripts) {
    for (Turn& turn : script.turns) {
      visit(turn);
      for_each_turn(turn.sub_agents, visit);
    }
  }
}

}  // namespace

Segment PromptTree::add(Segment parent, bool is_shared) {
  nodes_.push_back({parent, length(parent) + 1, is_shared});
  return static_cast<Segment>(nodes_.size() - 1);
}

Segment PromptTree::extend(Segment parent, uint32_t segments, bool is_shared) {
  for (; segments > 0; --segments) parent = add(parent, is_shared);
  return parent;
}

void PromptTree::mark_shared(Segment segment) {
  for (; !is_shared(segment); segment = parent(segment)) nodes_[std::to_underlying(segment)].is_shared = true;
}

void Workload::fit_to(uint32_t context_tokens) {
  // Rounding may add a token to a prompt and to its reply.
  const double room = std::max(context_tokens, 3U) - 2;
  double longest = 0;
  for_each_turn(scripts, [&](const Turn& turn) {
    longest = std::max<double>(longest, turn.prompt_tokens + turn.reply_tokens);
  });
  if (longest <= room) return;

  const double factor = room / longest;
  scale *= factor;
  segment_tokens *= factor;
  for_each_turn(scripts, [&](Turn& turn) {
    for (uint32_t* tokens : {&turn.prompt_tokens, &turn.reply_tokens})
      *tokens = std::max(static_cast<uint32_t>(*tokens * factor), std::min(*tokens, 1U));
  });
}

}  // namespace reprise::workload
