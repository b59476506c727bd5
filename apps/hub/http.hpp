#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "apps/hub/hub.hpp"

namespace reprise::hub {

/// Takes the bytes of a file that begin at `offset`.
using BodySink = std::function<void(uint64_t offset, std::string_view bytes)>;

/// One request at a time, through libcurl, which keeps connections open between them. Redirects are left to
/// the caller. Any status is an answer; the lack of one is an `Error`.
class Http {
 public:
  Http(const HubSettings& settings, std::stop_token stop);

  void head(const std::string& url, std::chrono::seconds timeout);
  /// Asks for the bytes from `offset` on. `sink` gets only a successful answer's, which may begin at 0
  /// instead.
  void get(const std::string& url, uint64_t offset, const BodySink& sink);

  /// Of the last answer.
  long status() const;
  std::optional<std::string> header(const char* name) const;
  std::optional<std::string> redirect() const;

 private:
  struct Transfer;

  void prepare(const std::string& url);
  void perform(const std::string& url, Transfer& transfer);

  const HubSettings& settings_;
  std::stop_token stop_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace reprise::hub
