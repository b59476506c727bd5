#include "actors/shard/block_file.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <utility>

#include "schema/ids.hpp"

namespace reprise::block_file {
namespace {

constexpr std::array<char, 8> magic{'R', 'P', 'R', 'S', 'B', 'L', 'K', '0' + version};

/// Of plain types only, so that no change to another struct can move a field.
struct Fields {
  std::array<char, 8> magic;
  uint64_t serial;
  uint64_t format;
  uint64_t key_low;
  uint64_t key_high;
  uint64_t bytes;
  uint64_t checksum;
  uint64_t tenant;
  int64_t until_ns;
  float cache_share;
  uint32_t depth;
  uint16_t weight;
  std::array<char, 6> zeros;
  uint64_t header_checksum;

  uint64_t digest() const {
    return stable_hash({reinterpret_cast<const char*>(this), offsetof(Fields, header_checksum)});
  }
};

static_assert(std::endian::native == std::endian::little);

}  // namespace

Header encode(const BlockRecord& record) {
  const Claim& claim = record.rank.claim;
  Fields fields{.magic = magic,
                .serial = record.serial,
                .format = std::to_underlying(record.address.format),
                .key_low = record.address.key.low,
                .key_high = record.address.key.high,
                .bytes = record.bytes,
                .checksum = record.checksum,
                .tenant = claim.tenant,
                .until_ns = Duration(claim.until.time_since_epoch()).count(),
                .cache_share = claim.cache_share,
                .depth = record.rank.depth,
                .weight = claim.weight};
  fields.header_checksum = fields.digest();
  return std::bit_cast<Header>(fields);
}

std::optional<BlockRecord> decode(const Header& header) {
  const auto fields = std::bit_cast<Fields>(header);
  if (fields.magic != magic || fields.header_checksum != fields.digest()) return std::nullopt;
  const Claim claim{fields.tenant, fields.weight, fields.cache_share, WallTime(Duration(fields.until_ns))};
  return BlockRecord{.address = {FormatId{fields.format}, {fields.key_low, fields.key_high}},
                     .rank = {claim, fields.depth},
                     .bytes = fields.bytes,
                     .checksum = fields.checksum,
                     .serial = fields.serial};
}

std::string name_of(uint64_t serial) {
  return fmt::format("{:016x}.block", serial);
}

std::optional<uint64_t> serial_in(std::string_view name) {
  uint64_t serial = 0;
  std::from_chars(name.data(), name.data() + name.size(), serial, 16);
  return serial != 0 && name == name_of(serial) ? std::optional(serial) : std::nullopt;
}

}  // namespace reprise::block_file
