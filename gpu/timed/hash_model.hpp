#pragma once

#include <span>
#include <vector>

#include "gpu/timed/timed_engine.hpp"

namespace reprise {

/// The stand-in for a model and its pool. A token's cell is a hash of the token and of the cell before it.
/// The page of a large block keeps only its latest cell.
class HashModel {
 public:
  /// A running digest of a sequence's full pages, kept from round to round.
  struct Context {
    uint32_t pages = 0;
    uint64_t digest = 0;
  };

  static uint32_t cells_for(uint32_t block_tokens) { return block_tokens <= 16 ? block_tokens : 1; }

  explicit HashModel(TimedOptions options);

  const TimedOptions& options() const { return options_; }
  std::span<uint64_t> page(Page handle);
  /// Appends the slice's samples to `sampled`.
  void run(const Slice& slice, Context& context, std::vector<SampledToken>& sampled);

 private:
  uint64_t& cell(const Slice& slice, uint32_t position);
  SampledToken sample(const Slice& slice, uint32_t position, size_t number, Context& context);

  TimedOptions options_;
  uint32_t page_cells_;
  std::vector<uint64_t> cells_;
};

}  // namespace reprise
