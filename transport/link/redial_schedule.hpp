#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "schema/ids.hpp"

namespace reprise::link {

/// Decides when to try each address that a link is wanted to.
class RedialSchedule {
 public:
  void set_addresses(const std::set<std::string>& addresses);
  void tick() { ++now_; }

  /// The addresses to try now. One is passed over while `is_reached` holds of the node last found there.
  std::vector<std::string> start_tries(const std::function<bool(NodeId)>& is_reached);

  void on_found(const std::string& address, NodeId node);
  /// Whether this is news.
  bool on_refused(const std::string& address, const std::string& cause);
  /// Every try ends with this, whatever came of it. True once in each long run of tries that found nobody.
  bool on_try_ended(const std::string& address);

 private:
  struct Target {
    bool is_trying = false;
    uint32_t pause_ticks = 1;
    uint64_t next_try = 0;
    uint64_t fruitless_tries = 0;
    NodeId found{};
    std::string refusal;
  };

  std::map<std::string, Target> targets_;
  uint64_t now_ = 0;
};

}  // namespace reprise::link
