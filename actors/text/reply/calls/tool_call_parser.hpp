#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "actors/text/reply/calls/argument_reader.hpp"
#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// A streaming parser of one tool call, or of a list of them.
///
/// It consumes nothing until a header has named an offered tool, so that anything else can still be text.
/// From then on it is a call, whose arguments are invalid JSON if the model breaks them off. A JSON call that
/// does not start as its header does is given whole, once it is complete.
class ToolCallParser {
 public:
  enum class Status { open, closed, not_a_call };

  struct Piece {
    /// Only in a call's first piece.
    std::string name;
    std::string arguments;
    /// The call is over, and not because the reply was cut.
    bool is_last = false;
  };

  /// The text will start with an opener of `opener_bytes`.
  ToolCallParser(const ReplyRules& rules, size_t opener_bytes);

  /// Consumes what it can from the front of `text`. `finish` is `none` while more may come, and otherwise the
  /// result is not `open`.
  Status read(std::string_view& text, Finish finish, std::vector<Piece>& pieces);

 private:
  enum class Part { list_start, header, whole_json, arguments, broken, trailer, closer, list_end };

  // Each returns nothing if it has moved to another part.
  std::optional<Status> read_part(std::string_view& text, Finish finish, std::vector<Piece>& pieces);
  std::optional<Status> read_list_start(std::string_view text, Finish finish);
  std::optional<Status> read_header(std::string_view& text, Finish finish, std::vector<Piece>& pieces);
  std::optional<Status> read_whole_json(std::string_view& text, Finish finish, std::vector<Piece>& pieces);
  std::optional<Status> read_arguments(std::string_view& text, Finish finish, Piece& piece);
  std::optional<Status> read_broken(std::string_view& text, Finish finish, Piece& piece);
  std::optional<Status> read_trailer(std::string_view& text, Finish finish);
  std::optional<Status> read_closer(std::string_view& text, Finish finish);
  std::optional<Status> read_list_end(std::string_view& text, Finish finish);

  std::nullopt_t move_to(Part part);
  Status give_up() const { return has_call_ ? Status::closed : Status::not_a_call; }

  const ReplyRules* rules_;
  const CallSyntax* syntax_;
  Part part_;
  /// What has been read of a call that may yet be text, and where its JSON starts.
  size_t tentative_bytes_;
  size_t json_start_ = 0;
  bool has_call_ = false;
  JsonScanner scanner_;
  std::unique_ptr<ArgumentReader> arguments_;
};

}  // namespace reprise
