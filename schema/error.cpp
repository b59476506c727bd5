#include "schema/error.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <system_error>
#include <utility>

namespace reprise {

Error::Error(Remedy remedy, const std::string& message, std::string code, std::string param)
    : std::runtime_error(message), remedy_(remedy), code_(std::move(code)), param_(std::move(param)) {}

Error Error::invalid(const std::string& message, std::string param) {
  return {Remedy::fix_request, message, {}, std::move(param)};
}

Error Error::overloaded(const std::string& message) {
  return {Remedy::back_off, message, "overloaded"};
}

Error Error::rate_limited(const std::string& message) {
  return {Remedy::back_off, message, "rate_limit_exceeded"};
}

Error Error::unavailable(const std::string& message) {
  return {Remedy::retry_elsewhere, message, "unavailable"};
}

Error Error::other_version(const std::string& message) {
  return {Remedy::retry_elsewhere, message, "model_changed"};
}

Error Error::context_overflow(size_t prompt_tokens, size_t context_tokens) {
  return {Remedy::fix_request,
          fmt::format("prompt is too long: {} tokens > {} maximum. This model's maximum context length is {} "
                      "tokens, the reply included",
                      prompt_tokens, context_tokens - 1, context_tokens),
          "context_length_exceeded"};
}

Error Error::with_retry_after(std::chrono::milliseconds pause) const {
  Error error = *this;
  error.retry_after_ = pause;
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
