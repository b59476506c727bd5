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

/// An LRU store of the conversations that `previous_response_id` can name. A response holds only what it
/// added to the one before, so a chain's text is stored once. Each tenant sees only its own.
class ResponseStore {
 public:
  /// What one response adds to a conversation: its input without its instructions, and then its reply.
  struct Turn {
    std::string previous_id;
    std::vector<ChatMessage> messages;
  };

  /// The request's turn, without a reply. Call it before `prepend_history`.
  static Turn turn_of(const ApiRequest& request);

  /// Inserts the stored conversation that the request continues into its chat, and returns its bytes. Throws
  /// an `Error` if that is gone.
  size_t prepend_history(uint64_t tenant, ApiRequest& request, Time now);
  /// A response's assistant message, or null. It is valid until the store changes.
  const ChatMessage* reply_of(uint64_t tenant, const std::string& id) const;
  /// Over the budget, the tenant with the most bytes loses its least recently used turn.
  void save(uint64_t tenant, const std::string& id, Turn turn, Time now);
  void drop_expired(Time now);

  size_t bytes() const { return bytes_; }

 private:
  struct Stored {
    std::string id;
    Turn turn;
    size_t bytes = 0;
    Time used;
  };

  struct TenantState {
    /// Least recently used first. A turn is touched after its successors, so chains are evicted from the
    /// tail.
    std::list<Stored> order;
    std::map<std::string, std::list<Stored>::iterator> by_id;
    size_t bytes = 0;
  };

  /// Touches and returns the chain that ends at `id`, last turn first. Empty if any turn is gone.
  static std::vector<const Turn*> touch_chain(TenantState& state, const std::string& id, Time now);
  void drop_oldest(TenantState& state);

  std::map<uint64_t, TenantState> tenants_;
  size_t bytes_ = 0;
};

}  // namespace reprise
