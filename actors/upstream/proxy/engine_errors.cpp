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

struct Complaint {
  unsigned status = 0;
  std::string message;
  std::string code;
  std::string param;
};

/// Engines put the fields in `error` or beside it, and the code is a name or a status.
Complaint complaint_in(unsigned status, std::string_view body) try {
  const JsonDocument document(body);
  const Json error = document.root().find("error").value_or(document.root());
  if (error.is(Json::Type::string)) return {status, std::string(error.as_string())};
  const auto text = [&](const char* key) { return std::string(string_or_empty(error, key)); };
  Complaint complaint{status, text("message"), text("code"), text("param")};
  if (complaint.message.empty()) complaint.message = error.find("detail").value_or(error).dump();
  if (const auto code = error.find("code"); status == 200 && code && code->is(Json::Type::integer))
    complaint.status = code->as_uint32();
  return complaint;
} catch (const Error&) {
  return {status, in_quotes(body)};
}

bool is_overflow(const Complaint& complaint) {
  constexpr std::array wordings{"maximum context length",
                                "exceeds the available context size",
                                "exceeds the context window",
                                "the model's context length",
                                "longer than the maximum model length",
                                "exceeds the maximum allowed length",
                                "prompt is too long"};
  return complaint.code == "context_length_exceeded" ||
         std::ranges::any_of(wordings, [&](const char* words) { return complaint.message.contains(words); });
}

/// In our own words where the engine gives both counts, since Claude Code reads from them how much to drop.
/// vLLM stops counting past its context, and then gives a lower bound, or the number of characters.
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
bool blames_the_request(const Complaint& complaint) {
  constexpr std::array wordings{"input is not supported",   "Failed to parse tool call arguments",
                                "Failed to parse messages", "Failed to parse tools",
                                "Jinja Exception",          "requires --jinja"};
  return (complaint.status / 100 == 4 && complaint.status != 408) ||
         std::ranges::any_of(wordings, [&](const char* words) { return complaint.message.contains(words); });
}

}  // namespace

Error engine_error(unsigned status, std::string_view body) {
  Complaint complaint = complaint_in(status, body);
  complaint.message.resize(std::min(complaint.message.size(), limits::upstream_error_bytes));
  if (is_overflow(complaint)) return overflow_of(complaint.message);
  const std::string answer = fmt::format("the engine answered {}", complaint.status);
  switch (complaint.status) {
    case 401:
    case 403:
      // Its words may quote the key.
      return Error::unavailable(answer + "; check the upstream's API key");
    case 404:
      return Error::unavailable(fmt::format("{}: {}", answer, complaint.message));
    case 413:
      return {Remedy::fix_request, "the request is too large for the engine", "request_too_large"};
    case 429:
    case 503:
    case 529:
      return Error::overloaded(fmt::format("{}: {}", answer, complaint.message));
    default:
      if (blames_the_request(complaint)) return Error::invalid(complaint.message, complaint.param);
      return {ErrorKind::upstream_error, fmt::format("the engine failed: {}", complaint.message)};
  }
}

}  // namespace reprise
