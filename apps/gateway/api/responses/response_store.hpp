#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "apps/gateway/api/api_request.hpp"
#include "schema/time.hpp"

namespace reprise {

size_t memory_bytes_of(const ChatMessage& message);

/// The conversations that `previous_response_id` can name. A response holds only what it added to the one
/// before, so a chain takes the memory of its text once. Each tenant finds only its own.
class ResponseStore {
 public:
  /// What one response adds to a conversation: its input without its instructions, and then its reply.
  struct Turn {
    std::string previous_id;
    std::vector<ChatMessage> messages;
  };

  /// The turn of a request that is not yet joined to its past, and has no reply.
  static Turn turn_of(const ApiRequest& request);

  /// Puts the conversation that the request continues into its chat, and gives its bytes. Throws an `Error`
  /// if that is lost.
  size_t join_past(uint64_t tenant, ApiRequest& request, Time now);
  /// What the model said in a response, or null. It is valid until the store changes.
  const ChatMessage* reply_of(uint64_t tenant, const std::string& id) const;
  /// Past the budget, the tenant that holds the most loses what it has used least recently.
  void keep(uint64_t tenant, const std::string& id, Turn turn, Time now);
  void drop_expired(Time now);

  size_t bytes() const { return bytes_; }

 private:
  struct Stored {
    std::string id;
    Turn turn;
    size_t bytes = 0;
    Time used;
  };

  struct Holding {
    /// The least recently used first. A turn is used after its successors, so chains are lost from the tail.
    std::list<Stored> order;
    std::map<std::string, std::list<Stored>::iterator> by_id;
    size_t bytes = 0;
  };

  /// The turns that end with `id`, the last first, which now count as used. Empty if any is lost.
  static std::vector<const Turn*> use_chain(Holding& holding, const std::string& id, Time now);
  void drop_oldest(Holding& holding);

  std::map<uint64_t, Holding> holdings_;
  size_t bytes_ = 0;
};

}  // namespace reprise
