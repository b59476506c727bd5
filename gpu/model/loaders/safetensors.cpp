#include "gpu/model/loaders/safetensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "schema/limits.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

std::optional<ElementType> element_type(std::string_view name) {
  if (name == "BF16") return ElementType::bf16;
  if (name == "F16") return ElementType::f16;
  if (name == "F32") return ElementType::f32;
  return std::nullopt;
}

}  // namespace

SafetensorsFile::SafetensorsFile(std::filesystem::path location) : TensorFile(std::move(location)) {
  const std::string header = read_header();
  const uint64_t data_begin = sizeof(uint64_t) + header.size();
  const JsonDocument document(header, path().string());
  for (const auto& [name, fields] : document.root().members()) {
    if (name == "__metadata__") continue;
    const auto offsets = fields.at("data_offsets").items();
    if (offsets.size() != 2) throw invalid(name, "must have two data_offsets");
    Entry entry{.type = std::string(fields.at("dtype").as_string()),
                .begin = data_begin + offsets[0].as_int(0),
                .end = data_begin + offsets[1].as_int(offsets[0].as_int())};
    for (const Json extent : fields.at("shape").items()) entry.shape.push_back(extent.as_uint32());
    if (!entries_.emplace(name, std::move(entry)).second) throw invalid(name, "is listed twice");
  }
  check_extents();
}

std::string SafetensorsFile::read_header() {
  uint64_t header_bytes = 0;
  read(0, std::as_writable_bytes(std::span(&header_bytes, 1)));
  if (header_bytes > std::min<uint64_t>(size() - sizeof header_bytes, limits::safetensors_header_bytes)) {
    throw Error::invalid(
        fmt::format("{} is not a safetensors file: it has {} bytes and claims a header of {}",
                    path().string(), size(), header_bytes));
  }
  std::string header(header_bytes, '\0');
  read(sizeof header_bytes, std::as_writable_bytes(std::span(header)));
  return header;
}

void SafetensorsFile::check_extents() const {
  std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> extents;
  extents.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) extents.emplace_back(entry.begin, entry.end, name);
  std::ranges::sort(extents);

  uint64_t previous_end = 0;
  std::string_view previous_name;
  for (const auto& [begin, end, name] : extents) {
    if (end > size()) {
      throw invalid(name, fmt::format("ends at byte {} of {}: the file is truncated", end, size()));
    }
    if (begin < previous_end) throw invalid(name, "overlaps " + in_quotes(previous_name));
    previous_end = end;
    previous_name = name;
  }
}

const SafetensorsFile::Entry& SafetensorsFile::entry_of(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw invalid(name, "is missing");
  return found->second;
}

void SafetensorsFile::check_shape(const std::string& name, const std::vector<uint32_t>& shape,
                                  uint64_t element_bytes) const {
  const Entry& entry = entry_of(name);
  if (entry.shape != shape) {
    throw invalid(name, fmt::format("has shape {}, but config.json implies {}", entry.shape, shape));
  }
  const uint64_t bytes = std::ranges::fold_left(shape, element_bytes, std::multiplies{});
  if (entry.end - entry.begin != bytes) {
    throw invalid(name, fmt::format("has {} bytes, but its shape needs {}", entry.end - entry.begin, bytes));
  }
}

Tensor SafetensorsFile::find(const std::string& name, const std::vector<uint32_t>& shape) {
  const Entry& entry = entry_of(name);
  const auto type = element_type(entry.type);
  if (!type) {
    throw invalid(name, fmt::format("has dtype {}, which is not supported (only BF16, F16, F32 and, in the "
                                    "linear layers of an FP8 model, F8_E4M3)",
                                    in_quotes(entry.type)));
  }
  check_shape(name, shape, bytes_of(*type, 1));
  return {this, name, *type, entry.begin, rows_of(shape), shape.empty() ? 1 : shape.back()};
}

uint64_t SafetensorsFile::find_bytes(const std::string& name, const std::vector<uint32_t>& shape,
                                     std::string_view dtype) const {
  const Entry& entry = entry_of(name);
  if (entry.type != dtype)
    throw invalid(name, fmt::format("has dtype {}, not {}", in_quotes(entry.type), dtype));
  check_shape(name, shape, 1);
  return entry.begin;
}

}  // namespace reprise
