#include "actors/text/chat/template_files.hpp"

#include "schema/util/file.hpp"
#include "schema/util/json.hpp"

namespace reprise {

namespace {

using std::filesystem::path;

struct NamedTemplates {
  std::optional<jinja::Template> standard;
  std::optional<jinja::Template> tool_use;
};

/// A dangling symlink counts as present, so that it is reported and not skipped.
bool is_present(const path& file) {
  std::error_code ignored;
  return std::filesystem::symlink_status(file, ignored).type() != std::filesystem::file_type::not_found;
}

jinja::Template compile(std::string_view source, const std::string& place) {
  try {
    return jinja::Template(source);
  } catch (const Error& error) {
    throw error.within(place);
  }
}

std::optional<jinja::Template> template_in_file(const path& file) {
  if (!is_present(file)) return std::nullopt;
  return compile(read_file(file), file.string());
}

NamedTemplates templates_in_json(const path& file) {
  if (!is_present(file)) return {};
  const auto document = JsonDocument::load(file);
  const auto entry = document.root().find("chat_template");
  if (!entry) return {};
  const std::string place = file.string() + ": chat_template";
  if (entry->is(Json::Type::string)) return {.standard = compile(entry->as_string(), place)};
  if (!entry->is(Json::Type::array)) throw entry->wrong_type("a string or an array of named templates");

  NamedTemplates found;
  for (const Json& named : entry->items()) {
    const std::string_view name = named.at("name").as_string();
    if (name != "default" && name != "tool_use") continue;
    (name == "default" ? found.standard : found.tool_use) =
        compile(named.at("template").as_string(), place + " " + in_quotes(name));
  }
  if (!found.standard) throw entry->invalid(R"(has no template named "default")");
  return found;
}

NamedTemplates find_templates(const path& folder) {
  if (auto standard = template_in_file(folder / "chat_template.jinja")) {
    return {std::move(standard), template_in_file(folder / "additional_chat_templates" / "tool_use.jinja")};
  }
  const NamedTemplates found = templates_in_json(folder / "chat_template.json");
  return found.standard ? found : templates_in_json(folder / "tokenizer_config.json");
}

/// Does not overwrite a token that is already set.
void add_special_tokens(const path& file, std::map<std::string_view, std::string>& tokens) {
  if (!is_present(file)) return;
  const auto document = JsonDocument::load(file);
  for (const std::string_view name : special_token_names) {
    if (const auto token = document.root().find(name)) {
      tokens.emplace(name, (token->is(Json::Type::object) ? token->at("content") : *token).as_string());
    }
  }
}

}  // namespace

std::optional<TemplateFiles> read_template_files(const path& folder) {
  const NamedTemplates found = find_templates(folder);
  if (!found.standard) return std::nullopt;
  TemplateFiles files{.without_tools = *found.standard,
                      .with_tools = found.tool_use.value_or(*found.standard)};
  add_special_tokens(folder / "tokenizer_config.json", files.special_tokens);
  add_special_tokens(folder / "special_tokens_map.json", files.special_tokens);
  return files;
}

}  // namespace reprise
