#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "schema/error.hpp"

namespace reprise {

/// A temporary folder that is removed with this object. Its path is short enough for a socket's.
class ScratchFolder {
 public:
  ScratchFolder() { ensure(mkdtemp(path_.data()) != nullptr, "a temporary folder can be made"); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_ = "/tmp/reprise-XXXXXX";
};

}  // namespace reprise
