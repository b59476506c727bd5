#include "actors/session/session_state.hpp"

#include <algorithm>

#include "actors/kv/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {

void SessionState::refresh_model() {
  std::shared_ptr<const TextModel> latest = catalog ? catalog->find(model->name) : nullptr;
  if (!latest) return;
  if (latest->tokenizer != model->tokenizer || latest->upstream.has_value() != model->upstream.has_value())
    history = History(latest);
  model = std::move(latest);
}

bool SessionState::is_current(const TextModel& version) const {
  const std::shared_ptr<const TextModel> latest = catalog ? catalog->find(version.name) : nullptr;
  return latest && latest->text_digest == version.text_digest;
}

std::chrono::seconds SessionState::retention_of(const Call& call, bool continues) {
  if (call.retention) return std::min<std::chrono::seconds>(*call.retention, limits::longest_retention);
  const auto* chat = std::get_if<Chat>(&call.prompt);
  const bool is_agent = call.flow.call_class == CallClass::agent || (chat != nullptr && !chat->tools.empty());
  return is_agent || continues ? tuning::agent_retention : std::chrono::seconds();
}

}  // namespace reprise
