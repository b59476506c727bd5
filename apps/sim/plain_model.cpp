#include "apps/sim/plain_model.hpp"

#include <fmt/format.h>

#include "schema/util/json_writer.hpp"

namespace reprise::sim::plain_model {
namespace {

constexpr Token end_of_message = vocabulary_size - 1;

Tokenizer byte_tokenizer() {
  JsonWriter vocabulary;
  vocabulary.object([&] {
    for (int byte = 0; byte < 256; ++byte) vocabulary.field(fmt::format("<0x{:02X}>", byte), byte);
  });
  return Tokenizer::from_json(fmt::format(R"({{
    "added_tokens": [{{"id": 256, "content": "<|im_start|>", "special": true, "normalized": false}},
                     {{"id": 257, "content": "<|im_end|>", "special": true, "normalized": false}}],
    "decoder": {{"type": "Sequence", "decoders": [{{"type": "ByteFallback"}}, {{"type": "Fuse"}}]}},
    "model": {{"type": "BPE", "byte_fallback": true, "merges": [], "vocab": {}}}}})",
                                          vocabulary.text()));
}

}  // namespace

std::shared_ptr<const TextModel> make(uint32_t context_tokens, uint32_t block_tokens) {
  static const auto tokenizer = std::make_shared<const Tokenizer>(byte_tokenizer());
  static const auto chat_template = ChatTemplate::from_source(
      "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
      "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}");
  return std::make_shared<const TextModel>(TextModel{.name = name,
                                                     .context_tokens = context_tokens,
                                                     .tokenizer = tokenizer,
                                                     .chat_template = chat_template,
                                                     .end_tokens = {end_of_message},
                                                     .block_tokens = block_tokens});
}

}  // namespace reprise::sim::plain_model
