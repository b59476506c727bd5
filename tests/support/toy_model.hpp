#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "actors/text/text_model.hpp"
#include "schema/util/json_writer.hpp"

/// A text model for tests: token `n` below 256 is the byte `n`, so a prompt has as many tokens as bytes.
namespace reprise::toy {

inline constexpr Token start_of_message = 256;
inline constexpr Token end_of_message = 257;
inline constexpr uint32_t vocabulary_size = 258;

inline std::string tokenizer_json() {
  JsonWriter vocabulary;
  vocabulary.object([&] {
    for (int byte = 0; byte < 256; ++byte) vocabulary.field(fmt::format("<0x{:02X}>", byte), byte);
  });
  return fmt::format(R"({{
    "added_tokens": [{{"id": 256, "content": "<|im_start|>", "special": true, "normalized": false}},
                     {{"id": 257, "content": "<|im_end|>", "special": true, "normalized": false}}],
    "decoder": {{"type": "Sequence", "decoders": [{{"type": "ByteFallback"}}, {{"type": "Fuse"}}]}},
    "model": {{"type": "BPE", "byte_fallback": true, "merges": [], "vocab": {}}}}})",
                     vocabulary.text());
}

inline std::shared_ptr<const TextModel> model(const std::string& name = "toy") {
  static const TextModel loaded = [] {
    namespace fs = std::filesystem;
    const fs::path folder = fs::temp_directory_path() / fmt::format("reprise-toy-{}", getpid());
    fs::create_directories(folder);
    fs::copy("tests/actors/text/jinja/templates/tools.jinja", folder / "chat_template.jinja",
             fs::copy_options::overwrite_existing);
    std::ofstream(folder / "tokenizer.json") << tokenizer_json();
    std::ofstream(folder / "tokenizer_config.json") << R"({"eos_token": "<|im_end|>"})";
    TextModel text = *TextModel::load("", folder, 32'768);
    fs::remove_all(folder);
    return text;
  }();
  auto named = std::make_shared<TextModel>(loaded);
  named->name = name;
  return named;
}

/// The toy model, with another chat template.
inline std::shared_ptr<const TextModel> with_template(std::string_view source) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / fmt::format("reprise-template-{}", getpid());
  fs::create_directories(folder);
  std::ofstream(folder / "chat_template.jinja") << source;
  auto changed = std::make_shared<TextModel>(*model());
  changed->chat_template = ChatTemplate::load(folder);
  fs::remove_all(folder);
  return changed;
}

}  // namespace reprise::toy
