#include "actors/text/reply/reply_parser.hpp"

#include <algorithm>
#include <utility>

namespace reprise {
namespace {

/// Where `mark` starts in `text`, or where a partial match at the end starts; otherwise the size of `text`.
size_t find_start(std::string_view text, std::string_view mark, bool is_last) {
  if (const size_t found = text.find(mark); found != std::string_view::npos) return found;
  return text.size() - (is_last ? 0 : partial_match_length(text, mark));
}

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
      text_(rules_->stop),
      skips_line_breaks_(rules_->reasoning == ReasoningStart::open) {
  if (rules_->reasoning == ReasoningStart::possible) part_ = Part::start;
  if (rules_->reasoning == ReasoningStart::open) part_ = Part::reasoning;
}

void ReplyParser::push(std::string_view bytes, Delta& delta) {
  unread_ += characters_.push(bytes);
  read(false, delta);
}

void ReplyParser::finish(Finish cause, Delta& delta) {
  unread_ += characters_.finish();
  if (cause == Finish::length && part_ == Part::call) {
    if (const auto truncated = call_->truncated_call(std::string_view(unread_).substr(opener_bytes_))) {
      emit_calls({*truncated}, unread_.size(), delta);
      delta.finish = cause;
      return;
    }
  }
  read(true, delta);
  if (part_ == Part::text && calls_ == 0) delta.text += text_.push(blank_);
  delta.text += text_.finish();
  delta.stop_string = text_.stop_string();
  delta.finish = has_ended() ? Finish::stop : cause;
  if (delta.finish == Finish::stop && calls_ > 0) delta.finish = Finish::tool_calls;
}

void ReplyParser::read(bool is_last, Delta& delta) {
  for (bool has_moved = true; has_moved && !has_ended();) {
    if (skips_line_breaks_) {
      take(unread_.find_first_not_of('\n'));
      skips_line_breaks_ = unread_.empty();
    }
    switch (part_) {
      case Part::start:
        has_moved = read_start(is_last);
        break;
      case Part::reasoning:
        has_moved = read_reasoning(is_last, delta);
        break;
      case Part::text:
        has_moved = read_text(is_last, delta);
        break;
      case Part::call:
        has_moved = read_call(is_last, delta);
        break;
    }
  }
}

bool ReplyParser::read_start(bool is_last) {
  blank_ += take(unread_.find_first_not_of(json_white_space));
  if (unread_.starts_with(marker::think)) {
    take(marker::think.size());
    blank_.clear();
    skips_line_breaks_ = true;
    part_ = Part::reasoning;
  } else if (is_last || !marker::think.starts_with(unread_)) {
    unread_.insert(0, std::exchange(blank_, {}));
    part_ = Part::text;
  }
  return part_ != Part::start;
}

bool ReplyParser::read_reasoning(bool is_last, Delta& delta) {
  delta.reasoning += hold_trailing_space(blank_, take(find_start(unread_, marker::end_think, is_last)), "\n");
  if (!unread_.starts_with(marker::end_think)) return false;
  take(marker::end_think.size());
  blank_.clear();
  skips_line_breaks_ = true;
  part_ = Part::text;
  return true;
}

bool ReplyParser::read_text(bool is_last, Delta& delta) {
  if (rules_->tools.empty()) {
    delta.text += text_.push(take(unread_.size()));
    return false;
  }
  emit_text(unread_.find_first_not_of(json_white_space), delta);
  if (rules_->format.calls == ToolCallFormat::bare && !has_text_ && unread_.starts_with('{'))
    return begin_call(0);
  const std::string_view opener = rules_->format.opener();
  emit_text(find_start(unread_, opener, is_last), delta);
  if (!has_text_ || rules_->calls_may_follow_text)
    return unread_.starts_with(opener) && begin_call(opener.size());
  emit_text(unread_.size(), delta);
  return false;
}

bool ReplyParser::begin_call(size_t opener_bytes) {
  opener_bytes_ = opener_bytes;
  call_.emplace(*rules_);
  part_ = Part::call;
  return true;
}

bool ReplyParser::read_call(bool is_last, Delta& delta) {
  const ToolCallParser::Status status = call_->read(std::string_view(unread_).substr(opener_bytes_), is_last);
  if (status == ToolCallParser::Status::incomplete) return false;
  if (status == ToolCallParser::Status::complete) {
    emit_calls(call_->calls(), opener_bytes_ + call_->length(), delta);
  } else {
    emit_text(std::max<size_t>(opener_bytes_, 1), delta);  // The rest may have a call that is sound.
  }
  part_ = Part::text;
  return true;
}

void ReplyParser::emit_text(size_t bytes, Delta& delta) {
  std::string text = hold_trailing_space(blank_, take(bytes), json_white_space);
  if (text.empty()) return;
  if (!std::exchange(has_text_, true) && calls_ > 0) text.erase(0, text.find_first_not_of(json_white_space));
  delta.text += text_.push(text);
}

void ReplyParser::emit_calls(const std::vector<ToolCall>& calls, size_t bytes, Delta& delta) {
  // The template will add its own separator again, so the text keeps only the white space beyond that.
  const std::string blank = std::exchange(blank_, {});
  const std::string& gap = rules_->format.gap;
  if (has_text_ && calls_ == 0 && blank.ends_with(gap))
    delta.text += text_.push(blank.substr(0, blank.size() - gap.size()));
  delta.text += text_.finish();
  for (const ToolCall& call : calls) {
    if (!has_ended()) delta.tool_calls.push_back({calls_++, call.name, call.arguments});
  }
  take(bytes);
}

std::string ReplyParser::take(size_t bytes) {
  std::string taken = unread_.substr(0, bytes);
  unread_.erase(0, bytes);
  return taken;
}

}  // namespace reprise
