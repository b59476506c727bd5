#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/gateway/tuning.hpp"
#include "schema/call.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The hashes by which a call is matched to a session.
struct SessionFingerprint {
  /// With a `name`, the only hash is the name's. Without, there is a prefix hash for each message, or each
  /// chunk of a raw prompt. Calls of different `scope` never share a session.
  SessionFingerprint(uint64_t tenant, const Prompt& prompt, std::string_view name, uint64_t scope);

  /// Up to `bytes` of a raw prompt, from the end of the chunk at `index`.
  std::string_view tail_after(size_t index, size_t bytes) const;

  uint64_t tenant;
  std::vector<uint64_t> prefix_hashes;
  std::string raw_prompt;
  /// About what a session needs to remember this prompt.
  size_t memory_bytes = 0;
};

/// An index of a gateway's sessions. A call belongs to the session whose last prompt is a prefix of its own.
///
/// A wrong match or a hash collision costs only time, since a session compares every prompt with its last.
/// The hashes are not cryptographic, so each tenant has its own index.
class SessionDirectory {
 public:
  explicit SessionDirectory(size_t budget_bytes = tuning::session_bytes) : budget_bytes_(budget_bytes) {}

  std::optional<Address> find(const SessionFingerprint& fingerprint) const;

  void begin_call(const Address& session, const SessionFingerprint& fingerprint);
  /// A session whose calls were all refused is not kept, or an overload would fill the directory.
  void end_call(const Address& session, Time now, bool was_refused = false);
  /// No later call will find this session, so it is closed once it is idle.
  void retire(const Address& session) { unindex(session, sessions_.at(session)); }
  void forget(const Address& session);

  /// Forgets and returns the idle sessions to close: those that timed out, those that no call could find,
  /// and, over the limits, those of the tenant that has the most.
  std::vector<Address> take_expired(Time now);

  size_t size() const { return sessions_.size(); }

 private:
  /// The end of a session's last prompt: its last prefix hash, and the tail of a raw prompt after that.
  struct End {
    uint64_t prefix_hash = 0;
    size_t tail_bytes = 0;
    uint64_t tail_hash = 0;

    auto operator<=>(const End&) const = default;
  };

  struct Entry {
    uint64_t tenant = 0;
    std::optional<End> prompt_end;
    size_t memory_bytes = 0;
    size_t open_calls = 0;
    bool has_been_served = false;
    Time idle_since;
    /// Valid while it has no open calls.
    std::list<Address>::iterator idle_position;
  };

  /// One tenant's sessions. It is removed with the last of them.
  struct TenantState {
    /// Ordered, since a tenant could choose hashes that collide in a hash table.
    std::map<End, Address> by_prompt_end;
    /// The next to be closed first.
    std::list<Address> idle;
    size_t sessions = 0;
    size_t memory_bytes = 0;
  };

  void unindex(const Address& session, Entry& entry);
  std::optional<Address> next_to_evict(size_t TenantState::* measure, size_t total, size_t limit) const;

  size_t budget_bytes_;
  std::map<Address, Entry> sessions_;
  std::map<uint64_t, TenantState> tenants_;
  size_t memory_bytes_ = 0;
};

}  // namespace reprise
