#include "gpu/model/gguf/gguf_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <tuple>
#include <utility>

#include "gpu/model/gguf/bytes.hpp"
#include "gpu/model/gguf/tensor_types.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

constexpr uint64_t first_range_bytes = uint64_t{1} << 20;
constexpr uint32_t default_alignment = 32;
constexpr uint32_t most_dimensions = 4;

/// The header goes on beyond the bytes at hand.
struct PrefixEnded : std::exception {};

}  // namespace

class GgufHeader::Parser {
 public:
  Parser(const std::shared_ptr<Contents>& contents, uint64_t file_size)
      : header_(contents), contents_(*contents), file_size_(file_size) {}

  GgufHeader parse() {
    read_signature();
    const uint64_t tensors = take_count("tensors", limits::gguf_entries);
    const uint64_t keys = take_count("keys", limits::gguf_entries);
    for (uint64_t index = 0; index < keys; ++index) read_key();
    refuse_other_kinds();
    for (uint64_t index = 0; index < tensors; ++index) read_tensor_info();
    place_tensors();
    return header_;
  }

 private:
  using Type = GgufValue::Type;

  std::string_view take(uint64_t count) {
    if (count > file_size_ - position_)
      throw header_.invalid("the file is truncated, or its header is damaged");
    if (count > limits::gguf_header_bytes - position_)
      throw header_.invalid(
          fmt::format("the header is over the limit of {} bytes", limits::gguf_header_bytes));
    if (count > contents_.bytes.size() - position_) throw PrefixEnded();
    position_ += count;
    return taken_since(position_ - count);
  }

  std::string_view taken_since(uint64_t start) const {
    return std::string_view(contents_.bytes).substr(start, position_ - start);
  }

  template <class Number>
  Number take_number() {
    return number_in<Number>(take(sizeof(Number)));
  }

  std::string_view take_string() { return take(take_number<uint64_t>()); }

  uint64_t take_count(std::string_view what, uint64_t limit) {
    const auto count = take_number<uint64_t>();
    if (count > limit)
      throw header_.invalid(fmt::format("it claims {} {}, and the limit is {}", count, what, limit));
    return count;
  }

  Type take_type(std::string_view key) {
    const auto number = take_number<uint32_t>();
    if (number > std::to_underlying(Type::f64))
      throw header_.invalid(fmt::format("key {} has the unknown type {}", in_quotes(key), number));
    return static_cast<Type>(number);
  }

  void read_signature() {
    constexpr std::string_view lfs_pointer = "version https://git-lfs";
    if (take(4) != "GGUF") {
      take(std::min<uint64_t>(lfs_pointer.size(), file_size_) - position_);
      throw header_.invalid(taken_since(0) == lfs_pointer
                                ? "this is a Git LFS pointer, not the model: run `git lfs pull`"
                                : "this is not a GGUF file");
    }
    const auto version = take_number<uint32_t>();
    if (version == 2 || version == 3) return;
    if (std::byteswap(version) == 2 || std::byteswap(version) == 3)
      throw header_.invalid("the file is big-endian, which is not supported");
    throw header_.invalid(fmt::format("GGUF version {} is not supported (only 2 and 3)", version));
  }

  void read_key() {
    const std::string_view key = take_string();
    const Type type = take_type(key);
    const uint64_t start = position_;
    if (type == Type::array) {
      const Type item_type = take_type(key);
      if (item_type == Type::array)
        throw header_.invalid(fmt::format("key {} is an array of arrays", in_quotes(key)));
      skip_values(item_type, take_count("items in " + in_quotes(key), limits::gguf_array_items));
    } else {
      skip_values(type, 1);
    }
    if (!contents_.metadata.try_emplace(key, contents_.source, key, type, taken_since(start)).second)
      throw header_.invalid(fmt::format("key {} is listed twice", in_quotes(key)));
  }

  void skip_values(Type type, uint64_t count) {
    if (type == Type::string) {
      for (uint64_t index = 0; index < count; ++index) take_string();
    } else {
      take(count * GgufValue::size_of(type));
    }
  }

  void refuse_other_kinds() const {
    const auto text_of = [&](std::string_view key) {
      return header_.find(key).transform(&GgufValue::as_string);
    };
    const std::string_view kind = text_of("general.type").value_or("model");
    if (kind == "adapter") throw header_.invalid("this is a LoRA adapter, not a model");
    if (kind == "imatrix") throw header_.invalid("this is an importance matrix, not a model");
    // Older projectors have no type.
    if (kind == "mmproj" || text_of("general.architecture") == "clip")
      throw header_.invalid("this is a multimodal projector (mmproj), not a language model");
    if (kind != "model")
      throw header_.invalid(fmt::format("general.type is {}, not a model", in_quotes(kind)));
  }

  Error invalid_tensor(std::string_view name, std::string_view problem) const {
    return header_.invalid(fmt::format("tensor {} {}", in_quotes(name), problem));
  }

  std::vector<uint32_t> take_shape(std::string_view name) {
    const auto dimensions = take_number<uint32_t>();
    if (dimensions > most_dimensions)
      throw invalid_tensor(name, fmt::format("has {} dimensions", dimensions));
    std::vector<uint32_t> shape;
    for (uint32_t dimension = 0; dimension < dimensions; ++dimension) {
      const auto extent = take_number<uint64_t>();
      if (!std::in_range<uint32_t>(extent))
        throw invalid_tensor(name, fmt::format("has a dimension of {}", extent));
      shape.insert(shape.begin(), static_cast<uint32_t>(extent));
    }
    if (shape.empty()) shape.push_back(1);
    return shape;
  }

  void read_tensor_info() {
    const std::string_view name = take_string();
    GgufTensorInfo info{.shape = take_shape(name)};
    const auto type_number = take_number<uint32_t>();
    const auto type = gguf_element_type(type_number);
    if (!type) {
      throw invalid_tensor(name, fmt::format("has type {}, which is not supported (only {})",
                                             gguf_type_name(type_number), supported_gguf_types()));
    }
    if (info.shape.back() % block_size_of(*type).elements != 0) {
      throw invalid_tensor(name, fmt::format("has rows of {} values, which are not whole blocks of {}",
                                             info.shape.back(), gguf_type_name(type_number)));
    }
    info.type = *type;
    info.offset = take_number<uint64_t>();
    info.bytes = bytes_of(*type, info.shape.back());
    for (size_t dimension = 0; dimension + 1 < info.shape.size(); ++dimension) {
      if (__builtin_mul_overflow(info.bytes, info.shape[dimension], &info.bytes))
        throw invalid_tensor(name, "has a size that overflows");
    }
    if (!contents_.tensors.emplace(name, std::move(info)).second)
      throw invalid_tensor(name, "is listed twice");
  }

  uint32_t alignment() const {
    const auto value = header_.find("general.alignment");
    if (!value) return default_alignment;
    if (!std::has_single_bit(value->as_uint32())) throw value->invalid("must be a power of 2");
    return value->as_uint32();
  }

  /// Makes the offsets count from the start of the file.
  void place_tensors() {
    const uint64_t unit = alignment();
    const uint64_t data_begin = (position_ + unit - 1) / unit * unit;
    const uint64_t data_bytes = file_size_ - std::min(file_size_, data_begin);

    std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> extents;
    for (auto& [name, info] : contents_.tensors) {
      if (info.offset % unit != 0)
        throw invalid_tensor(name, fmt::format("is not aligned to {} bytes", unit));
      if (info.offset > data_bytes || info.bytes > data_bytes - info.offset)
        throw invalid_tensor(name, fmt::format("ends beyond byte {}: the file is truncated", file_size_));
      info.offset += data_begin;
      extents.emplace_back(info.offset, info.offset + info.bytes, name);
    }
    std::ranges::sort(extents);
    for (size_t index = 1; index < extents.size(); ++index) {
      const auto& [begin, end, name] = extents[index];
      const auto& [previous_begin, previous_end, previous_name] = extents[index - 1];
      if (begin < previous_end) throw invalid_tensor(name, "overlaps " + in_quotes(previous_name));
    }
  }

  GgufHeader header_;
  Contents& contents_;
  uint64_t file_size_;
  uint64_t position_ = 0;
};

std::optional<GgufHeader> GgufHeader::parse(std::string_view prefix, uint64_t file_size, std::string source) {
  const auto contents = std::make_shared<Contents>();
  contents->source = std::move(source);
  contents->bytes = prefix.substr(0, limits::gguf_header_bytes);
  try {
    return Parser(contents, file_size).parse();
  } catch (const PrefixEnded&) {
    return std::nullopt;
  }
}

GgufHeader GgufHeader::read(const ReadRange& read_range, uint64_t file_size, const std::string& source) {
  std::string prefix;
  while (true) {
    if (auto header = parse(prefix, file_size, source)) return *std::move(header);
    const uint64_t count =
        std::min(std::max<uint64_t>(prefix.size(), first_range_bytes), file_size - prefix.size());
    const std::string more = read_range(prefix.size(), count);
    if (more.size() != count) throw Error::invalid(fmt::format("cannot read the header of {}", source));
    prefix += more;
  }
}

GgufHeader GgufHeader::load(const std::filesystem::path& path) {
  std::error_code failure;
  const uint64_t size = std::filesystem::file_size(path, failure);
  std::ifstream stream;
  if (!failure) stream.open(path, std::ios::binary);
  if (!stream.is_open()) {
    throw Error::invalid(fmt::format("cannot read {}: {}", path.string(),
                                     failure ? failure.message() : describe_errno(errno)));
  }
  const auto read_next = [&](uint64_t /*offset*/, uint64_t count) {
    std::string bytes(count, '\0');
    bytes.resize(stream.read(bytes.data(), std::ssize(bytes)).gcount());
    return bytes;
  };
  return read(read_next, size, path.string());
}

std::optional<GgufValue> GgufHeader::find(std::string_view key) const {
  const auto found = metadata().find(key);
  return found == metadata().end() ? std::nullopt : std::optional(found->second);
}

GgufValue GgufHeader::at(std::string_view key) const {
  const auto value = find(key);
  if (!value) throw invalid(fmt::format("{} is missing", key));
  return *value;
}

Error GgufHeader::invalid(std::string_view problem) const {
  return Error::invalid(fmt::format("{}: {}", source(), problem));
}

}  // namespace reprise
