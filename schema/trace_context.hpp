#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "schema/limits.hpp"

namespace reprise {

/// A request's W3C trace context: its `traceparent` and `tracestate` headers. Reprise adds no span, and
/// passes them on unchanged. Only valid values are kept, so they are safe to put in a header or a log.
class TraceContext {
 public:
  TraceContext() = default;
  /// An invalid `parent` leaves it empty, and an invalid `state` is dropped.
  TraceContext(std::string_view parent, std::string_view state) {
    if (!is_parent(parent)) return;
    parent_ = parent;
    if (is_plain(state)) state_ = state;
  }

  const std::string& parent() const { return parent_; }
  const std::string& state() const { return state_; }
  std::string trace_id() const { return parent_.empty() ? "" : parent_.substr(3, 32); }

  /// Whole lines, each with its CRLF.
  std::string headers() const {
    if (parent_.empty()) return {};
    return "traceparent: " + parent_ + "\r\n" + (state_.empty() ? "" : "tracestate: " + state_ + "\r\n");
  }

 private:
  static bool is_plain(std::string_view text) {
    return text.size() <= limits::tracestate_bytes &&
           std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
  }

  static bool is_parent(std::string_view text) {
    constexpr std::string_view form = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
    const auto fits = [](char letter, char place) {
      return place == '-' ? letter == '-' : std::string_view("0123456789abcdef").contains(letter);
    };
    if (!std::ranges::equal(text.substr(0, form.size()), form, fits) || text.starts_with("ff")) return false;
    const auto is_zero = [](std::string_view id) { return id.find_first_not_of('0') == id.npos; };
    if (is_zero(text.substr(3, 32)) || is_zero(text.substr(36, 16))) return false;
    // A later version may have more fields.
    return text.size() == form.size() ||
           (!text.starts_with("00") && text[form.size()] == '-' && is_plain(text));
  }

  std::string parent_;
  std::string state_;
};

}  // namespace reprise
