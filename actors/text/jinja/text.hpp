#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "actors/text/prompt_text.hpp"

namespace reprise::jinja {

class Arena;

/// Who supplied a byte or a value: the model's files, or the request.
enum class TextOrigin : uint8_t { model, request };

/// The origin of something that is made from two others.
constexpr TextOrigin operator|(TextOrigin left, TextOrigin right) {
  return std::max(left, right);
}

/// A view of valid UTF-8 that knows the origin of each of its bytes.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, TextOrigin origin = TextOrigin::model)
      : bytes_(bytes), origin_(origin) {}
  explicit Text(PromptText& buffer) : bytes_(buffer.text), buffer_(&buffer) {}

  std::string_view bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  /// `request` if any byte came from the request.
  TextOrigin origin() const;

  Text substr(size_t offset, size_t count = std::string_view::npos) const {
    Text part = *this;
    part.bytes_ = bytes_.substr(offset, count);
    return part;
  }

  /// Whether this is Jinja's `Markup`, from the `safe` filter: `+` HTML-escapes whatever is added to it.
  bool is_markup() const { return is_markup_; }
  Text as_markup() const {
    Text markup = *this;
    markup.is_markup_ = true;
    return markup;
  }

  /// Calls `visit(bytes, origin)` for each stretch of one origin, in order.
  void for_each_run(const auto& visit) const {
    if (buffer_ == nullptr) return visit(bytes_, origin_);
    const std::string_view whole = buffer_->text;
    const auto& ranges = buffer_->from_request;
    auto done = static_cast<size_t>(bytes_.data() - whole.data());
    const size_t end = done + size();
    const auto visit_up_to = [&](size_t stop, TextOrigin origin) {
      stop = std::min(stop, end);
      if (stop <= done) return;
      visit(whole.substr(done, stop - done), origin);
      done = stop;
    };
    for (auto range = std::ranges::upper_bound(ranges, done, {}, &ByteRange::end);
         range != ranges.end() && done < end; ++range) {
      visit_up_to(range->begin, TextOrigin::model);
      visit_up_to(range->end, TextOrigin::request);
    }
    visit_up_to(end, TextOrigin::model);
  }

  /// Building a text by repeated concatenation takes linear time in all.
  friend Text concatenate(Arena& arena, Text left, Text right);

 private:
  std::string_view bytes_;
  /// Holds the bytes and their origins. Without one, every byte has `origin_`.
  PromptText* buffer_ = nullptr;
  TextOrigin origin_ = TextOrigin::model;
  bool is_markup_ = false;
};

Text concatenate(Arena& arena, Text left, Text right);

/// Builds text from left to right, and charges the arena for it.
class TextBuilder {
 public:
  explicit TextBuilder(Arena& arena) : arena_(arena) {}

  void reserve(size_t bytes) { built_.text.reserve(bytes); }
  void append(std::string_view bytes, TextOrigin origin = TextOrigin::model);
  void append(const Text& text);
  bool empty() const { return built_.text.empty(); }

  /// Leaves the text in the arena.
  Text finish();
  PromptText take() { return std::move(built_); }

 private:
  Arena& arena_;
  PromptText built_;
};

/// A copy of `bytes` that lives in the arena.
Text copy_text(Arena& arena, std::string_view bytes, TextOrigin origin);

}  // namespace reprise::jinja
