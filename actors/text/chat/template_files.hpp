#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "actors/text/jinja/template.hpp"

namespace reprise {

inline constexpr std::array<std::string_view, 7> special_token_names{
    "bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"};

/// The chat templates and special tokens in a model's folder.
struct TemplateFiles {
  jinja::Template without_tools;
  jinja::Template with_tools;
  /// By their names in `special_token_names`.
  std::map<std::string_view, std::string> special_tokens;
};

/// Nothing if the model has no template.
std::optional<TemplateFiles> read_template_files(const std::filesystem::path& folder);

}  // namespace reprise
