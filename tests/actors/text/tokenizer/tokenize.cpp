// Runs a tokenizer for the Python tests. A model is a folder or a GGUF file.
//
//     tokenize MODEL encode      a line of JSON for each prompt, encoded afresh and by one `PromptEncoder`
//     tokenize MODEL splits      the same, with each prompt encoded in parts, at every split point
//     tokenize MODEL describe    what each token decodes to
//     tokenize MODEL time FILE   how long loading and encoding take

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <iostream>
#include <span>

#include "actors/text/gguf/gguf_tokenizer.hpp"
#include "actors/text/tokenizer/pipeline.hpp"
#include "actors/text/tokenizer/prompt_encoder.hpp"
#include "gpu/model/gguf/gguf_parts.hpp"
#include "schema/util/file.hpp"

namespace reprise {
namespace {

std::string tokenizer_json(const std::filesystem::path& model) {
  if (!is_gguf(model)) return read_file(model / "tokenizer.json");
  const GgufHeader header = GgufHeader::load(model);
  return tokenizer_json_of(GgufVocabulary(header));
}

Tokenizer load_tokenizer(const std::filesystem::path& model) {
  return is_gguf(model) ? Tokenizer::from_json(tokenizer_json(model)) : Tokenizer::load(model);
}

PromptText read_prompt(const Json& request) {
  PromptText prompt{.text = std::string(request.at("text").as_string())};
  for (const Json& range : request.at("from_request").items()) {
    prompt.from_request.push_back({range.items()[0].as_uint32(), range.items()[1].as_uint32()});
  }
  return prompt;
}

void print_encodings(const std::filesystem::path& model) {
  const auto tokenizer = std::make_shared<const Tokenizer>(load_tokenizer(model));
  PromptEncoder encoder(tokenizer);
  for (std::string line; std::getline(std::cin, line);) {
    const JsonDocument request(line);
    const PromptText prompt = read_prompt(request.root());
    const AddSpecialTokens add_special_tokens =
        request.root().at("framed").as_bool() ? AddSpecialTokens::yes : AddSpecialTokens::no;
    const EncodedPrompt resumed = encoder.encode(prompt, add_special_tokens);
    fmt::println(R"({{"tokens": {}, "resumed": {}, "tokenized_bytes": {}}})",
                 tokenizer->encode(prompt, add_special_tokens), resumed.tokens, resumed.tokenized_bytes);
  }
}

void print_encodings_in_parts(const std::filesystem::path& model) {
  const tokenizing::Pipeline pipeline(JsonDocument(tokenizer_json(model)).root());
  tokenizing::Bpe::Scratch scratch;
  for (std::string line; std::getline(std::cin, line);) {
    const PromptText prompt = read_prompt(JsonDocument(line).root());
    const tokenizing::PromptView whole(prompt);
    Tokens tokens;
    size_t parts = 0;
    for (size_t done = 0; done < prompt.text.size(); ++parts) {
      const size_t split_point = pipeline.find_split_point(whole, done + 1);
      pipeline.encode(whole.part({done, split_point}, tokenizing::SegmentStart::mid_segment), scratch,
                      tokens);
      done = split_point;
    }
    fmt::println(R"({{"tokens": {}, "parts": {}}})", tokens, parts);
  }
}

void print_description(const std::filesystem::path& model) {
  const Tokenizer tokenizer = load_tokenizer(model);
  std::vector<std::string> hex;
  Tokens controls;
  for (Token token = 0; token < tokenizer.size(); ++token) {
    hex.push_back(fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(tokenizer.bytes(token))), "")));
    if (tokenizer.is_control(token)) controls.push_back(token);
  }
  fmt::println(R"({{"hex": {}, "controls": {}, "strips_leading_space": {}}})", hex, controls,
               tokenizer.strips_leading_space());
}

double milliseconds_of(const auto& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void print_times(const std::filesystem::path& model, const std::filesystem::path& text_file) {
  std::shared_ptr<const Tokenizer> tokenizer;
  const double load_ms =
      milliseconds_of([&] { tokenizer = std::make_shared<Tokenizer>(load_tokenizer(model)); });
  PromptText prompt{.text = read_file(text_file)};
  PromptEncoder encoder(tokenizer);
  const double first_ms = milliseconds_of([&] { encoder.encode(prompt, AddSpecialTokens::no); });
  const double megabytes_per_s = static_cast<double>(prompt.text.size()) / first_ms / 1000;
  prompt.text += " One more sentence.";
  const double next_ms = milliseconds_of([&] { encoder.encode(std::move(prompt), AddSpecialTokens::no); });
  fmt::println("load {:.0f} ms, encode {:.0f} ms ({:.1f} MB/s), with a sentence appended {:.2f} ms", load_ms,
               first_ms, megabytes_per_s, next_ms);
}

void run(const std::vector<std::string>& arguments) {
  const std::string& command = arguments.at(1);
  if (command == "encode") return print_encodings(arguments[0]);
  if (command == "splits") return print_encodings_in_parts(arguments[0]);
  if (command == "describe") return print_description(arguments[0]);
  if (command == "time") return print_times(arguments[0], arguments.at(2));
  throw Error::invalid("no such command: " + command);
}

}  // namespace
}  // namespace reprise

int main(int count, char** arguments) try {
  reprise::run({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
