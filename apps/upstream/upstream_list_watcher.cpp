#include "apps/upstream/upstream_list_watcher.hpp"

#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <set>

#include "actors/cluster/config/plain_text.hpp"
#include "apps/net/environment.hpp"
#include "apps/upstream/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/util/file.hpp"

namespace reprise {
namespace {

std::string read_api_key(const std::filesystem::path& file) {
  std::vector<TextLine> lines = significant_lines(read_file(file), file);
  if (lines.size() == 1) return std::move(lines.front().text);
  throw Error::invalid(fmt::format("{} has {}; write the upstream's API key on one line", file.string(),
                                   lines.empty() ? "no key" : "several lines"));
}

/// Gives a host's numeric addresses, or throws an `Error`.
std::vector<std::string> addresses_of(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), nullptr, &hints, &first); failure != 0)
    throw Error::unavailable(fmt::format("cannot look up {}: {}", in_quotes(host), gai_strerror(failure)));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::map<int, std::vector<std::string>> by_family;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      by_family[entry->ai_family].emplace_back(text.data());
  }
  // Use one family, so that a server with an IPv4 and an IPv6 address is not listed twice.
  return by_family[by_family.contains(AF_INET) ? AF_INET : AF_INET6];
}

/// Rank N publishes on the configured port plus N.
std::string endpoint_of(const std::string& setting, const Origin& origin, uint32_t rank) {
  if (setting.empty() || setting.contains("ipc://")) return setting;
  const size_t port_start = setting.rfind(':') + 1;
  const auto port = static_cast<uint16_t>(std::stoul(setting.substr(port_start)) + rank);
  if (port_start > 0) return setting.substr(0, port_start) + std::to_string(port);
  return "tcp://" + HostPort{origin.address.empty() ? origin.server.host : origin.address, port}.text();
}

}  // namespace

std::vector<UpstreamSettings> list_upstreams(const UpstreamSpec& spec, std::string_view file_text) {
  std::vector<UpstreamSettings> listed;
  listed.reserve(spec.lines.size());
  for (const std::string& line : spec.lines) listed.push_back(spec.defaults.with_line(line));
  for (const auto& [number, line] : significant_lines(file_text, spec.file)) {
    try {
      listed.push_back(spec.defaults.with_line(line));
      if (listed.size() > limits::listed_upstreams)
        throw Error::invalid(fmt::format("there are over {} upstreams", limits::listed_upstreams));
    } catch (const Error& error) {
      throw error.within(fmt::format("{}:{}", spec.file.string(), number));
    }
  }
  return listed;
}

UpstreamListWatcher::UpstreamListWatcher(UpstreamSpec spec, HttpClients& clients, EventSockets& sockets)
    : spec_(std::move(spec)), clients_(clients), sockets_(sockets) {
  if (!spec_.file.empty()) seen_text_ = used_text_ = read_file(spec_.file);
  listed_ = list_upstreams(spec_, used_text_);
  for (const UpstreamSettings& settings : listed_)
    options_for(settings, settings.origin());  // Throws if the settings are unusable.
  reread_keys();
  warn_if_empty();
  look_up_names(false);
  upstreams_ = make_upstreams();
  if (!spec_.file.empty() || !addresses_.empty() || !keys_.empty())
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void UpstreamListWatcher::listen(std::function<void(UpstreamList)> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
  listener_(upstreams_);
}

void UpstreamListWatcher::watch(const std::stop_token& stop) {
  constexpr auto polls_between_lookups = tuning::upstream_dns_poll / tuning::upstream_file_poll;
  std::mutex idle;
  std::unique_lock idling(idle);
  std::condition_variable_any sleeper;
  for (int64_t poll = 1;
       !sleeper.wait_for(idling, stop, tuning::upstream_file_poll, [&] { return stop.stop_requested(); });
       ++poll) {
    const std::string text_before = used_text_;
    const auto addresses_before = addresses_;
    const auto keys_before = keys_;
    if (!spec_.file.empty()) reread_file();
    reread_keys();
    look_up_names(poll % polls_between_lookups != 0);
    if (used_text_ == text_before && addresses_ == addresses_before && keys_ == keys_before) continue;
    UpstreamList upstreams = make_upstreams();
    const std::scoped_lock lock(mutex_);
    upstreams_ = std::move(upstreams);
    if (listener_) listener_(upstreams_);
  }
}

void UpstreamListWatcher::reread_file() try {
  const std::string text = read_file(spec_.file);
  // It may be half written, so an edit counts once two reads in a row agree.
  if (std::exchange(seen_text_, text) != text || text == used_text_) return;
  listed_ = list_upstreams(spec_, text);
  used_text_ = text;
  last_warnings_.erase("");
  warn_if_empty();
} catch (const Error& error) {
  warn_once("", fmt::format("keeping the previous list of upstreams: {}", error.what()));
}

void UpstreamListWatcher::warn_if_empty() const {
  if (listed_.empty())
    log::warn("{} lists no upstream; write a URL such as http://127.0.0.1:8000 on a line",
              spec_.file.string());
}

void UpstreamListWatcher::reread_keys() {
  std::map<std::filesystem::path, std::string> keys;
  for (const UpstreamSettings& settings : listed_) {
    const std::filesystem::path& file = settings.api_key_file;
    if (file.empty() || keys.contains(file)) continue;
    try {
      keys[file] = read_api_key(file);
      last_key_warnings_.erase(file);
    } catch (const Error& error) {
      if (const auto last = keys_.find(file); last != keys_.end()) keys.insert(*last);
      if (std::exchange(last_key_warnings_[file], error.what()) != error.what())
        log::warn("keeping an upstream's previous API key: {}", error.what());
    }
  }
  keys_ = std::move(keys);
}

std::string UpstreamListWatcher::api_key_of(const UpstreamSettings& settings) const {
  if (settings.api_key_file.empty()) return environment_variable("REPRISE_UPSTREAM_KEY");
  const auto known = keys_.find(settings.api_key_file);
  return known == keys_.end() ? read_api_key(settings.api_key_file) : known->second;
}

void UpstreamListWatcher::look_up_names(bool only_new) {
  std::map<std::string, std::vector<std::string>> found;
  for (const UpstreamSettings& settings : listed_) {
    if (!settings.is_dns_service()) continue;
    const std::string host = settings.origin().server.host;
    const auto known = addresses_.find(host);
    const auto [entry, is_first] = found.try_emplace(host);
    if (is_first && known != addresses_.end()) entry->second = known->second;
    if (!is_first || (only_new && known != addresses_.end())) continue;
    try {
      entry->second = addresses_of(host);
      std::ranges::sort(entry->second);
      last_warnings_.erase(host);
    } catch (const Error& error) {
      warn_once(host, error.what());
    }
  }
  addresses_ = std::move(found);
  std::erase_if(last_warnings_,
                [&](const auto& entry) { return !entry.first.empty() && !addresses_.contains(entry.first); });
}

UpstreamList UpstreamListWatcher::make_upstreams() {
  UpstreamList upstreams;
  std::set<std::string> servers;
  for (const UpstreamSettings& settings : listed_) {
    Origin origin = settings.origin();
    for (const std::string& address :
         settings.is_dns_service() ? addresses_.at(origin.server.host) : std::vector<std::string>(1)) {
      origin.address = address;
      if (!servers.insert(origin.text() + " " + settings.model).second) continue;
      try {
        // A new API key makes a new entry, so that calls in flight finish with the old key.
        const std::string key =
            fmt::format("{} {} {}", address, settings.text(), stable_hash(api_key_of(settings)));
        upstreams[key] = upstreams_.contains(key) ? upstreams_.at(key) : options_for(settings, origin);
      } catch (const Error& error) {
        log::warn("skipping the upstream {}: {}", origin.text(), error.what());
      }
    }
  }
  return upstreams;
}

UpstreamOptions UpstreamListWatcher::options_for(const UpstreamSettings& settings, const Origin& origin) {
  const std::string url = origin.text();
  UpstreamOptions options{.name = url.substr(url.find("//") + 2),
                          .url = url,
                          .client = clients_.client_for(origin, api_key_of(settings), settings.ca_file),
                          .ranks = settings.ranks,
                          .model = settings.model,
                          .tokenizer = settings.tokenizer,
                          .context_tokens = settings.context_tokens,
                          .max_concurrency = settings.depth,
                          .stall_timeout = std::chrono::seconds(settings.stall_s),
                          .listed_as = settings.url};
  if (settings.kv_events.empty()) return options;
  options.open_events = [&sockets = sockets_, settings, origin](uint32_t rank,
                                                                EventSocket::Listener listener) {
    return sockets.open(endpoint_of(settings.kv_events, origin, rank),
                        endpoint_of(settings.kv_replay, origin, rank), std::move(listener));
  };
  return options;
}

void UpstreamListWatcher::warn_once(const std::string& subject, const std::string& warning) {
  if (std::exchange(last_warnings_[subject], warning) != warning) log::warn("{}", warning);
}

}  // namespace reprise
