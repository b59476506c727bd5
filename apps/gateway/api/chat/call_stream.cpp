#include "apps/gateway/api/chat/call_stream.hpp"

#include "actors/text/chat/call_arguments.hpp"

namespace reprise {

std::vector<CallPiece> CallStream::add(const Delta& delta, const ToolAliases& tools) {
  std::vector<CallPiece> pieces;
  for (const ToolCallDelta& piece : delta.tool_calls) {
    if (!open_ || open_->index != piece.index) {
      close(pieces);
      open_ = OpenCall{.index = piece.index};
      if (is_custom_tool(tools, piece.name)) open_->custom.emplace();
      pieces.push_back({.index = piece.index, .name = piece.name, .is_custom = open_->custom.has_value()});
    }
    open_->has_arguments = open_->has_arguments || !piece.arguments.empty();
    extend(open_->custom ? open_->custom->push(piece.arguments) : piece.arguments, pieces);
  }
  if (delta.finish != Finish::none) close(pieces);
  return pieces;
}

void CallStream::extend(std::string_view text, std::vector<CallPiece>& pieces) const {
  if (text.empty()) return;
  if (pieces.empty()) pieces.push_back({.index = open_->index, .is_custom = open_->custom.has_value()});
  pieces.back().text += text;
}

void CallStream::close(std::vector<CallPiece>& pieces) {
  if (!open_) return;
  if (!open_->has_arguments) extend(unfinished_arguments, pieces);
  if (open_->custom) {
    extend(open_->custom->finish(), pieces);
    has_cut_input_ = has_cut_input_ || !open_->custom->is_whole();
  }
  open_.reset();
}

}  // namespace reprise
