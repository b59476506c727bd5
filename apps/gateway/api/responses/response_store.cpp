#include "apps/gateway/api/responses/response_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "schema/limits.hpp"

namespace reprise {
namespace {

size_t memory_bytes_of(const ResponseStore::Turn& turn) {
  constexpr size_t bookkeeping_bytes = 384;
  size_t bytes = bookkeeping_bytes;
  for (const ChatMessage& message : turn.messages) bytes += reprise::memory_bytes_of(message);
  return bytes;
}

}  // namespace

size_t memory_bytes_of(const ChatMessage& message) {
  size_t bytes =
      sizeof(message) + message.content.size() + message.reasoning.size() + message.tool_call_id.size();
  for (const ToolCall& call : message.tool_calls)
    bytes += sizeof(call) + call.id.size() + call.name.size() + call.arguments.size();
  for (const Attachment& attachment : message.attachments) bytes += attachment.part.size();
  return bytes;
}

ResponseStore::Turn ResponseStore::turn_of(const ApiRequest& request) {
  const std::vector<ChatMessage>& messages = std::get<Chat>(request.calls.front().prompt).messages;
  return {request.responses.previous_id,
          {messages.begin() + (request.responses.has_instructions ? 1 : 0), messages.end()}};
}

size_t ResponseStore::prepend_history(uint64_t tenant, ApiRequest& request, Time now) {
  constexpr const char* field = "previous_response_id";
  const std::string& id = request.responses.previous_id;
  if (id.empty()) return 0;
  const auto state = tenants_.find(tenant);
  const auto chain =
      state == tenants_.end() ? std::vector<const Turn*>() : touch_chain(state->second, id, now);
  if (chain.empty()) {
    throw Error(
        Remedy::fix_request,
        fmt::format("Previous response with id {} not found: it was not stored, has expired, or is another "
                    "gateway's. Send the whole conversation instead",
                    in_quotes(id)),
        "previous_response_not_found", field);
  }

  std::vector<ChatMessage> history;
  size_t bytes = 0;
  for (const Turn* turn : chain | std::views::reverse) {
    history.insert(history.end(), turn->messages.begin(), turn->messages.end());
    bytes += memory_bytes_of(*turn);
  }
  const ptrdiff_t start = request.responses.has_instructions ? 1 : 0;
  request.places.insert(request.places.begin() + start, history.size(), field);
  std::vector<ChatMessage>& messages = std::get<Chat>(request.calls.front().prompt).messages;
  messages.insert(messages.begin() + start, std::move_iterator(history.begin()),
                  std::move_iterator(history.end()));
  return bytes;
}

const ChatMessage* ResponseStore::reply_of(uint64_t tenant, const std::string& id) const {
  const auto state = tenants_.find(tenant);
  if (state == tenants_.end()) return nullptr;
  const auto found = state->second.by_id.find(id);
  return found == state->second.by_id.end() ? nullptr : &found->second->turn.messages.back();
}

void ResponseStore::save(uint64_t tenant, const std::string& id, Turn turn, Time now) {
  TenantState& state = tenants_[tenant];
  const size_t bytes = memory_bytes_of(turn);
  state.by_id[id] = state.order.insert(state.order.end(), {id, std::move(turn), bytes, now});
  state.bytes += bytes;
  bytes_ += bytes;
  touch_chain(state, id, now);
  while (bytes_ > limits::stored_response_bytes)
    drop_oldest(
        std::ranges::max_element(tenants_, {}, [](const auto& entry) { return entry.second.bytes; })->second);
}

void ResponseStore::drop_expired(Time now) {
  for (TenantState& state : tenants_ | std::views::values) {
    while (!state.order.empty() && now - state.order.front().used >= limits::session_idle) drop_oldest(state);
  }
  std::erase_if(tenants_, [](const auto& entry) { return entry.second.order.empty(); });
}

std::vector<const ResponseStore::Turn*> ResponseStore::touch_chain(TenantState& state, const std::string& id,
                                                                   Time now) {
  std::vector<const Turn*> chain;
  for (const std::string* next = &id; !next->empty(); next = &chain.back()->previous_id) {
    const auto found = state.by_id.find(*next);
    if (found == state.by_id.end()) return {};
    found->second->used = now;
    state.order.splice(state.order.end(), state.order, found->second);
    chain.push_back(&found->second->turn);
  }
  return chain;
}

void ResponseStore::drop_oldest(TenantState& state) {
  const Stored& oldest = state.order.front();
  state.bytes -= oldest.bytes;
  bytes_ -= oldest.bytes;
  state.by_id.erase(oldest.id);
  state.order.pop_front();
}

}  // namespace reprise
