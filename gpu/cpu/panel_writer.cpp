#include "gpu/cpu/panel_writer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace reprise::cpu {
namespace {

/// The codes that are rearranged at a time, of each row.
constexpr size_t stretch_terms = 32;
using Lines = std::array<uint8_t, stretch_terms * panel_columns>;

/// Puts `Terms` codes of each row in turn, and then the next `Terms` of each.
template <size_t Terms>
void interleave(const uint8_t* __restrict rows, size_t row_stride, uint8_t* __restrict lines) {
  for (size_t column = 0; column < panel_columns; ++column, rows += row_stride, lines += Terms) {
#pragma GCC unroll 32
    for (size_t term = 0; term < stretch_terms; term += Terms)
      std::memcpy(lines + term * panel_columns, rows + term, Terms);
  }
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
      // An odd number of cache lines spreads the rows over the cache's sets.
      row_stride_((divide_up(groups_ * quantization.group_size, line_bytes) | 1) * line_bytes),
      codes_(row_stride_ * panel_columns),
      sub_scales_(groups_ * quantization.group_sub_scales() * panel_columns) {}

void PanelWriter::add(const QuantizedRow& row) {
  std::ranges::copy(row.codes, &codes_[column_ * row_stride_]);
  for (size_t i = 0; const int8_t value : row.sub_scales)
    sub_scales_[i++ * panel_columns + column_] = static_cast<uint8_t>(value);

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
  const auto interleave_terms = layout_.word_terms() == 4   ? interleave<4>
                                : layout_.word_terms() == 2 ? interleave<2>
                                                            : interleave<1>;
  const size_t sub_scales = sub_scales_.size() / groups_;
  for (size_t group = 0; group < groups_; ++group, panel_ += layout_.group_bytes) {
    pack_lines(quantization_.sub_scale_bits, std::span(sub_scales_).subspan(group * sub_scales, sub_scales),
               panel_ + layout_.sub_scales_offset);
    for (size_t term = 0; term < layout_.group_size; term += stretch_terms) {
      Lines lines;
      interleave_terms(&codes_[group * layout_.group_size + term], row_stride_, lines.data());
      pack_lines(quantization_.code_bits, lines,
                 panel_ + layout_.codes_offset + BitPlanes{quantization_.code_bits}.bytes(term));
    }
  }
  column_ = 0;
}

}  // namespace reprise::cpu
