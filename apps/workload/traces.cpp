#include "apps/workload/traces.hpp"

#include <fmt/format.h>

#include "apps/workload/agent_trace.hpp"
#include "apps/workload/chat_trace.hpp"
#include "apps/workload/trace_files.hpp"
#include "schema/util/file.hpp"
#include "schema/util/json.hpp"

namespace reprise::workload {
namespace {

std::string_view from_first_word(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// An array would otherwise be reported as a syntax error on its first line.
void refuse_array(const std::string& name, std::string_view text) {
  if (from_first_word(text).starts_with('[')) {
    throw Error::invalid(
        fmt::format("{} is a JSON array; chat traffic has an object on each line, as from jq -c '.[]', and "
                    "an agent's conversation is one object",
                    name));
  }
}

/// Chat traffic has a whole call on its first line.
bool is_conversation(std::string_view text) {
  text = from_first_word(text);
  try {
    const JsonDocument first(text.substr(0, text.find('\n')));
    const Json line = first.root();
    return !line.find("input_length") && !line.find("hash_ids") &&
           (line.find("requests") || line.find("block_size"));
  } catch (const Error&) {
    // The first line is not JSON: the value spans lines, or has an error that either reader would report.
    return text.contains(R"("requests")") || text.contains(R"("block_size")");
  }
}

}  // namespace

Workload read_trace(const std::filesystem::path& path) {
  AgentTrace agents;
  ChatTrace chat;
  std::string first_name;
  for_each_trace_file(path, [&](const std::string& name, std::string_view text) {
    text = without_byte_order_mark(text);
    refuse_array(name, text);
    if (agents.empty() && chat.empty()) first_name = name;
    is_conversation(text) ? agents.add_file(name, text) : chat.add_file(name, text);
    if (!agents.empty() && !chat.empty()) {
      throw Error::invalid(fmt::format(
          "{} and {} are in different formats; each format needs a --trace of its own", first_name, name));
    }
  });
  if (agents.empty() && chat.empty())
    throw Error::invalid(fmt::format("{} holds no calls; a trace is .json or .jsonl files", path.string()));
  Workload workload = agents.empty() ? std::move(chat).finish() : std::move(agents).finish();
  workload.name = (path / "").parent_path().filename().string();
  return workload;
}

}  // namespace reprise::workload
