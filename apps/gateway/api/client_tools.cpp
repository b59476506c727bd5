#include "apps/gateway/api/client_tools.hpp"

#include <algorithm>
#include <array>

namespace reprise {
namespace {

constexpr auto responses_tools = std::to_array<ClientTool>({
    {"tool_search", "Finds further tools, which can then be called.",
     R"({"type":"object","properties":{"query":{"type":"string"}},"required":["query"]})", "arguments"},
    {"shell", "Runs shell commands, one after another.",
     R"({"type":"object","properties":{"commands":{"type":"array","items":{"type":"string"}},)"
     R"("timeout_ms":{"type":"integer"},"max_output_length":{"type":"integer"}},"required":["commands"]})",
     "action"},
    {"local_shell", "Runs a program with its arguments.",
     R"({"type":"object","properties":{"type":{"const":"exec"},"command":{"type":"array","items":{"type":"string"}},)"
     R"("env":{"type":"object"},"working_directory":{"type":"string"},"timeout_ms":{"type":"integer"}},)"
     R"("required":["type","command","env"]})",
     "action"},
    {"apply_patch",
     "Creates, updates or deletes a file. In `diff`, each hunk begins with a line @@, and each line with a "
     "space to keep it, - to remove it or + to add it. A new file has only + lines.",
     R"({"type":"object","properties":{"type":{"enum":["create_file","update_file","delete_file"]},)"
     R"("path":{"type":"string"},"diff":{"type":"string"}},"required":["type","path"]})",
     "operation"},
});

constexpr auto messages_tools = std::to_array<ClientTool>({
    {"bash_", "Runs a command in a shell that keeps its state, or restarts that shell.",
     R"({"type":"object","properties":{"command":{"type":"string"},"restart":{"type":"boolean"}}})"},
    {"text_editor_",
     "Views or edits a file. `view` takes `view_range`; `create` takes `file_text`; `str_replace` takes "
     "`old_str`, which must occur once, and `new_str`; `insert` takes `insert_line` and `insert_text`.",
     R"({"type":"object","properties":{"command":{"enum":["view","create","str_replace","insert"]},)"
     R"("path":{"type":"string"},"view_range":{"type":"array","items":{"type":"integer"}},)"
     R"("file_text":{"type":"string"},"old_str":{"type":"string"},"new_str":{"type":"string"},)"
     R"("insert_line":{"type":"integer"},"insert_text":{"type":"string"}},"required":["command","path"]})"},
    {"memory_",
     "Views or edits your notes, which are files under /memories. `create` takes `file_text`; `str_replace` "
     "takes `old_str` and `new_str`; `insert` takes `insert_line` and `insert_text`; `rename` takes "
     "`old_path` and `new_path` in place of `path`.",
     R"({"type":"object","properties":{"command":{"enum":["view","create","str_replace","insert","delete","rename"]},)"
     R"("path":{"type":"string"},"file_text":{"type":"string"},"old_str":{"type":"string"},)"
     R"("new_str":{"type":"string"},"insert_line":{"type":"integer"},"insert_text":{"type":"string"},)"
     R"("old_path":{"type":"string"},"new_path":{"type":"string"}},"required":["command"]})"},
});

}  // namespace

const ClientTool* responses_client_tool(std::string_view type) {
  const auto* found = std::ranges::find(responses_tools, type, &ClientTool::type);
  return found == responses_tools.end() ? nullptr : found;
}

const ClientTool* messages_client_tool(std::string_view type) {
  const auto* found = std::ranges::find_if(
      messages_tools, [&](const ClientTool& tool) { return type.starts_with(tool.type); });
  return found == messages_tools.end() ? nullptr : found;
}

}  // namespace reprise
