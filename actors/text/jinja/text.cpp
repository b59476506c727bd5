#include "actors/text/jinja/text.hpp"

#include "actors/text/jinja/arena.hpp"

namespace reprise::jinja {

namespace {

void append_run(Arena& arena, PromptText& buffer, std::string_view bytes, TextOrigin origin) {
  if (bytes.empty()) return;
  arena.spend_on_bytes(bytes.size());
  arena.allocate(bytes.size());
  const size_t begin = buffer.text.size();
  buffer.text.append(bytes);
  if (origin == TextOrigin::model) return;

  auto& ranges = buffer.from_request;
  if (!ranges.empty() && ranges.back().end == begin) {
    ranges.back().end = buffer.text.size();
  } else {
    arena.allocate(sizeof(ByteRange));
    ranges.push_back({begin, buffer.text.size()});
  }
}

void append_text(Arena& arena, PromptText& buffer, const Text& text) {
  text.for_each_run(
      [&](std::string_view bytes, TextOrigin origin) { append_run(arena, buffer, bytes, origin); });
}

}  // namespace

TextOrigin Text::origin() const {
  if (buffer_ == nullptr || empty()) return origin_;
  const auto begin = static_cast<size_t>(bytes_.data() - buffer_->text.data());
  const auto range = std::ranges::upper_bound(buffer_->from_request, begin, {}, &ByteRange::end);
  const bool overlaps = range != buffer_->from_request.end() && range->begin < begin + size();
  return overlaps ? TextOrigin::request : TextOrigin::model;
}

Text concatenate(Arena& arena, Text left, Text right) {
  // Views of a buffer stay valid while it grows within its capacity, and none of them sees the new bytes.
  PromptText* buffer = left.buffer_;
  const bool grows_in_place = buffer != nullptr && buffer != right.buffer_ &&
                              left.bytes_.data() + left.size() == buffer->text.data() + buffer->text.size() &&
                              right.size() <= buffer->text.capacity() - buffer->text.size();
  const size_t size = left.size() + right.size();
  if (!grows_in_place) {
    buffer = &arena.keep(PromptText{});
    arena.allocate(size / 2);
    buffer->text.reserve(size + size / 2);
    append_text(arena, *buffer, left);
  }
  append_text(arena, *buffer, right);
  return Text(*buffer).substr(buffer->text.size() - size);
}

void TextBuilder::append(std::string_view bytes, TextOrigin origin) {
  append_run(arena_, built_, bytes, origin);
}

void TextBuilder::append(const Text& text) {
  append_text(arena_, built_, text);
}

Text TextBuilder::finish() {
  return Text(arena_.keep(take()));
}

Text copy_text(Arena& arena, std::string_view bytes, TextOrigin origin) {
  TextBuilder copy(arena);
  copy.append(bytes, origin);
  return copy.finish();
}

}  // namespace reprise::jinja
