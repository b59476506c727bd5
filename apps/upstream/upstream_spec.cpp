#include "apps/upstream/upstream_spec.hpp"

#include <fmt/format.h>

#include <charconv>
#include <sstream>

#include "actors/cluster/config/settings.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

constexpr std::string_view dns_prefix = "dns+";

uint32_t parse_count(std::string_view key, std::string_view digits, uint32_t max) {
  uint32_t count = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), count);
  if (failure == std::errc() && end == digits.end() && count >= 1 && count <= max) return count;
  throw Error::invalid(
      fmt::format("{} must be a whole number from 1 to {}, not {}", key, max, in_quotes(digits)));
}

std::string parse_endpoint(std::string_view key, std::string_view value) {
  const std::string_view address = value.substr(value.starts_with('@') ? 1 : 0);
  if (address.starts_with("tcp://")) {
    HostPort::parse(address.substr(std::string_view("tcp://").size()));
  } else if (!address.starts_with("ipc://")) {
    if (value.find_first_not_of("0123456789") != value.npos) {
      throw Error::invalid(
          fmt::format("{} must be a port, tcp://HOST:PORT or ipc://PATH, not {}", key, in_quotes(value)));
    }
    parse_count(key, value, UINT16_MAX);
  }
  return std::string(value);
}

}  // namespace

const std::vector<std::string>& UpstreamSettings::keys() {
  static const std::vector<std::string> all{"kv_events",    "kv_replay",      "ranks", "tokenizer",
                                            "model",        "context_tokens", "depth", "stall_s",
                                            "api_key_file", "ca_file"};
  return all;
}

void UpstreamSettings::set(std::string_view key, std::string_view value) {
  constexpr uint32_t day_s = 86'400;
  if (key == "kv_events" || key == "kv_replay") {
    (key == "kv_events" ? kv_events : kv_replay) = parse_endpoint(key, value);
  } else if (key == "model" || key == "tokenizer") {
    (key == "model" ? model : tokenizer) = value;
  } else if (key == "api_key_file" || key == "ca_file") {
    (key == "ca_file" ? ca_file : api_key_file) = value;
  } else if (key == "ranks") {
    ranks = parse_count(key, value, limits::upstream_ranks);
  } else if (key == "context_tokens") {
    context_tokens = parse_count(key, value, limits::model_context_tokens);
  } else if (key == "depth") {
    depth = parse_count(key, value, limits::most_depth);
  } else if (key == "stall_s") {
    stall_s = parse_count(key, value, day_s);
  } else {
    throw Error::invalid(
        fmt::format("{} is not an upstream's setting; {}", in_quotes(key), suggest(key, keys())));
  }
}

UpstreamSettings UpstreamSettings::with_line(std::string_view line) const {
  UpstreamSettings settings = *this;
  std::istringstream words{std::string(line)};
  words >> settings.url;
  settings.origin();  // Throws if the URL is wrong.
  for (std::string word; words >> word && !word.starts_with('#');) {
    const size_t equals = word.find('=');
    if (equals == word.npos)
      throw Error::invalid(
          fmt::format("{} follows the URL, where a setting such as kv_events=5557 belongs", in_quotes(word)));
    settings.set(word.substr(0, equals), word.substr(equals + 1));
  }
  if (!settings.kv_replay.empty() && settings.kv_events.empty())
    throw Error::invalid("kv_replay needs kv_events");
  if (settings.ranks > 1 && (settings.kv_events + settings.kv_replay).contains("ipc://"))
    throw Error::invalid("ranks publish on consecutive ports, so their events cannot use ipc://");
  return settings;
}

bool UpstreamSettings::is_dns_service() const {
  return url.starts_with(dns_prefix);
}

Origin UpstreamSettings::origin() const {
  return Origin::parse(std::string_view(url).substr(is_dns_service() ? dns_prefix.size() : 0));
}

std::string UpstreamSettings::text() const {
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {}", url, kv_events, kv_replay, model, tokenizer,
                     api_key_file.string(), ca_file.string(), ranks, context_tokens, depth, stall_s);
}

}  // namespace reprise
