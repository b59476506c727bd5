#include "tests/fuzz/target.hpp"

#include <fmt/format.h>

#include <gtest/gtest.h>
#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "schema/error.hpp"
#include "schema/util/file.hpp"
#include "tests/formats/hex.hpp"

namespace reprise::fuzz {
namespace {

namespace fs = std::filesystem;

struct ScratchFolder {
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path = fs::temp_directory_path() / fmt::format("reprise-fuzz-{}", getpid());
};

}  // namespace

std::span<const Target> targets() {
  static const fs::path seeds = "tests/fuzz/seeds";
  static const fs::path formats = "tests/formats";
  static const std::vector<Target> all{
      {"requests", read_requests, {seeds / "requests"}, 200},
      {"http", read_http, {seeds / "http"}, 3000},
      {"templates", read_template, {seeds / "templates", "tests/actors/text/jinja/templates"}, 2000},
      {"tokenizers", read_tokenizer, {seeds / "tokenizers"}, 500},
      {"schemas", read_schema, {seeds / "schemas"}, 1000},
      {"grammars", read_text_grammar, {seeds / "grammars"}, 1000},
      {"replies", read_reply, {seeds / "replies"}, 1000},
      {"model_files", read_model_file, {seeds / "model_files"}, 2000},
      {"gguf", read_gguf, {seeds / "gguf"}, 2000, false},
      {"traces", read_trace_file, {formats / "traces"}, 1000},
      {"cluster_files", read_settings_file, {formats / "settings"}, 500},
      {"disk_blocks", read_disk_block, {formats / "disk-1"}, 300, false},
      {"kv_events", read_kv_events, {seeds / "kv_events"}, 5000, false},
      {"packets", read_packet, {formats / "link-4"}, 5000, false},
      {"messages", read_tampered_messages, {seeds / "messages"}, 200, false},
  };
  return all;
}

std::optional<std::string> Target::refusal_of(std::string_view input) const {
  logged_errors();
  try {
    read(input);
    return std::nullopt;
  } catch (const Error& refusal) {
    EXPECT_STRNE(refusal.what(), "");
    EXPECT_NE(refusal.remedy(), Remedy::report_bug) << refusal.what();
    return refusal.what();
  }
}

std::vector<std::string> Target::seeds() const {
  std::vector<std::string> inputs;
  for (const fs::path& folder : seed_folders) {
    for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {}))
      inputs.push_back(file.extension() == ".hex" ? read_hex_file(file) : read_file(file));
  }
  return inputs;
}

size_t logged_errors() {
  static size_t errors = 0;
  static const auto counter = std::make_shared<spdlog::logger>(
      "fuzz", std::make_shared<spdlog::sinks::callback_sink_st>(
                  [](const auto& line) { errors += line.level == spdlog::level::err; }));
  spdlog::set_default_logger(counter);
  return errors;
}

fs::path scratch_file(const fs::path& name, std::string_view content) {
  static const ScratchFolder folder;
  const fs::path file = folder.path / name;
  fs::create_directories(file.parent_path());
  // Truncating would make ext4 write the file to its disk.
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace reprise::fuzz
