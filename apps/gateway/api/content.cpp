#include "apps/gateway/api/content.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <map>

#include "actors/session/backends/upstream/refused_media.hpp"
#include "actors/text/reply_text.hpp"
#include "apps/gateway/api/request_fields.hpp"
#include "schema/util/json_strings.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

std::optional<std::string_view> text_of_part(const Json& part) {
  static const std::map<std::string_view, std::string_view> key_by_type{{"text", "text"},
                                                                        {"input_text", "text"},
                                                                        {"output_text", "text"},
                                                                        {"reasoning_text", "text"},
                                                                        {"summary_text", "text"},
                                                                        {"refusal", "refusal"},
                                                                        {"tool_reference", "tool_name"}};
  const auto found = key_by_type.find(part.at("type").as_string());
  return found == key_by_type.end() ? std::nullopt : std::optional(part.at(found->second).as_string());
}

/// Empty for an image that is a file id on its provider's server.
std::string image_url_of(const Json& part) {
  if (const auto url = part.find("image_url"))
    return url->is(Json::Type::object) ? text_at(*url, "url") : std::string(url->as_string());
  const auto source = part.find("source");
  if (!source || view_at(*source, "type") != "base64") return source ? text_at(*source, "url") : "";
  return fmt::format("data:{};base64,{}", source->at("media_type").as_string(),
                     source->at("data").as_string());
}

std::string as_chat_part(std::string_view url, std::string_view detail) {
  JsonWriter json;
  json.object([&] {
    json.field("type", "image_url");
    json.key("image_url").object([&] {
      json.field("url", url);
      if (detail == "low" || detail == "high") json.field("detail", detail);
    });
  });
  return json.take();
}

void attach(std::string_view identity, std::string part, ChatMessage& message) {
  const auto at = static_cast<uint32_t>(message.content.size());
  message.content += fmt::format("<media {:016x}>", stable_hash(identity.empty() ? part : identity));
  message.attachments.push_back({at, std::move(part)});
}

/// The text in a `data:` URL of a type of text, or in bare base64 that is UTF-8 and no PDF.
std::optional<std::string> text_in_file_data(std::string_view data) {
  constexpr std::string_view encoding = ";base64,";
  const size_t start = data.find(encoding);
  const bool is_bare = start == data.npos;
  if (data.empty() ||
      !(is_bare || data.starts_with("data:text/") || data.starts_with("data:application/json")))
    return std::nullopt;
  const std::string_view digits = data.substr(is_bare ? 0 : start + encoding.size());
  std::string bytes(digits.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(digits.data()), static_cast<int>(digits.size()));
  if (size < 0) return std::nullopt;
  bytes.resize(size);
  while (bytes.ends_with('\0')) bytes.pop_back();  // The padding decodes as zeros.
  std::string text = repair_utf8(bytes);
  if (is_bare && (text != bytes || text.starts_with("%PDF") || text.contains('\0'))) return std::nullopt;
  return text;
}

bool is_unreadable(std::string_view key, const Json& value, const Json& holder) {
  if (key.starts_with("encrypted_") || key == "signature" || key == "fingerprint" || key == "cache_control")
    return true;
  if (!value.is(Json::Type::string)) return value.is(Json::Type::null);
  const std::string_view kind = string_or_empty(holder, "type");
  return value.as_string().starts_with("data:") ||
         (key == "data" && kind != "text" &&
          (!kind.empty() || holder.find("format") || holder.find("mimeType"))) ||
         (key == "result" && kind == "image_generation_call");
}

void write_readable(JsonWriter& json, const Json& value,
                    std::initializer_list<std::string_view> left_out = {}) {
  if (value.is(Json::Type::array)) {
    json.array(
        [&] { std::ranges::for_each(value.items(), [&](const Json& item) { write_readable(json, item); }); });
  } else if (value.is(Json::Type::object)) {
    json.object([&] {
      for (const auto& [key, member] : value.members()) {
        if (!std::ranges::contains(left_out, key) && !is_unreadable(key, member, value))
          write_readable(json.key(key), member);
      }
    });
  } else {
    json.raw(value.dump());
  }
}

}  // namespace

void LeftOut::note(std::string_view type) {
  constexpr size_t max_types = 32;
  constexpr size_t type_bytes = 64;
  if (types_.size() < max_types) types_.insert(repair_utf8(type.substr(0, type_bytes)));
}

void ContentReader::read_part(const Json& part, ChatMessage& message) {
  static const std::set<std::string_view> images{"image", "input_image", "image_url", "computer_screenshot"};
  check_count(++parts_, "parts");
  // vLLM takes a bare string, or an object with no type.
  const bool is_typed = media_ != Media::hashed || (part.is(Json::Type::object) && part.find("type"));
  if (const auto text = is_typed ? text_of_part(part) : std::nullopt) {
    message.content += *text;
    return;
  }
  if (media_ == Media::hashed) return attach(part.dump(), "", message);

  const std::string_view type = part.at("type").as_string();
  if (images.contains(type)) {
    read_image(part, message);
  } else if (type == "document" || type == "search_result") {
    read_document(part, message);
  } else if (type == "file" || type == "input_file") {
    message.content += text_of_file(part);
  } else if (type == "encrypted_content") {
    message.content += text_of_encrypted(part);
  } else if (type.contains("audio") || type.contains("video") || type == "container_upload") {
    message.content += leave_out(part, "A recording or an upload");
  } else {
    message.content += as_note(part);
  }
}

void ContentReader::read(const Json& content, ChatMessage& message) {
  if (content.is(Json::Type::string)) {
    message.content += content.as_string();
    return;
  }
  if (!content.is(Json::Type::array)) throw content.wrong_type("a string or an array of parts");
  for (std::string_view separator; const Json& part : content.items()) {
    message.content += std::exchange(separator, "\n");
    read_part(part, message);
  }
}

std::string ContentReader::text_of(const Json& content) {
  ChatMessage message{.role = Role::system};
  read(content, message);
  return std::move(message.content);
}

std::string ContentReader::text_of_encrypted(const Json& holder) {
  constexpr std::string_view start_of_fernet_token = "gAAAA";
  const std::string_view text = view_at(holder, "encrypted_content");
  return text.starts_with(start_of_fernet_token) ? leave_out(holder, "An encrypted text") : std::string(text);
}

void ContentReader::read_image(const Json& part, ChatMessage& message) {
  const bool is_forwarded =
      media_ == Media::translated && (message.role == Role::user || message.role == Role::tool);
  const std::string url = is_forwarded ? image_url_of(part) : "";
  if (url.empty()) {
    message.content += leave_out(part, "An image");
  } else {
    attach({}, as_chat_part(url, view_at(part, "detail")), message);
  }
}

void ContentReader::read_document(const Json& block, ChatMessage& message) {
  const Json source = block.at("source");
  const bool is_search_result = source.is(Json::Type::string);
  for (const char* key : {"title", is_search_result ? "source" : "context"}) {
    if (const std::string_view line = view_at(block, key); !line.empty())
      message.content.append(line).append("\n");
  }
  if (const auto content = (is_search_result ? block : source).find("content")) {
    read(*content, message);
  } else if (!is_search_result && view_at(source, "type") == "text") {
    message.content += source.at("data").as_string();
  } else {
    message.content += leave_out(block, "A document that is not text, such as a PDF,");
  }
}

std::string ContentReader::text_of_file(const Json& part) {
  const Json file = part.find("file").value_or(part);
  const std::string_view name = view_at(file, "filename");
  const std::optional<std::string> text = text_in_file_data(view_at(file, "file_data"));
  return fmt::format("{}{}{}", name, name.empty() ? "" : "\n",
                     text ? *text : leave_out(part, "A file that is not text, such as a PDF,"));
}

std::string ContentReader::leave_out(const Json& part, std::string_view what) {
  left_out_.note(part.at("type").as_string());
  return left_out_note(what);
}

std::string readable_members(const Json& item) {
  JsonWriter json;
  write_readable(json, item, {"type", "id", "call_id", "tool_use_id", "status"});
  return json.take();
}

std::string as_note(const Json& item) {
  return fmt::format("[{}: {}]", view_at(item, "type"), readable_members(item));
}

}  // namespace reprise
