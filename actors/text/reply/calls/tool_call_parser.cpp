#include "actors/text/reply/calls/tool_call_parser.hpp"

#include "actors/text/reply/calls/json_calls.hpp"
#include "actors/text/reply/frame_match.hpp"

namespace reprise {
namespace {

using Match = FrameMatch::Status;

/// The first character of any arguments.
std::string_view start_of(const grammar::Notation& arguments) {
  return (arguments.object_open.empty() ? arguments.keys.open : arguments.object_open).substr(0, 1);
}

}  // namespace

ToolCallParser::ToolCallParser(const ReplyRules& rules, size_t opener_bytes)
    : rules_(&rules),
      syntax_(rules.format.calls),
      part_(syntax_->is_list ? Part::list_start : Part::header),
      tentative_bytes_(opener_bytes) {}

ToolCallParser::Status ToolCallParser::read(std::string_view& text, Finish finish,
                                            std::vector<Piece>& pieces) {
  std::optional<Status> status;
  while (!status) status = read_part(text, finish, pieces);
  return *status;
}

std::optional<ToolCallParser::Status> ToolCallParser::read_part(std::string_view& text, Finish finish,
                                                                std::vector<Piece>& pieces) {
  switch (part_) {
    case Part::list_start:
      return read_list_start(text, finish);
    case Part::header:
      return read_header(text, finish, pieces);
    case Part::whole_json:
      return read_whole_json(text, finish, pieces);
    case Part::arguments:
      return read_arguments(text, finish, pieces.emplace_back());
    case Part::broken:
      return read_broken(text, finish, pieces.emplace_back());
    case Part::trailer:
      return read_trailer(text, finish);
    case Part::closer:
      return read_closer(text, finish);
    case Part::list_end:
      return read_list_end(text, finish);
  }
  std::unreachable();
}

std::nullopt_t ToolCallParser::move_to(Part part) {
  part_ = part;
  scanner_ = {};
  if (part == Part::trailer) scanner_.push('{');
  return std::nullopt;
}

std::optional<ToolCallParser::Status> ToolCallParser::read_list_start(std::string_view text, Finish finish) {
  const FrameMatch bracket = match_frame(text.substr(tentative_bytes_), "[");
  if (bracket.is(Match::partial) && finish == Finish::none) return Status::open;
  tentative_bytes_ += bracket.bytes;
  return move_to(Part::header);
}

std::optional<ToolCallParser::Status> ToolCallParser::read_header(std::string_view& text, Finish finish,
                                                                  std::vector<Piece>& pieces) {
  const FrameMatch header =
      match_any_frame(text.substr(tentative_bytes_), syntax_->headers, start_of(*syntax_->arguments));
  if (header.is(Match::partial) && finish == Finish::none) return Status::open;
  const auto tool = rules_->tools.find(header.name);
  if (tool != rules_->tools.end() && (header.is(Match::yes) || finish == Finish::length)) {
    pieces.push_back({.name = tool->first});
    text.remove_prefix(header.is(Match::yes) ? tentative_bytes_ + header.bytes : text.size());
    has_call_ = true;
    arguments_ = ArgumentReader::make(*rules_, tool->second);
    return move_to(Part::arguments);
  }
  if (!syntax_->is_json_object()) return give_up();
  json_start_ = tentative_bytes_ = text.size() - without_leading_space(text.substr(tentative_bytes_)).size();
  return move_to(Part::whole_json);
}

std::optional<ToolCallParser::Status> ToolCallParser::read_whole_json(std::string_view& text, Finish finish,
                                                                      std::vector<Piece>& pieces) {
  JsonScanner::Status scanned = JsonScanner::Status::open;
  while (scanned == JsonScanner::Status::open && tentative_bytes_ < text.size())
    scanned = scanner_.push(text[tentative_bytes_++]);
  if (scanned == JsonScanner::Status::open && finish == Finish::none) return Status::open;
  if (scanned != JsonScanner::Status::closed) return give_up();
  std::vector<ToolCall> calls =
      read_json_calls(text.substr(json_start_, tentative_bytes_ - json_start_), *rules_);
  if (calls.empty()) return give_up();
  if (rules_->ends_at_first_call) calls.resize(1);
  for (ToolCall& call : calls) pieces.push_back({std::move(call.name), std::move(call.arguments), true});
  text.remove_prefix(tentative_bytes_);
  has_call_ = true;
  return move_to(Part::closer);
}

std::optional<ToolCallParser::Status> ToolCallParser::read_arguments(std::string_view& text, Finish finish,
                                                                     Piece& piece) {
  const ArgumentReader::Status status = arguments_->read(text, finish, piece.arguments);
  if (status == ArgumentReader::Status::open && finish == Finish::none) return Status::open;
  if (status != ArgumentReader::Status::closed) return move_to(Part::broken);
  piece.is_last = true;
  return move_to(syntax_->is_json_object() ? Part::trailer : Part::closer);
}

/// The rest of a broken call goes into its arguments as it is, so that the client can show the model its
/// fault.
std::optional<ToolCallParser::Status> ToolCallParser::read_broken(std::string_view& text, Finish finish,
                                                                  Piece& piece) {
  const std::string_view limit =
      syntax_->closer.empty() ? syntax_->opener : without_leading_space(syntax_->closer);
  const auto [start, mark] = find_mark(text, {limit}, finish != Finish::none);
  piece.arguments = text.substr(0, start);
  text.remove_prefix(start);
  if (mark.empty() && finish == Finish::none) return Status::open;
  piece.is_last = !mark.empty() || finish == Finish::stop;
  return move_to(Part::closer);
}

/// Skips the rest of the call's object, whatever members it has.
std::optional<ToolCallParser::Status> ToolCallParser::read_trailer(std::string_view& text, Finish finish) {
  while (!text.empty()) {
    const JsonScanner::Status scanned = scanner_.push(text.front());
    if (scanned != JsonScanner::Status::broken) text.remove_prefix(1);
    if (scanned != JsonScanner::Status::open) return move_to(Part::closer);
  }
  return finish == Finish::none ? Status::open : Status::closed;
}

/// A model may leave the closer out.
std::optional<ToolCallParser::Status> ToolCallParser::read_closer(std::string_view& text, Finish finish) {
  const FrameMatch closer = match_frame(text, syntax_->closer);
  if (closer.is(Match::partial) && finish == Finish::none) return Status::open;
  text.remove_prefix(closer.is(Match::partial) ? text.size() : closer.bytes);
  if (syntax_->is_list) return move_to(Part::list_end);
  return Status::closed;
}

std::optional<ToolCallParser::Status> ToolCallParser::read_list_end(std::string_view& text, Finish finish) {
  text = without_leading_space(text);
  if (text.empty()) return finish == Finish::none ? Status::open : Status::closed;
  const bool has_next = text.starts_with(',');
  if (has_next || text.starts_with(']')) text.remove_prefix(1);
  if (!has_next || rules_->ends_at_first_call) return Status::closed;
  tentative_bytes_ = 0;
  return move_to(Part::header);
}

}  // namespace reprise
