#pragma once

#include <unordered_map>
#include <vector>

#include "apps/workload/workload.hpp"
#include "schema/util/json.hpp"

namespace reprise::workload {

/// Finds the pieces that a trace's `hash_ids` name, and adds those that are new. An id means the same piece
/// only after the same ids.
class PieceNames {
 public:
  /// The piece that ends a list of ids. A new one that lies within `opening` is that piece of it.
  Piece resolve(PromptTree& tree, const Json& hash_ids, const std::vector<Piece>& opening = {}) {
    size_t length = 0;
    Piece piece = Piece::none;
    for (const Json& item : hash_ids.items()) {
      const uint64_t id = item.as_bits();
      // Most of a prompt is the one before it.
      if (length < last_.size() && last_[length].id != id) last_.resize(length);
      if (length == last_.size()) {
        const auto [named, is_new] = pieces_.try_emplace(stable_hash(id, std::to_underlying(piece)));
        if (is_new) named->second = length < opening.size() ? opening[length] : tree.add(piece);
        last_.push_back({id, named->second});
      }
      piece = last_[length++].piece;
    }
    return piece;
  }

 private:
  struct Named {
    uint64_t id = 0;
    Piece piece{};
  };

  std::unordered_map<uint64_t, Piece> pieces_;
  std::vector<Named> last_;
};

}  // namespace reprise::workload
