#pragma once

#include <chrono>
#include <expected>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace reprise {

/// What the caller can do about an error.
enum class Remedy { fix_request, back_off, retry_elsewhere, report_bug };

/// The errors that Reprise's own code tells apart within a remedy. Each has one remedy and one `code`.
enum class ErrorKind {
  other,
  context_overflow,
  not_found,
  overloaded,
  timeout,
  unavailable,
  no_router,
  no_worker,
  /// A worker has other files for its model than the job was made with, or is of the other kind.
  model_changed,
  /// An upstream engine has failed at this request, as another may too.
  upstream_error,
  /// A reply breaks a part of its schema that token masks cannot enforce. Another sample may not.
  schema_violation,
};

/// The one error type. It is thrown where a fault is found, caught at an edge (a message handler, the
/// gateway, `main`), and travels between actors as a value.
class Error : public std::runtime_error {
 public:
  /// `code` is a stable name for programs to match on, `param` the request's field that is at fault.
  Error(Remedy remedy, const std::string& message, std::string code = {}, std::string param = {});
  Error(ErrorKind kind, const std::string& message);

  /// Input that is wrong as it stands: a request, a flag, a model's file.
  static Error invalid(const std::string& message, std::string param = {});
  /// A limit was reached that will clear by itself.
  static Error overloaded(const std::string& message);
  /// The same, for a limit that is the tenant's own.
  static Error rate_limited(const std::string& message);
  /// An actor or a node that the work needs is gone, or does not answer.
  static Error unavailable(const std::string& message);
  /// A prompt leaves no room for a reply. Agents recognize this by its code and its message, and then
  /// compact.
  static Error context_overflow(size_t prompt_tokens, size_t context_tokens);

  Remedy remedy() const { return remedy_; }
  ErrorKind kind() const;
  const std::string& code() const { return code_; }
  const std::string& param() const { return param_; }
  /// When to try again, or zero if nobody knows.
  std::chrono::milliseconds retry_after() const { return retry_after_; }

  Error with_retry_after(std::chrono::milliseconds delay) const;
  /// The same error, with `context: ` before its message.
  Error within(std::string_view context) const;

 private:
  Remedy remedy_;
  std::string code_;
  std::string param_;
  std::chrono::milliseconds retry_after_{};
};

/// An outcome that arrives later, in a callback, where nothing could catch a throw.
template <class Value>
using Result = std::expected<Value, Error>;

[[noreturn]] void broken_invariant(std::string_view invariant, std::source_location where);

/// Asserts an invariant of our own code, in release builds too. Never for input: that gets an `Error`.
inline void ensure(bool holds, std::string_view invariant,
                   std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    broken_invariant(invariant, where);
  }
}

/// `text` in quotes, cut short and with control characters escaped: fit for a message or a log line.
std::string in_quotes(std::string_view text);

/// Inside a `catch`, what was thrown, as `in_quotes` gives it. A plug-in may throw anything.
std::string describe_current_exception();

/// The system's message for an `errno` value.
std::string describe_errno(int number);

}  // namespace reprise
