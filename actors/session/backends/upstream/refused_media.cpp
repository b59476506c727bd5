#include "actors/session/backends/upstream/refused_media.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "schema/util/json_strings.hpp"
#include "schema/util/json_writer.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

constexpr std::array<std::string_view, 3> modalities{"image", "audio", "video"};

/// The media limit in an error message of vLLM or SGLang.
std::optional<size_t> media_limit_in(std::string_view words) {
  return count_after(words, {"at most ", "exceeds limit "});
}

std::vector<Json> parts_of(const Json& message) {
  const auto content = message.find("content");
  return content && content->is(Json::Type::array) ? content->items() : std::vector<Json>();
}

class MediaRemover {
 public:
  MediaRemover(const std::vector<Json>& messages, const std::string& words) {
    std::ranges::copy_if(modalities, std::back_inserter(refused_),
                         [&](auto name) { return words.contains(name); });
    if (refused_.empty()) refused_.assign(modalities.begin(), modalities.end());
    for (const Json& message : messages)
      excess_ += std::ranges::count_if(parts_of(message), [&](const Json& part) { return is_refused(part); });
    excess_ -= std::min(excess_, media_limit_in(words).value_or(0));
  }

  bool has_work() const { return excess_ > 0; }

  void write_message(JsonWriter& json, const Json& message) {
    const std::vector<Json> parts = parts_of(message);
    if (parts.empty()) return json.raw(message.dump());
    json.object([&] {
      json.members(message, {"content"});
      json.key("content").array(
          [&] { std::ranges::for_each(parts, [&](const Json& part) { write_part(json, part); }); });
    });
  }

 private:
  static std::string_view type_of(const Json& part) {
    return part.is(Json::Type::object) ? string_or_empty(part, "type") : "";
  }

  bool is_refused(const Json& part) const {
    return std::ranges::any_of(refused_, [&](std::string_view name) { return type_of(part).contains(name); });
  }

  void write_part(JsonWriter& json, const Json& part) {
    if (excess_ == 0 || !is_refused(part)) return json.raw(part.dump());
    --excess_;
    json.object([&] {
      json.field("type", "text");
      json.field("text", left_out_note(type_of(part).contains("image") ? "An image" : "A recording"));
    });
  }

  std::vector<std::string_view> refused_;
  size_t excess_ = 0;
};

}  // namespace

std::string left_out_note(std::string_view what) {
  return fmt::format("[{} is left out here, since it cannot be shown to you.]", what);
}

bool is_about_media(const Error& refusal) {
  constexpr std::array phrases{"not a multimodal model",       "only supports text",
                               "input is not supported",       "may be provided in one",
                               "does not support audio input", "does not support image"};
  const std::string words = lower_case(refusal.what());
  return std::ranges::any_of(phrases, [&](const char* wording) { return words.contains(wording); }) ||
         (words.contains(" count ") && words.contains("exceeds limit "));
}

std::optional<std::string> without_refused_media(const Json& body, const Error& refusal) {
  const std::vector<Json> messages = body.at("messages").items();
  MediaRemover remover(messages, lower_case(refusal.what()));
  if (!remover.has_work()) return std::nullopt;
  JsonWriter json;
  json.object([&] {
    json.members(body, {"messages"});
    json.key("messages").array([&] {
      for (const Json& message : messages) remover.write_message(json, message);
    });
  });
  return json.take();
}

}  // namespace reprise
