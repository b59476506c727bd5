#include "actors/upstream/proxy/engine_errors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "schema/limits.hpp"
#include "schema/util/json.hpp"
#include "schema/util/json_strings.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

struct EngineErrorBody {
  unsigned status = 0;
  std::string message;
  std::string code;
  std::string param;
};

/// Engines put the fields in `error` or beside it, and the code is a name or a status.
EngineErrorBody parse_error_body(unsigned status, std::string_view body) try {
  const JsonDocument document(body);
  const Json error = document.root().find("error").value_or(document.root());
  if (error.is(Json::Type::string)) return {status, std::string(error.as_string())};
  const auto text = [&](const char* key) { return std::string(string_or_empty(error, key)); };
  EngineErrorBody parsed{status, text("message"), text("code"), text("param")};
  if (parsed.message.empty()) parsed.message = error.find("detail").value_or(error).dump();
  if (const auto code = error.find("code"); status == 200 && code && code->is(Json::Type::integer))
    parsed.status = code->as_uint32();
  return parsed;
} catch (const Error&) {
  return {status, in_quotes(body)};
}

bool is_overflow(const EngineErrorBody& parsed) {
  constexpr std::array phrases{"maximum context length",
                               "exceeds the available context size",
                               "exceeds the context window",
                               "the model's context length",
                               "longer than the maximum model length",
                               "exceeds the maximum allowed length",
                               "prompt is too long"};
  return parsed.code == "context_length_exceeded" ||
         std::ranges::any_of(phrases, [&](const char* words) { return parsed.message.contains(words); });
}

/// Uses Reprise's overflow message if the engine gives both counts, since Claude Code parses them to decide
/// how much to drop. vLLM stops counting past its context, and then gives a lower bound or a character count.
Error overflow_of(const std::string& message) {
  const auto context = count_after(
      message, {"context length is ", "context length (", "context size (", "maximum allowed length ("});
  const auto prompt =
      count_after(message, {"request (", "input (", "Input length (", "request has ", "prompt contains "});
  if (context > 0 && prompt >= context && !message.contains(" characters"))
    return Error::context_overflow(*prompt, *context);
  return {ErrorKind::context_overflow, "prompt is too long: " + message};
}

/// llama-server answers 500 to much that is the request's fault, and that every other engine would refuse
/// too.
bool is_request_error(const EngineErrorBody& parsed) {
  constexpr std::array phrases{"input is not supported",   "Failed to parse tool call arguments",
                               "Failed to parse messages", "Failed to parse tools",
                               "Jinja Exception",          "requires --jinja"};
  return (parsed.status / 100 == 4 && parsed.status != 408) ||
         std::ranges::any_of(phrases, [&](const char* words) { return parsed.message.contains(words); });
}

}  // namespace

Error engine_error(unsigned status, std::string_view body) {
  EngineErrorBody parsed = parse_error_body(status, body);
  parsed.message.resize(std::min(parsed.message.size(), limits::upstream_error_bytes));
  if (is_overflow(parsed)) return overflow_of(parsed.message);
  const std::string answer = fmt::format("the engine answered {}", parsed.status);
  switch (parsed.status) {
    case 401:
    case 403:
      // The engine's message may quote the API key.
      return Error::unavailable(answer + "; check the upstream's API key");
    case 404:
      return Error::unavailable(fmt::format("{}: {}", answer, parsed.message));
    case 413:
      return {Remedy::fix_request, "the request is too large for the engine", "request_too_large"};
    case 429:
    case 503:
    case 529:
      return Error::overloaded(fmt::format("{}: {}", answer, parsed.message));
    default:
      if (is_request_error(parsed)) return Error::invalid(parsed.message, parsed.param);
      return {ErrorKind::upstream_error, fmt::format("the engine failed: {}", parsed.message)};
  }
}

}  // namespace reprise
