#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "actors/upstream/discovery.hpp"
#include "apps/net/http_clients.hpp"
#include "apps/upstream/event_sockets.hpp"
#include "apps/upstream/upstream_spec.hpp"

namespace reprise {

/// Keeps a roster in step with a file of upstreams, their keys and DNS, on a thread of its own. What cannot
/// be read or looked up stays as it was.
class UpstreamListWatcher {
 public:
  /// Gives a host's numeric addresses, or throws an `Error`.
  using Resolver = std::function<std::vector<std::string>(const std::string& host)>;

  /// Throws an `Error` if a line, the file or a key cannot be used. The clients and sockets must outlive all
  /// that is given a roster.
  UpstreamListWatcher(UpstreamSpec spec, HttpClients& clients, EventSockets& sockets,
                      Resolver resolve = look_up);

  /// As a `RosterSource`. It replaces the last listener.
  void listen(std::function<void(Roster)> listener);

  static std::vector<std::string> look_up(const std::string& host);

 private:
  void watch(const std::stop_token& stop);
  void reread_file();
  void warn_if_empty() const;
  void reread_keys();
  std::string api_key_of(const UpstreamSettings& settings) const;
  void look_up_names(bool only_new);
  Roster make_roster();
  UpstreamOptions options_for(const UpstreamSettings& settings, const Origin& origin);
  void warn_once(const std::string& subject, const std::string& complaint);

  UpstreamSpec spec_;
  HttpClients& clients_;
  EventSockets& sockets_;
  Resolver resolve_;
  std::vector<UpstreamSettings> listed_;
  /// What the file said at the last reading, and when it was last taken up.
  std::string seen_text_;
  std::string used_text_;
  std::map<std::string, std::vector<std::string>> addresses_;
  /// Both by file.
  std::map<std::filesystem::path, std::string> keys_;
  std::map<std::filesystem::path, std::string> key_complaints_;
  /// The last warning about each host, and under the empty name about the file.
  std::map<std::string, std::string> complaints_;

  std::mutex mutex_;
  Roster roster_;
  std::function<void(Roster)> listener_;
  std::jthread thread_;
};

/// The upstreams of a spec, as they are now. Throws an `Error` that names the line at fault.
std::vector<UpstreamSettings> list_upstreams(const UpstreamSpec& spec, std::string_view file_text);

}  // namespace reprise
