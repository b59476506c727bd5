#pragma once

#include <memory>
#include <optional>

#include "actors/text/reply/calls/tool_call_parser.hpp"
#include "actors/text/reply/reply_validator.hpp"
#include "actors/text/reply_text.hpp"

namespace reprise {

/// A streaming parser that splits a reply into reasoning, text and tool calls. Its total output does not
/// depend on how the input is chunked. It throws an `Error` if a complete document or call breaks its schema.
class ReplyParser {
 public:
  explicit ReplyParser(std::shared_ptr<const ReplyRules> rules);

  /// Adds to `delta` the output that later bytes cannot change.
  void push(std::string_view bytes, Delta& delta);
  /// Flushes the buffered output, and sets the finish reason in `delta`. `cause` is why generation stopped.
  void finish(Finish cause, Delta& delta);
  void ignore_stop_strings(bool ignores) { text_.ignore_stop_strings(ignores); }

  bool is_reasoning() const { return part_ == Part::reasoning; }
  /// Whether a stop string, or the only call allowed, has ended the reply. Further bytes are ignored.
  bool has_ended() const {
    return text_.stopped() || (rules_->ends_at_first_call && calls_ > 0 && part_ != Part::call);
  }

 private:
  enum class Part { start, header, reasoning, text, call };

  // Each returns whether the parser moved to another part.
  bool read_start(bool is_last);
  bool read_header();
  bool read_reasoning(bool is_last, Delta& delta);
  bool read_text(bool is_last, Delta& delta);
  bool read_call(Finish finish, Delta& delta);

  /// `finish` is `none` while more may come.
  void read(Finish finish, Delta& delta);
  bool move_to(Part part, size_t skipped_bytes = 0);
  bool begin_call(size_t opener_bytes);
  std::string_view end_of_text() const;
  /// These two hold back trailing white space, which a marker would drop.
  void emit_reasoning(size_t bytes, Delta& delta);
  void emit_text(size_t bytes, Delta& delta);
  void add_text(const std::string& text, Delta& delta);
  void emit_piece(const ToolCallParser::Piece& piece, Delta& delta);
  std::string take(size_t bytes);

  std::shared_ptr<const ReplyRules> rules_;
  ReplyValidator validator_;
  ReplyText characters_{{}};
  ReplyText text_;
  Part part_ = Part::text;
  std::string unread_;
  /// White space that came before `unread_`, and is dropped if a marker is next.
  std::string blank_;
  /// Templates put line breaks around reasoning.
  bool skips_line_breaks_ = false;
  bool has_text_ = false;
  std::optional<ToolCallParser> call_;
  size_t opener_bytes_ = 0;
  Part before_call_ = Part::text;
  uint32_t calls_ = 0;
};

}  // namespace reprise
