#pragma once

#include <map>
#include <string>
#include <string_view>

#include "apps/workload/workload.hpp"

namespace reprise::workload {

/// Reads coding agents' conversations, as kv-cache-tester publishes them.
class AgentTrace {
 public:
  bool empty() const { return scripts_.empty(); }
  void add_file(const std::string& name, std::string_view text);
  Workload finish() &&;

 private:
  Workload workload_;
  /// By their files' names, so that a folder and its archive give the same run.
  std::multimap<std::string, Script> scripts_;
  /// The segments of the tools and the system prompt. Every conversation starts with a prefix of them.
  std::vector<Segment> system_prompt_;
};

}  // namespace reprise::workload
