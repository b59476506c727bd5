#include "actors/text/reply/tool_call_parser.hpp"

#include <algorithm>
#include <ranges>

namespace reprise {
namespace {

size_t skip_blank(std::string_view text, size_t from) {
  return std::min(text.find_first_not_of(json_white_space, from), text.size());
}

}  // namespace

ToolCallParser::Status ToolCallParser::read(std::string_view text, bool is_last) {
  Status status = part_ == Part::name ? read_name(text) : Status::complete;
  if (status == Status::complete && part_ != Part::closer) status = read_json(text);
  if (status == Status::complete && rules_->format.calls == ToolCallFormat::tagged)
    status = read_closer(text, is_last);
  return status == Status::incomplete && is_last ? Status::malformed : status;
}

ToolCallParser::Status ToolCallParser::read_name(std::string_view text) {
  constexpr size_t longest_header_bytes = 256;
  const size_t found = text.substr(0, longest_header_bytes).find(marker::arguments);
  if (found == std::string_view::npos)
    return text.size() < longest_header_bytes ? Status::incomplete : Status::malformed;
  const std::string_view header = text.substr(0, found);
  name_ = header.substr(0, header.find(marker::call_id));
  at_ = found + marker::arguments.size();
  part_ = Part::blank;
  return Status::complete;
}

ToolCallParser::Status ToolCallParser::read_json(std::string_view text) {
  if (part_ == Part::blank) {
    json_start_ = at_ = skip_blank(text, at_);
    if (at_ < text.size()) part_ = Part::json;
  }
  while (at_ < text.size()) {
    const JsonScanner::Status scanned = scanner_.push(text[at_++]);
    if (scanned == JsonScanner::Status::open) continue;
    part_ = Part::closer;
    const bool is_call =
        scanned == JsonScanner::Status::closed && take_calls(text.substr(json_start_, at_ - json_start_));
    return is_call ? Status::complete : Status::malformed;
  }
  return Status::incomplete;
}

/// A model may end its reply without the closing tag. The call still counts as complete.
ToolCallParser::Status ToolCallParser::read_closer(std::string_view text, bool is_last) {
  at_ = skip_blank(text, at_);
  const std::string_view closer = text.substr(at_, marker::end_tool_call.size());
  if (!marker::end_tool_call.starts_with(closer)) return Status::malformed;
  if (closer != marker::end_tool_call && !is_last) return Status::incomplete;
  at_ += closer.size();
  return Status::complete;
}

bool ToolCallParser::take_calls(std::string_view json) {
  try {
    const JsonDocument document(json);
    const Json root = document.root();
    if (rules_->format.calls == ToolCallFormat::named) return take_call(name_, json);
    if (!root.is(Json::Type::array)) return take_call(root, json);
    const auto calls = std::views::zip(root.items(), texts_of_values(json)) | std::ranges::to<std::vector>();
    return !calls.empty() && std::ranges::all_of(calls, [&](const auto& call) {
      return take_call(std::get<0>(call), std::get<1>(call));
    });
  } catch (const Error&) {
    return false;
  }
}

bool ToolCallParser::take_call(const Json& call, std::string_view text) {
  const std::string_view name = call.at("name").as_string();
  const auto members = call.members();
  for (const std::string_view key : {"arguments", "parameters"}) {
    const std::optional<Json> arguments = call.find(key);
    if (!arguments) continue;
    if (arguments->is(Json::Type::string)) return take_call(name, arguments->as_string());
    const auto keys = members | std::views::keys;
    return take_call(name, texts_of_values(text).at(std::ranges::find(keys, key) - keys.begin()));
  }
  // Reject a call whose arguments may be under another key. In the bare format, a name alone is not a call.
  return members.size() == 1 && rules_->format.calls != ToolCallFormat::bare && take_call(name, "{}");
}

/// The text is kept, since printing the values again would round a long number.
bool ToolCallParser::take_call(std::string_view name, std::string_view arguments) {
  if (!rules_->tools.contains(name) || !JsonDocument(arguments).root().is(Json::Type::object)) return false;
  calls_.push_back(
      {.name = std::string(name), .arguments = in_template_style(arguments.substr(arguments.find('{')))});
  return true;
}

std::optional<ToolCall> ToolCallParser::truncated_call(std::string_view text) const {
  if (part_ != Part::json) return std::nullopt;
  text.remove_prefix(json_start_);
  const auto skip = [&](std::string_view word) {
    text.remove_prefix(skip_blank(text, 0));
    const bool is_there = text.starts_with(word);
    if (is_there) text.remove_prefix(word.size());
    return is_there;
  };
  std::string_view name = name_;
  if (rules_->format.calls != ToolCallFormat::named) {
    skip("[");
    if (!skip("{") || !skip(R"("name")") || !skip(":") || !skip("\"") || !text.contains('"'))
      return std::nullopt;
    name = text.substr(0, text.find('"'));
    text.remove_prefix(name.size() + 1);
    if (!skip(",") || !(skip(R"("arguments")") || skip(R"("parameters")")) || !skip(":")) text = {};
  }
  if (!rules_->tools.contains(name)) return std::nullopt;
  return ToolCall{.name = std::string(name), .arguments = std::string(text.substr(skip_blank(text, 0)))};
}

}  // namespace reprise
