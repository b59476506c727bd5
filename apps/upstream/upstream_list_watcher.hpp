#pragma once

#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "actors/upstream/discovery.hpp"
#include "apps/net/http_clients.hpp"
#include "apps/upstream/event_sockets.hpp"
#include "apps/upstream/upstream_spec.hpp"

namespace reprise {

/// Watches the file of upstreams, their API key files and DNS on its own thread, and publishes the resulting
/// list. If a read or a lookup fails, it keeps the last good value.
class UpstreamListWatcher {
 public:
  /// Throws an `Error` if a line, the file or a key cannot be used. The clients and sockets must outlive
  /// every user of the list.
  UpstreamListWatcher(UpstreamSpec spec, HttpClients& clients, EventSockets& sockets);

  /// Calls `listener` with the list now and after each change. Replaces the previous listener.
  void listen(std::function<void(UpstreamList)> listener);

 private:
  void watch(const std::stop_token& stop);
  void reread_file();
  void warn_if_empty() const;
  void reread_keys();
  std::string api_key_of(const UpstreamSettings& settings) const;
  void look_up_names(bool only_new);
  UpstreamList make_upstreams();
  UpstreamOptions options_for(const UpstreamSettings& settings, const Origin& origin);
  void warn_once(const std::string& subject, const std::string& warning);

  UpstreamSpec spec_;
  HttpClients& clients_;
  EventSockets& sockets_;
  std::vector<UpstreamSettings> listed_;
  /// The file's text at the last read, and the text that is in use.
  std::string seen_text_;
  std::string used_text_;
  std::map<std::string, std::vector<std::string>> addresses_;
  /// Both are keyed by file.
  std::map<std::filesystem::path, std::string> keys_;
  std::map<std::filesystem::path, std::string> last_key_warnings_;
  /// The last warning about each host. The empty key is for the file.
  std::map<std::string, std::string> last_warnings_;

  std::mutex mutex_;
  UpstreamList upstreams_;
  std::function<void(UpstreamList)> listener_;
  std::jthread thread_;
};

/// Parses the upstreams of a spec and of its file's text. Throws an `Error` that names the line at fault.
std::vector<UpstreamSettings> list_upstreams(const UpstreamSpec& spec, std::string_view file_text);

}  // namespace reprise
