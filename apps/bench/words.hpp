#pragma once

#include <array>
#include <random>
#include <span>
#include <string>

#include "apps/workload/load_generator.hpp"

namespace reprise::bench {

/// Renders a workload's tokens as words that common tokenizers keep whole.
class Words {
 public:
  /// Shuffles the words, so that no server has an earlier run's text in its cache.
  Words();

  std::string render(std::span<const Token> tokens) const;
  /// Every word once.
  std::string all() const;
  /// Text that depends on `random` alone.
  static std::string draw(std::mt19937_64& random, size_t count);

 private:
  std::array<std::string_view, workload::Request::vocab_size> words_;
};

}  // namespace reprise::bench
