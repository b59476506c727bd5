#include "actors/text/json_text.hpp"

namespace reprise {

std::string in_template_style(std::string_view json) {
  if (!json.starts_with('[') && !json.starts_with('{')) return std::string(json);
  std::string text;
  JsonScanner scanner;
  for (const char byte : json) {
    scanner.push(byte);
    if (scanner.in_string() || !json_white_space.contains(byte)) text += byte;
    if (!scanner.in_string() && (byte == ',' || byte == ':')) text += ' ';
  }
  return text;
}

std::vector<std::string_view> texts_of_values(std::string_view container) {
  std::vector<std::string_view> values;
  JsonScanner scanner;
  size_t start = 0;
  for (size_t at = 0; at < container.size(); ++at) {
    const char byte = container[at];
    const bool is_outermost = scanner.depth() <= 1 && !scanner.in_string();
    const bool is_last = scanner.push(byte) == JsonScanner::Status::closed;
    if (is_outermost && (byte == ',' || is_last) && start < at)
      values.push_back(container.substr(start, at - start));
    const bool precedes_value =
        byte == ',' || byte == ':' || (at == start && json_white_space.contains(byte));
    if (at == 0 || (is_outermost && precedes_value)) start = at + 1;
  }
  return values;
}

JsonScanner::Status JsonScanner::push(char byte) {
  if (in_string_) {
    if (static_cast<unsigned char>(byte) < ' ') return Status::broken;
    in_string_ = escaped_ || byte != '"';
    escaped_ = !escaped_ && byte == '\\';
    return Status::open;
  }
  if (byte == '{' || byte == '[') {
    ++depth_;
    return Status::open;
  }
  if (depth_ == 0) return Status::broken;
  if (byte == '}' || byte == ']') return --depth_ == 0 ? Status::closed : Status::open;
  in_string_ = byte == '"';
  constexpr std::string_view between_strings = "\",: \t\r\n+-.0123456789Etruefalsenull";
  return between_strings.contains(byte) ? Status::open : Status::broken;
}

}  // namespace reprise
