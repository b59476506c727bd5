#include "schema/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace reprise {
namespace {

struct KindInfo {
  ErrorKind kind;
  Remedy remedy;
  std::string_view code;
};

/// In the order of `ErrorKind`.
constexpr auto error_kinds = std::to_array<KindInfo>({
    {ErrorKind::other, Remedy::report_bug, ""},
    {ErrorKind::context_overflow, Remedy::fix_request, "context_length_exceeded"},
    {ErrorKind::not_found, Remedy::fix_request, "not_found"},
    {ErrorKind::overloaded, Remedy::back_off, "overloaded"},
    {ErrorKind::timeout, Remedy::back_off, "timeout"},
    {ErrorKind::unavailable, Remedy::retry_elsewhere, "unavailable"},
    {ErrorKind::no_router, Remedy::retry_elsewhere, "no_router"},
    {ErrorKind::no_worker, Remedy::retry_elsewhere, "no_worker"},
    {ErrorKind::model_changed, Remedy::retry_elsewhere, "model_changed"},
    {ErrorKind::upstream_error, Remedy::retry_elsewhere, "upstream_error"},
    {ErrorKind::schema_violation, Remedy::retry_elsewhere, "schema_violation"},
});
static_assert(std::ranges::is_sorted(error_kinds, {}, &KindInfo::kind));

}  // namespace

Error::Error(Remedy remedy, const std::string& message, std::string code, std::string param)
    : std::runtime_error(message), remedy_(remedy), code_(std::move(code)), param_(std::move(param)) {}

Error::Error(ErrorKind kind, const std::string& message)
    : Error(error_kinds.at(std::to_underlying(kind)).remedy, message,
            std::string(error_kinds.at(std::to_underlying(kind)).code)) {}

ErrorKind Error::kind() const {
  const auto* const found = std::ranges::find(error_kinds, code_, &KindInfo::code);
  return found == error_kinds.end() ? ErrorKind::other : found->kind;
}

Error Error::invalid(const std::string& message, std::string param) {
  return {Remedy::fix_request, message, {}, std::move(param)};
}

Error Error::overloaded(const std::string& message) {
  return {ErrorKind::overloaded, message};
}

Error Error::rate_limited(const std::string& message) {
  return {Remedy::back_off, message, "rate_limit_exceeded"};
}

Error Error::unavailable(const std::string& message) {
  return {ErrorKind::unavailable, message};
}

Error Error::context_overflow(size_t prompt_tokens, size_t context_tokens) {
  return {ErrorKind::context_overflow,
          fmt::format("prompt is too long: {} tokens > {} maximum. This model's maximum context length is {} "
                      "tokens, the reply included",
                      prompt_tokens, context_tokens - 1, context_tokens)};
}

Error Error::with_retry_after(std::chrono::milliseconds delay) const {
  Error error = *this;
  error.retry_after_ = delay;
  return error;
}

Error Error::within(std::string_view context) const {
  return Error(remedy_, fmt::format("{}: {}", context, what()), code_, param_).with_retry_after(retry_after_);
}

void broken_invariant(std::string_view invariant, std::source_location where) {
  fmt::print(stderr, "{}:{}: broken invariant: {}\n", where.file_name(), where.line(), invariant);
  std::abort();
}

std::string in_quotes(std::string_view text) {
  constexpr size_t shown_bytes = 200;
  return fmt::format("{:?}{}", text.substr(0, shown_bytes), text.size() > shown_bytes ? "..." : "");
}

std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& failure) {
    return in_quotes(failure.what());
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

std::string describe_errno(int number) {
  return std::generic_category().message(number);
}

}  // namespace reprise
