#include "apps/gateway/api/item_writer.hpp"

#include <algorithm>
#include <span>

#include "actors/text/chat/call_arguments.hpp"
#include "schema/tuning.hpp"

namespace reprise {

ItemWriter::ItemWriter(const char* id_prefix, const ApiRequest& request, ReplyContext context)
    : ReplyWriter(id_prefix, request, std::move(context)),
      retention_(request.calls.front().retention.value_or(std::chrono::seconds())) {}

void ItemWriter::add(size_t /*call*/, const Delta& delta) {
  std::span pieces(delta.tool_calls);
  // The rest of an open tool call comes before the delta's text.
  for (; !pieces.empty() && pieces.front().name.empty(); pieces = pieces.subspan(1))
    extend(Kind::call, pieces.front().arguments);
  extend(Kind::reasoning, delta.reasoning);
  extend(Kind::text, delta.text);
  for (const ToolCallDelta& piece : pieces) {
    if (!piece.name.empty()) open(Kind::call, piece.name, piece.engine_id);
    extend(Kind::call, piece.arguments);
  }

  if (delta.finish == Finish::none) return;
  if (items_.empty()) open(Kind::text);
  finish_ = delta.finish;
  is_context_full_ = delta.is_context_full;
  stop_string_ = delta.stop_string;
  close();
}

uint32_t ItemWriter::written_tokens(const Usage& usage) const {
  if (usage.written_tokens) return *usage.written_tokens;
  if (retention_.count() == 0) return 0;
  const uint32_t in_whole_blocks = usage.prompt_tokens / tuning::block_tokens * tuning::block_tokens;
  return in_whole_blocks - std::min(in_whole_blocks, usage.cached_tokens);
}

void ItemWriter::open(Kind kind, std::string name, std::string engine_id) {
  close();
  items_.push_back(
      {.kind = kind, .index = items_.size(), .name = std::move(name), .engine_id = std::move(engine_id)});
  if (streams()) on_open(items_.back());
}

void ItemWriter::extend(Kind kind, std::string_view piece) {
  if (piece.empty()) return;
  if (items_.empty() || items_.back().kind != kind) open(kind);
  append(items_.back(), piece);
}

void ItemWriter::append(Item& item, std::string_view piece) {
  item.text += piece;
  if (streams()) on_piece(item, piece);
}

void ItemWriter::close() {
  if (items_.empty() || !items_.back().is_open) return;
  Item& item = items_.back();
  if (item.kind == Kind::call) {
    if (item.text.empty()) append(item, unfinished_arguments);
    item.is_broken = !is_json_object(item.text);
  }
  item.is_open = false;
  if (streams()) on_close(item);
}

}  // namespace reprise
