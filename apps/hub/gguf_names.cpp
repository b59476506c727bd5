#include "apps/hub/gguf_names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "gpu/model/gguf/gguf_parts.hpp"
#include "schema/util/strings.hpp"

namespace reprise::hub {
namespace {

/// Unsloth's mixes of types have it before their tags.
constexpr std::string_view dynamic_prefix = "ud-";

bool starts_with_type(std::string_view text) {
  constexpr std::array<std::string_view, 8> families{"q", "iq", "tq", "f", "bf", "fp", "mxfp", "nvfp"};
  const std::string_view letters = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  return std::ranges::contains(families, letters) && letters.size() < text.size() &&
         std::isdigit(static_cast<unsigned char>(text[letters.size()])) != 0;
}

/// The last word of `path` that is a type, or nothing.
std::string tag_in(const std::string& path) {
  const std::string lower = lower_case(path);
  std::string tag;
  for (size_t begin = 0; begin < lower.size(); ++begin) {
    const std::string_view before = std::string_view(lower).substr(0, begin);
    const bool starts_word = before.empty() || std::string_view("-._/").contains(before.back());
    if (!starts_word || !starts_with_type(std::string_view(lower).substr(begin))) continue;
    const size_t end = lower.find_first_of("-./", begin);
    const size_t first = before.ends_with(dynamic_prefix) ? begin - dynamic_prefix.size() : begin;
    tag = path.substr(first, end - first);
    begin = end;
  }
  return tag;
}

/// Repositories also hold projectors for images, calibration data and draft models.
bool is_model_file(const std::string& path) {
  const std::string name = lower_case(std::filesystem::path(path).filename().string());
  constexpr std::array draft_prefixes{"mtp-", "eagle3-", "dflash-", "dspark-"};
  // A model that was quantized with an importance matrix may say so beside its type.
  const bool is_calibration = name.contains("imatrix") && tag_in(name).empty();
  return path.ends_with(".gguf") && !name.starts_with('.') && !name.contains("mmproj") && !is_calibration &&
         std::ranges::none_of(draft_prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::vector<std::string> files_below(const std::filesystem::path& folder) {
  constexpr int levels = 2;
  std::vector<std::string> files;
  std::error_code failure;
  std::filesystem::recursive_directory_iterator entry(
      folder, std::filesystem::directory_options::skip_permission_denied, failure);
  for (; !failure && entry != std::default_sentinel; entry.increment(failure)) {
    if (entry.depth() == levels || entry->path().filename().string().starts_with('.'))
      entry.disable_recursion_pending();
    std::error_code ignored;
    if (entry->is_regular_file(ignored)) files.push_back(entry->path().lexically_relative(folder).string());
  }
  return files;
}

GgufChoices::GgufChoices(std::span<const std::string> files) {
  std::set<std::string> first_parts;
  for (const std::string& path : files) {
    if (is_model_file(path)) first_parts.insert(gguf_part_names(path).front());
  }
  for (const std::string& path : first_parts) models_.push_back({path, tag_in(path)});
}

std::vector<std::string> GgufChoices::matching(std::string_view tag) const {
  const auto with = [&](std::string Model::* field, const std::string& wanted) {
    std::vector<std::string> paths;
    for (const Model& model : models_) {
      if (wanted.empty() || lower_case(model.*field) == wanted) paths.push_back(model.path);
    }
    return paths;
  };
  const std::string wanted = lower_case(tag);
  std::vector<std::string> paths = with(&Model::path, wanted);
  if (paths.empty()) paths = with(&Model::tag, wanted);
  return paths;
}

std::string GgufChoices::choose(std::string_view tag) const {
  if (empty()) throw Error::invalid("the model has no GGUF files; for safetensors, leave out the tag");
  const std::vector<std::string> paths = matching(tag);
  if (paths.size() == 1) return paths.front();
  if (paths.empty()) {
    throw Error::invalid(fmt::format("no GGUF file has the tag {}; the choices are: {}", in_quotes(tag),
                                     fmt::join(labels(), ", ")));
  }
  throw Error::invalid(fmt::format("several GGUF files have the tag {}; write one of these in its place: {}",
                                   in_quotes(tag), fmt::join(paths, ", ")));
}

Error GgufChoices::needs_tag(std::string_view model) const {
  const std::vector<std::string> choices = labels();
  const auto usual = std::ranges::find(choices, "q4_k_m", lower_case);
  return Error::invalid(
      fmt::format("the weights are GGUF files, so name one, as in {}:{}; the choices are: {}", model,
                  usual == choices.end() ? choices.front() : *usual, fmt::join(choices, ", ")));
}

std::vector<std::string> GgufChoices::labels() const {
  std::map<std::string, size_t> uses;
  for (const Model& model : models_) ++uses[lower_case(model.tag)];
  std::vector<std::string> labels;
  labels.reserve(models_.size());
  for (const Model& model : models_)
    labels.push_back(!model.tag.empty() && uses[lower_case(model.tag)] == 1 ? model.tag : model.path);
  return labels;
}

}  // namespace reprise::hub
