#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "actors/upstream/tuning.hpp"
#include "apps/net/origin.hpp"

namespace reprise {

/// The configured settings of one upstream. One that is empty or 0 is detected, or unused.
struct UpstreamSettings {
  /// Sets one from its text. Throws an `Error` that says what is wrong with the key or the value.
  void set(std::string_view key, std::string_view value);
  /// Returns a copy with a line's URL and `key=value` words applied. Throws an `Error` if one is wrong.
  UpstreamSettings with_line(std::string_view line) const;
  /// Whether `url` stands for every address of its host.
  bool is_dns_service() const;
  /// Throws an `Error` if `url` is wrong.
  Origin origin() const;
  /// All settings as one string, for comparison.
  std::string text() const;

  static const std::vector<std::string>& keys();

  /// `dns+` before its scheme stands for every address that its host has.
  std::string url;
  /// A port on the upstream's host, or a ZeroMQ endpoint. With `@` before that, we bind it.
  std::string kv_events;
  std::string kv_replay;
  std::string model;
  std::string tokenizer;
  std::filesystem::path api_key_file;
  std::filesystem::path ca_file;
  uint32_t ranks = 1;
  uint32_t context_tokens = 0;
  uint32_t depth = 0;
  uint32_t stall_s = tuning::upstream_stall_timeout.count();
};

/// A set of upstreams, as a cluster file or the command line lists them.
struct UpstreamSpec {
  bool empty() const { return lines.empty() && file.empty(); }

  /// Each is a URL and, after it, the settings in which it differs from `defaults`.
  std::vector<std::string> lines;
  /// A watched file with more such lines.
  std::filesystem::path file;
  UpstreamSettings defaults;
};

}  // namespace reprise
