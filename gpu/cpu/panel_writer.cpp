#include "gpu/cpu/panel_writer.hpp"

#include <array>
#include <cstring>
#include <span>

namespace reprise::cpu {
namespace {

/// Copies a row's bytes into a column of a panel, `Terms` at a time.
template <size_t Terms>
void place_in_column(std::span<const std::byte> row, size_t column, uint8_t* panel) {
  const std::byte* from = row.data();
  const size_t size = row.size();
#pragma GCC unroll 8
  for (size_t term = 0; term < size; term += Terms)
    std::memcpy(panel + term * panel_columns + column * Terms, from + term, Terms);
}

template <size_t Bits>
void pack_runs(std::span<const uint8_t> lines, std::byte* into) {
  constexpr size_t run_lines = BitPlanes{Bits}.run_lines();
  std::array<uint8_t, run_lines * line_bytes> run;
  for (size_t first = 0; first < lines.size(); first += run.size()) {
    std::memcpy(run.data(), &lines[first], run.size());
    std::array<uint8_t, run.size() * Bits / 8> packed{};
#pragma GCC unroll 8
    for (size_t line = 0; line < run_lines; ++line) {
      for (size_t i = 0; i < line_bytes; ++i) {
        const uint8_t value = run[line * line_bytes + i];
        packed[line / 2 * line_bytes + i] |= static_cast<uint8_t>((value & 15) << line % 2 * 4);
        if constexpr (Bits > 4)
          packed[run_lines / 2 * line_bytes + i] |= static_cast<uint8_t>(value >> 4 << line * (Bits - 4));
      }
    }
    std::memcpy(into, packed.data(), packed.size());
    into += packed.size();
  }
}

/// As `BitPlanes` describes.
void pack_lines(size_t bits, std::span<const uint8_t> lines, std::byte* into) {
  if (bits == 4) return pack_runs<4>(lines, into);
  if (bits == 5) return pack_runs<5>(lines, into);
  if (bits == 6) return pack_runs<6>(lines, into);
  if (bits == 8) std::memcpy(into, lines.data(), lines.size());
}

}  // namespace

PanelWriter::PanelWriter(const Quantization& quantization, size_t inputs, std::byte* panels)
    : quantization_(quantization),
      layout_(quantization),
      groups_(layout_.groups(inputs)),
      panel_(panels),
      codes_(groups_ * quantization.group_size * panel_columns),
      sub_scales_(groups_ * quantization.group_sub_scales() * panel_columns) {}

void PanelWriter::add(const QuantizedRow& row) {
  const auto codes = std::as_bytes(std::span(row.codes));
  if (layout_.word_terms() == 4) place_in_column<4>(codes, column_, codes_.data());
  if (layout_.word_terms() == 2) place_in_column<2>(codes, column_, codes_.data());
  if (layout_.word_terms() == 1) place_in_column<1>(codes, column_, codes_.data());
  place_in_column<1>(std::as_bytes(std::span(row.sub_scales)), column_, sub_scales_.data());

  const auto place_in_groups = [&]<class Stored>(const auto& values, size_t offset) {
    std::byte* into = panel_ + offset + column_ * sizeof(Stored);
    for (const auto bits : values) {
      const auto value = static_cast<Stored>(bits);
      std::memcpy(into, &value, sizeof value);
      into += layout_.group_bytes;
    }
  };
  if (layout_.scale_bytes == 1) place_in_groups.operator()<uint8_t>(row.scales, 0);
  if (layout_.scale_bytes == 2) place_in_groups.operator()<uint16_t>(row.scales, 0);
  if (layout_.scale_bytes == 4) place_in_groups.operator()<uint32_t>(row.scales, 0);
  place_in_groups.operator()<uint16_t>(row.minimums, layout_.minimums_offset);

  if (++column_ == panel_columns) write_panel();
}

void PanelWriter::finish() {
  // The other columns keep the codes of the panel before, but their scales are zero.
  if (column_ > 0) write_panel();
}

void PanelWriter::write_panel() {
  const auto part_of = [&](std::span<const uint8_t> all, size_t group) {
    return all.subspan(group * (all.size() / groups_), all.size() / groups_);
  };
  for (size_t group = 0; group < groups_; ++group, panel_ += layout_.group_bytes) {
    pack_lines(quantization_.sub_scale_bits, part_of(sub_scales_, group), panel_ + layout_.sub_scales_offset);
    pack_lines(quantization_.code_bits, part_of(codes_, group), panel_ + layout_.codes_offset);
  }
  column_ = 0;
}

}  // namespace reprise::cpu
