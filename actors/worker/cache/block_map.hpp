#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <type_traits>

#include "schema/block_key.hpp"

namespace reprise {

struct BlockKeyHash : std::hash<BlockKey> {
  using is_avalanching = std::true_type;  // NOLINT(readability-identifier-naming): Boost's name
};

/// A flat hash map by block key. A cached prompt looks up thousands of blocks, so each costs one read of
/// memory, and no allocation. An insertion may move the other entries.
template <class Value>
using BlockMap = boost::unordered_flat_map<BlockKey, Value, BlockKeyHash>;

}  // namespace reprise
