#include "gpu/model/gguf/gguf_parts.hpp"

#include <fmt/format.h>

#include <charconv>

#include "schema/limits.hpp"

namespace reprise {
namespace {

std::string part_name(std::string_view stem, uint32_t number, uint32_t count) {
  return fmt::format("{}-{:05}-of-{:05}.gguf", stem, number, count);
}

/// 0 if there is none.
uint32_t leading_number(std::string_view text) {
  uint32_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

bool is_gguf(const std::filesystem::path& model) {
  std::error_code ignored;
  if (std::filesystem::is_directory(model, ignored)) return false;
  // Some stores name their files by hash.
  return model.extension() == ".gguf" || std::filesystem::is_regular_file(model, ignored);
}

std::vector<std::string> gguf_part_names(std::string_view name) {
  constexpr std::string_view pattern = "-NNNNN-of-CCCCC.gguf";
  if (name.size() < pattern.size()) return {std::string(name)};
  const std::string_view stem = name.substr(0, name.size() - pattern.size());
  const uint32_t number = leading_number(name.substr(stem.size() + pattern.find('N')));
  const uint32_t count = leading_number(name.substr(stem.size() + pattern.find('C')));
  if (number == 0 || number > count || name != part_name(stem, number, count)) return {std::string(name)};
  if (count > limits::gguf_parts)
    throw Error::invalid(fmt::format("{}: a model may have at most {} parts", name, limits::gguf_parts));

  std::vector<std::string> names;
  for (uint32_t part = 1; part <= count; ++part) names.push_back(part_name(stem, part, count));
  return names;
}

GgufParts::GgufParts(std::string_view name, const ReadHeader& read_header) {
  const std::vector<std::string> names = gguf_part_names(name);
  for (const std::string& part : names) add(read_header(part), names.size());
  if (names.size() == 1) return;

  for (const GgufHeader& header : headers_) {
    const GgufValue total = header.at("split.tensors.count");
    if (total.as_uint32() != part_of_.size()) {
      throw total.invalid(fmt::format("is {}, but the parts have {} tensors: they do not belong together",
                                      total.as_uint32(), part_of_.size()));
    }
  }
}

void GgufParts::add(GgufHeader header, size_t parts) {
  const auto stated = [&](std::string_view key) {
    const auto value = header.find(key);
    return value ? uint64_t{value->as_uint32()} : 0;
  };
  // A file that was merged from parts has a count of 0.
  const uint64_t count = std::max<uint64_t>(stated("split.count"), 1);
  const uint64_t number = stated("split.no") + 1;
  if (parts == 1 && count > 1) {
    throw header.invalid(fmt::format("this is part {} of {} of a split model, so its name must end in {}",
                                     number, count, part_name("", number, count)));
  }
  if (count != parts || number != headers_.size() + 1)
    throw header.invalid(fmt::format("its metadata says that it is part {} of {}", number, count));

  for (const auto& [tensor, info] : header.tensors()) {
    if (const GgufHeader* other = part_with(tensor))
      throw header.invalid(fmt::format("tensor {} is also in {}", in_quotes(tensor), other->source()));
    part_of_.emplace(tensor, headers_.size());
  }
  headers_.push_back(std::move(header));
}

GgufParts GgufParts::load(const std::filesystem::path& path) {
  return {path.string(), GgufHeader::load};
}

const GgufHeader* GgufParts::part_with(std::string_view tensor) const {
  const auto found = part_of_.find(tensor);
  return found == part_of_.end() ? nullptr : &headers_[found->second];
}

}  // namespace reprise
