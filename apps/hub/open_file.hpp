#pragma once

#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>

#include "schema/error.hpp"

namespace reprise::hub {

/// A file that is open for reading and writing. Every failure is an `Error` that names it.
class OpenFile {
 public:
  /// Makes the file and its folder, if they are not there.
  explicit OpenFile(std::filesystem::path path);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void clear();
  /// In hexadecimal.
  std::string sha256(const std::stop_token& stop) const;
  /// Gives the file its final name once its content is on the disk, so that a crash never leaves half of it
  /// there.
  void publish_as(const std::filesystem::path& final_path);

  /// Takes the lock that `huggingface_hub` takes, until the file is closed. False if another has it.
  bool try_lock();

 private:
  Error failure(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace reprise::hub
