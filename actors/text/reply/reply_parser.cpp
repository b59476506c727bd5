#include "actors/text/reply/reply_parser.hpp"

#include <algorithm>
#include <utility>

#include "actors/text/reply/message_header.hpp"

namespace reprise {
namespace {

/// Returns what comes before the run of `blanks` at the end of `held + text`, and leaves that run in `held`.
std::string hold_trailing_space(std::string& held, std::string_view text, std::string_view blanks) {
  const size_t kept = text.find_last_not_of(blanks) + 1;
  std::string released = kept == 0 ? "" : std::exchange(held, {}).append(text.substr(0, kept));
  held += text.substr(kept);
  return released;
}

}  // namespace

ReplyParser::ReplyParser(std::shared_ptr<const ReplyRules> rules)
    : rules_(std::move(rules)),
      validator_(*rules_),
      text_(rules_->stop),
      has_text_(rules_->is_continuation && !rules_->requires_call && !rules_->is_structured()) {
  if (rules_->reasoning == ReasoningStart::possible)
    move_to(rules_->format.has_channels() ? Part::header : Part::start);
  if (rules_->reasoning == ReasoningStart::open) move_to(Part::reasoning);
  const CallSyntax* calls = rules_->format.calls;
  if (calls != nullptr && !calls->lead.empty() && !rules_->is_continuation) skips_line_breaks_ = true;
}

void ReplyParser::push(std::string_view bytes, Delta& delta) {
  unread_ += characters_.push(bytes);
  read(Finish::none, delta);
}

void ReplyParser::finish(Finish cause, Delta& delta) {
  const Finish ending = has_ended() ? Finish::stop : cause;
  unread_ += characters_.finish();
  read(ending, delta);
  if (part_ == Part::text && calls_ == 0) add_text(text_.push(blank_), delta);
  add_text(text_.finish(), delta);
  delta.stop_string = text_.stop_string();
  delta.finish = text_.stopped() ? Finish::stop : ending;
  if (delta.finish == Finish::stop && calls_ > 0) delta.finish = Finish::tool_calls;
  if (delta.finish == Finish::stop) validator_.check_document();
}

void ReplyParser::read(Finish finish, Delta& delta) {
  const bool is_last = finish != Finish::none;
  for (bool has_moved = true; has_moved && !has_ended();) {
    if (skips_line_breaks_) {
      take(unread_.find_first_not_of('\n'));
      skips_line_breaks_ = unread_.empty();
    }
    switch (part_) {
      case Part::start:
        has_moved = read_start(is_last);
        break;
      case Part::header:
        has_moved = read_header();
        break;
      case Part::reasoning:
        has_moved = read_reasoning(is_last, delta);
        break;
      case Part::text:
        has_moved = read_text(is_last, delta);
        break;
      case Part::call:
        has_moved = read_call(finish, delta);
        break;
    }
  }
}

bool ReplyParser::move_to(Part part, size_t skipped_bytes) {
  if (part == Part::reasoning || part_ == Part::reasoning) {
    blank_.clear();
    skips_line_breaks_ = !rules_->format.has_channels();
  }
  take(skipped_bytes);
  part_ = part;
  return true;
}

bool ReplyParser::read_start(bool is_last) {
  const std::string_view open = rules_->format.reasoning->open;
  blank_ += take(unread_.find_first_not_of(json_white_space));
  if (unread_.starts_with(open)) return move_to(Part::reasoning, open.size());
  if (!is_last && open.starts_with(unread_)) return false;
  unread_.insert(0, std::exchange(blank_, {}));
  return move_to(Part::text);
}

/// A header that the reply ends in is dropped.
bool ReplyParser::read_header() {
  const MessageHeader header = read_message_header(unread_);
  if (header.is(FrameMatch::Status::partial)) return false;
  if (header.name.empty()) return move_to(header.is_reasoning ? Part::reasoning : Part::text, header.bytes);
  if (!rules_->tools.contains(header.name)) return move_to(Part::text);
  std::string usual(rules_->format.calls->headers.front());
  usual.replace(usual.find(name_slot), name_slot.size(), header.name);
  unread_.replace(0, header.bytes, usual);
  return begin_call(0);
}

bool ReplyParser::read_reasoning(bool is_last, Delta& delta) {
  const ReplyFormat& format = rules_->format;
  const std::string_view opener =
      !rules_->tools.empty() && format.calls->ends_reasoning ? format.calls->opener : "";
  const auto [start, mark] = find_mark(unread_, {format.reasoning->close, opener}, is_last);
  emit_reasoning(start, delta);
  if (mark.empty()) return false;
  if (mark == opener) return begin_call(opener.size());
  return move_to(format.has_channels() ? Part::header : Part::text, mark.size());
}

bool ReplyParser::read_text(bool is_last, Delta& delta) {
  const CallSyntax* calls = rules_->tools.empty() ? nullptr : rules_->format.calls;
  const bool is_all_text = calls == nullptr || rules_->format.has_channels();
  const std::string_view opener = is_all_text ? "" : calls->opener;
  const std::string_view implicit_opener = is_all_text ? "" : calls->implicit_opener;
  const auto [start, mark] = find_mark(unread_, {opener, implicit_opener, end_of_text()}, is_last);
  is_all_text ? add_text(text_.push(take(start)), delta) : emit_text(start, delta);
  if (!is_all_text && has_text_ && (!calls->may_follow_text || rules_->is_structured())) {
    emit_text(unread_.size(), delta);
    return false;
  }
  if (mark.empty()) return false;
  if (mark == end_of_text())
    return move_to(rules_->format.has_channels() ? Part::header : Part::reasoning, mark.size());
  return begin_call(mark == opener ? opener.size() : 0);
}

/// The marker, other than a call's, that text may end at. A document has none, since a string may contain it.
std::string_view ReplyParser::end_of_text() const {
  const ReasoningSyntax* reasoning = rules_->format.reasoning;
  if (reasoning == nullptr || rules_->is_structured()) return {};
  if (reasoning->has_channels()) return reasoning->close;
  return reasoning->may_recur ? reasoning->open : "";
}

bool ReplyParser::begin_call(size_t opener_bytes) {
  opener_bytes_ = opener_bytes;
  call_.emplace(*rules_, opener_bytes);
  before_call_ = std::exchange(part_, Part::call);
  return true;
}

bool ReplyParser::read_call(Finish finish, Delta& delta) {
  std::string_view text = unread_;
  std::vector<ToolCallParser::Piece> pieces;
  const ToolCallParser::Status status = call_->read(text, finish, pieces);
  unread_.erase(0, unread_.size() - text.size());
  for (const ToolCallParser::Piece& piece : pieces) emit_piece(piece, delta);
  if (status == ToolCallParser::Status::open) return false;
  part_ = Part::text;
  if (status == ToolCallParser::Status::closed) return true;
  // Only the opener is given up, since the rest may have a call that is sound.
  if (before_call_ == Part::text) emit_text(std::max<size_t>(opener_bytes_, 1), delta);
  if (before_call_ == Part::reasoning) {
    emit_reasoning(opener_bytes_, delta);
    part_ = Part::reasoning;
  }
  return true;
}

void ReplyParser::emit_reasoning(size_t bytes, Delta& delta) {
  delta.reasoning += hold_trailing_space(blank_, take(bytes), rules_->format.has_channels() ? "" : "\n");
}

void ReplyParser::emit_text(size_t bytes, Delta& delta) {
  std::string text = hold_trailing_space(blank_, take(bytes), json_white_space);
  if (text.empty()) return;
  if (!std::exchange(has_text_, true) && calls_ > 0) text.erase(0, text.find_first_not_of(json_white_space));
  add_text(text_.push(text), delta);
}

void ReplyParser::add_text(const std::string& text, Delta& delta) {
  validator_.add_text(text);
  delta.text += text;
}

void ReplyParser::emit_piece(const ToolCallParser::Piece& piece, Delta& delta) {
  if (!piece.name.empty()) {
    // The template will add its own separator again, so the text keeps only the white space beyond that.
    const std::string blank = std::exchange(blank_, {});
    const std::string& gap = rules_->format.text_gap;
    if (has_text_ && calls_ == 0 && before_call_ == Part::text && blank.ends_with(gap))
      add_text(text_.push(blank.substr(0, blank.size() - gap.size())), delta);
    add_text(text_.finish(), delta);
  }
  if (text_.stopped()) return;
  if (!piece.name.empty()) {
    delta.tool_calls.push_back({calls_++, piece.name});
    validator_.start_call(piece.name);
  }
  if (!piece.arguments.empty()) {
    if (delta.tool_calls.empty()) delta.tool_calls.push_back({calls_ - 1});
    delta.tool_calls.back().arguments += piece.arguments;
    validator_.add_arguments(piece.arguments);
  }
  if (piece.is_last) validator_.check_call();
}

std::string ReplyParser::take(size_t bytes) {
  std::string taken = unread_.substr(0, bytes);
  unread_.erase(0, bytes);
  return taken;
}

}  // namespace reprise
