#include "apps/workload/trace_files.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/util/byte_size.hpp"

namespace reprise::workload {
namespace {

namespace fs = std::filesystem;

/// How much of a trace file is kept before its length is known to be within the limit.
constexpr size_t unmeasured_trace_bytes = size_t{32} << 20;

/// A file's extension, ignoring a compression suffix. A hidden file, such as macOS adds to an archive, has
/// none.
fs::path extension_of(const fs::path& file) {
  if (file.filename().string().starts_with('.')) return {};
  const bool is_compressed =
      std::ranges::contains(std::array{".gz", ".xz", ".zst", ".bz2"}, file.extension());
  return (is_compressed ? file.stem() : file).extension();
}

bool looks_like_trace(const fs::path& file) {
  return std::ranges::contains(std::array{".json", ".jsonl"}, extension_of(file));
}

/// Reads a tar archive or a single file, compressed or not, through libarchive.
class Archive {
 public:
  explicit Archive(const fs::path& file) : file_(file), reader_(archive_read_new(), archive_read_free) {
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
          archive_read_support_filter_bzip2, archive_read_support_format_tar, archive_read_support_format_raw,
          archive_read_support_format_empty})
      support(reader_.get());
    if (archive_read_open_filename(reader_.get(), file.c_str(), chunk_bytes) != ARCHIVE_OK) throw failure();
  }

  void visit_entries(const TraceFileVisitor& visit) {
    while (archive_entry* entry = next_entry()) {
      const char* inner = archive_entry_pathname(entry);
      if (archive_format(reader_.get()) == ARCHIVE_FORMAT_RAW) {
        visit(file_.string(), read_unsized_entry());
      } else if (archive_entry_filetype(entry) == AE_IFREG && inner != nullptr && looks_like_trace(inner)) {
        check_size(archive_entry_size(entry));
        std::string text;
        read_into(text);
        visit(fmt::format("{} in {}", in_quotes(inner), file_.string()), text);
      }
    }
  }

 private:
  static constexpr size_t chunk_bytes = size_t{1} << 16;

  /// Null after the last.
  archive_entry* next_entry() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader_.get(), &entry);
    if (status < ARCHIVE_WARN) throw failure();
    return status == ARCHIVE_EOF ? nullptr : entry;
  }

  /// Empty at the entry's end, and valid until the next.
  std::string_view next_chunk() {
    const la_ssize_t bytes = archive_read_data(reader_.get(), chunk_.data(), chunk_.size());
    if (bytes < 0) throw failure();
    return {chunk_.data(), static_cast<size_t>(bytes)};
  }

  /// Returns whether the entry ended before `text` grew past `enough_bytes`.
  bool read_into(std::string& text, size_t enough_bytes = limits::trace_file_bytes) {
    while (text.size() <= enough_bytes) {
      const std::string_view chunk = next_chunk();
      if (chunk.empty()) return true;
      check_size(text.size() + chunk.size());
      text += chunk;
    }
    return false;
  }

  /// A compressed file does not state its length. A long one is measured in a separate pass, so that refusing
  /// it takes no memory. A pipe cannot be read twice.
  std::string read_unsized_entry() {
    std::string text;
    if (read_into(text, unmeasured_trace_bytes)) return text;
    if (fs::is_regular_file(file_)) text.reserve(Archive(file_).measure_first_entry());
    read_into(text);
    return text;
  }

  size_t measure_first_entry() {
    next_entry();
    size_t bytes = 0;
    while (const size_t more = next_chunk().size()) check_size(bytes += more);
    return bytes;
  }

  void check_size(size_t bytes) const {
    if (bytes <= limits::trace_file_bytes) return;
    throw Error::invalid(fmt::format("{} has a trace of over {}; split it into several files", file_.string(),
                                     format_byte_size(limits::trace_file_bytes)));
  }

  Error failure() const {
    const char* why = archive_error_string(reader_.get());
    return Error::invalid(fmt::format("cannot read {}: {}", file_.string(), why ? why : "it is damaged"));
  }

  fs::path file_;
  std::unique_ptr<archive, int (*)(archive*)> reader_;
  std::string chunk_ = std::string(chunk_bytes, '\0');
};

}  // namespace

bool is_read_in_folder(const fs::path& file) {
  return looks_like_trace(file) ||
         std::ranges::contains(std::array{".tar", ".tgz", ".txz"}, extension_of(file));
}

void for_each_trace_file(const fs::path& path, const TraceFileVisitor& visit) {
  std::error_code failure;
  const fs::file_status status = fs::status(path, failure);
  if (failure) throw Error::invalid(fmt::format("cannot read {}: {}", path.string(), failure.message()));
  if (!fs::is_directory(status)) return Archive(path).visit_entries(visit);

  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    if (entry.is_regular_file() && is_read_in_folder(entry.path())) files.insert(entry.path());
  }
  for (const fs::path& file : files) Archive(file).visit_entries(visit);
}

}  // namespace reprise::workload
