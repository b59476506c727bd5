#pragma once

#include <string>
#include <string_view>

#include "apps/workload/hash_id_resolver.hpp"

namespace reprise::workload {

/// Reads chat traffic, as Mooncake publishes it. It names no conversations, so they are found by their
/// prefixes, as a gateway finds them.
class ChatTrace {
 public:
  bool empty() const { return calls_.empty(); }
  void add_file(const std::string& name, std::string_view text);
  Workload finish() &&;

 private:
  struct Line {
    Seconds at{};
    Turn turn;
  };

  Line read_line(const Json& line);

  Workload workload_{.call_class = CallClass::interactive, .segment_tokens = 512, .has_arrival_times = true};
  HashIdResolver resolver_;
  std::vector<Line> calls_;
};

}  // namespace reprise::workload
