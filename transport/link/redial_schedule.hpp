#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "schema/ids.hpp"

namespace reprise::link {

/// Schedules the connection attempts to each dialed address, with exponential backoff.
class RedialSchedule {
 public:
  void set_addresses(const std::set<std::string>& addresses);
  void tick() { ++now_; }

  /// The addresses to try now. An address is skipped while `is_reached` is true of the node last found there.
  std::vector<std::string> start_attempts(const std::function<bool(NodeId)>& is_reached);

  void on_found(const std::string& address, NodeId node);
  /// Returns whether the cause differs from that of the address's last refusal.
  bool on_refused(const std::string& address, const std::string& cause);
  /// Call it after every attempt, whatever the outcome. Returns true, once, when so many in a row have found
  /// no node that a warning is due.
  bool on_attempt_ended(const std::string& address);

 private:
  struct Target {
    bool is_connecting = false;
    uint32_t backoff_ticks = 1;
    uint64_t next_attempt = 0;
    uint64_t failed_attempts = 0;
    NodeId found{};
    std::string refusal;
  };

  std::map<std::string, Target> targets_;
  uint64_t now_ = 0;
};

}  // namespace reprise::link
