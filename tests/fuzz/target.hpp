#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Every reader of bytes from outside, as a function that libFuzzer or a seeded test can call.
namespace reprise::fuzz {

struct Target {
  /// Why the input was refused, if it was. A refusal is an `Error`: any other exception is a test's failure.
  std::optional<std::string> refusal_of(std::string_view input) const;
  /// Inputs that it accepts. A file named `.hex` holds its bytes as digits, between comments.
  std::vector<std::string> seeds() const;

  std::string_view name;
  /// Reads one input, and expects what must hold of whatever comes of it.
  void (*read)(std::string_view input);
  std::vector<std::filesystem::path> seed_folders;
  /// How many mutants make a quick test.
  size_t quick_mutants = 0;
  bool is_text = true;
};

std::span<const Target> targets();

/// How many errors have been logged, as when an actor fails. Nothing is shown of the log.
size_t logged_errors();

/// Writes a file in a folder that lasts as long as the process.
std::filesystem::path scratch_file(const std::filesystem::path& name, std::string_view content);

void read_requests(std::string_view input);
void read_http(std::string_view input);
void read_template(std::string_view input);
void read_tokenizer(std::string_view input);
void read_schema(std::string_view input);
void read_text_grammar(std::string_view input);
void read_reply(std::string_view input);
void read_model_file(std::string_view input);
void read_gguf(std::string_view input);
void read_disk_block(std::string_view input);
void read_trace_file(std::string_view input);
void read_settings_file(std::string_view input);
void read_kv_events(std::string_view input);
void read_packet(std::string_view input);
void read_tampered_messages(std::string_view input);

}  // namespace reprise::fuzz
