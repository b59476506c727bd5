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

size_t ResponseStore::join_past(uint64_t tenant, ApiRequest& request, Time now) {
  constexpr const char* field = "previous_response_id";
  const std::string& id = request.responses.previous_id;
  if (id.empty()) return 0;
  const auto holding = holdings_.find(tenant);
  const auto chain =
      holding == holdings_.end() ? std::vector<const Turn*>() : use_chain(holding->second, id, now);
  if (chain.empty()) {
    throw Error(
        Remedy::fix_request,
        fmt::format("Previous response with id {} not found: it was not stored, has expired, or is another "
                    "gateway's. Send the whole conversation instead",
                    in_quotes(id)),
        "previous_response_not_found", field);
  }

  std::vector<ChatMessage> past;
  size_t bytes = 0;
  for (const Turn* turn : chain | std::views::reverse) {
    past.insert(past.end(), turn->messages.begin(), turn->messages.end());
    bytes += memory_bytes_of(*turn);
  }
  const ptrdiff_t start = request.responses.has_instructions ? 1 : 0;
  request.places.insert(request.places.begin() + start, past.size(), field);
  std::vector<ChatMessage>& messages = std::get<Chat>(request.calls.front().prompt).messages;
  messages.insert(messages.begin() + start, std::move_iterator(past.begin()), std::move_iterator(past.end()));
  return bytes;
}

const ChatMessage* ResponseStore::reply_of(uint64_t tenant, const std::string& id) const {
  const auto holding = holdings_.find(tenant);
  if (holding == holdings_.end()) return nullptr;
  const auto found = holding->second.by_id.find(id);
  return found == holding->second.by_id.end() ? nullptr : &found->second->turn.messages.back();
}

void ResponseStore::keep(uint64_t tenant, const std::string& id, Turn turn, Time now) {
  Holding& holding = holdings_[tenant];
  const size_t bytes = memory_bytes_of(turn);
  holding.by_id[id] = holding.order.insert(holding.order.end(), {id, std::move(turn), bytes, now});
  holding.bytes += bytes;
  bytes_ += bytes;
  use_chain(holding, id, now);
  while (bytes_ > limits::stored_response_bytes)
    drop_oldest(std::ranges::max_element(holdings_, {}, [](const auto& entry) {
                  return entry.second.bytes;
                })->second);
}

void ResponseStore::drop_expired(Time now) {
  for (Holding& holding : holdings_ | std::views::values) {
    while (!holding.order.empty() && now - holding.order.front().used >= limits::session_idle)
      drop_oldest(holding);
  }
  std::erase_if(holdings_, [](const auto& entry) { return entry.second.order.empty(); });
}

std::vector<const ResponseStore::Turn*> ResponseStore::use_chain(Holding& holding, const std::string& id,
                                                                 Time now) {
  std::vector<const Turn*> chain;
  for (const std::string* next = &id; !next->empty(); next = &chain.back()->previous_id) {
    const auto found = holding.by_id.find(*next);
    if (found == holding.by_id.end()) return {};
    found->second->used = now;
    holding.order.splice(holding.order.end(), holding.order, found->second);
    chain.push_back(&found->second->turn);
  }
  return chain;
}

void ResponseStore::drop_oldest(Holding& holding) {
  const Stored& oldest = holding.order.front();
  holding.bytes -= oldest.bytes;
  bytes_ -= oldest.bytes;
  holding.by_id.erase(oldest.id);
  holding.order.pop_front();
}

}  // namespace reprise
