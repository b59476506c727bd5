#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "schema/error.hpp"

namespace reprise {

/// One open file of weights. It is read, not mapped: a map would count as a second copy of the weights, and
/// would kill the process if the file shrank.
class TensorFile {
 public:
  explicit TensorFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }
  /// Several threads may call it at once.
  void read(uint64_t offset, std::span<std::byte> into) const;

  /// An error that reads `<this file>: tensor <name> <problem>`.
  Error invalid(std::string_view name, std::string_view problem) const;

 private:
  std::filesystem::path path_;
  uint64_t size_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace reprise
