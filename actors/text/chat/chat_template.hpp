#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "actors/text/prompt_text.hpp"
#include "schema/chat.hpp"
#include "schema/limits.hpp"
#include "schema/time.hpp"

namespace reprise {

struct TemplateFiles;

/// A model's Jinja chat template, which renders a chat as a prompt. Immutable, thread-safe and cheap to copy.
class ChatTemplate {
 public:
  /// Nothing if the model in `folder` has no template. Throws an `Error` if it is damaged or unsupported.
  static std::optional<ChatTemplate> load(const std::filesystem::path& folder);
  static ChatTemplate from_source(std::string_view source);
  explicit ChatTemplate(const TemplateFiles& files);

  /// `now` is what the template's `strftime_now` returns, in UTC. Throws an `Error` if the template rejects
  /// the chat or takes more than `steps`.
  PromptText render(const Chat& chat, WallTime now, size_t steps = limits::template_steps) const;
  /// A copy that inlines nothing into the messages, and so renders a chat as an upstream engine would.
  ChatTemplate without_inlining() const;

 private:
  struct Loaded;

  PromptText render_whole(const Chat& chat, WallTime now, size_t steps) const;

  std::shared_ptr<const Loaded> loaded_;
};

}  // namespace reprise
