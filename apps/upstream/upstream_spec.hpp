#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "actors/upstream/tuning.hpp"
#include "apps/net/origin.hpp"

namespace reprise {

/// What an operator says of an upstream. Whatever is empty or 0 is found out, or not used.
struct UpstreamSettings {
  /// Sets one from its text. Throws an `Error` that says what is wrong with the key or the value.
  void set(std::string_view key, std::string_view value);
  /// With the `key=value` words that follow a URL in a line. Throws an `Error` if the URL or a word is wrong.
  UpstreamSettings with_line(std::string_view line) const;
  /// Whether `url` stands for every address of its host.
  bool is_a_service() const;
  /// Throws an `Error` if `url` is wrong.
  Origin origin() const;
  /// Says all of them.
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
  uint32_t stall_s = tuning::upstream_patience.count();
};

/// Some upstreams, as a cluster file or the command line lists them.
struct UpstreamSpec {
  bool empty() const { return lines.empty() && file.empty(); }

  /// Each is a URL and, after it, the settings in which it differs from `defaults`.
  std::vector<std::string> lines;
  /// It has more such lines, and is watched.
  std::filesystem::path file;
  UpstreamSettings defaults;
};

}  // namespace reprise
