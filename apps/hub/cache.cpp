#include "apps/hub/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <random>

#include "apps/hub/gguf_names.hpp"
#include "apps/hub/names.hpp"
#include "apps/hub/open_file.hpp"
#include "apps/hub/retry.hpp"
#include "schema/log.hpp"
#include "schema/util/file.hpp"

namespace reprise::hub {
namespace {

void write_metadata(const std::filesystem::path& path, std::string_view content) {
  try {
    OpenFile temporary(fmt::format("{}.{:x}.tmp", path.string(), std::random_device()()));
    temporary.append(content);
    temporary.publish_as(path);
  } catch (const std::runtime_error& error) {
    log::warn("the model cache was not updated: {}", error.what());
  }
}

void while_locked(const std::filesystem::path& path, const std::stop_token& stop, const auto& action) {
  for (bool first_try = true;; first_try = false) {
    if (OpenFile lock(path); lock.try_lock()) return action();
    if (first_try) log::info("waiting for another download, which holds {}", path.string());
    sleep_for(std::chrono::milliseconds(100), stop);
  }
}

}  // namespace

Cache::Cache(const std::filesystem::path& root, const std::string& repository)
    : folder_(root / ("models--" + without_slashes(repository, "--"))),
      locks_(root / ".locks" / folder_.filename()) {}

bool Cache::has(const std::string& commit, const std::string& name) const {
  return std::filesystem::is_regular_file(snapshot(commit) / name);
}

std::vector<std::string> Cache::files(const std::string& commit) const {
  std::vector<std::string> names = files_below(snapshot(commit));
  std::ranges::move(files_below(headers(commit)), std::back_inserter(names));
  return names;
}

bool Cache::has_header(const std::string& commit, const std::string& name) const {
  return std::filesystem::is_regular_file(headers(commit) / name);
}

std::optional<FilePrefix> Cache::header(const std::string& commit, const std::string& name) const {
  if (!has_header(commit, name)) return std::nullopt;
  FilePrefix prefix{.bytes = read_file(headers(commit) / name)};
  std::string& text = prefix.bytes;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), prefix.file_bytes);
  if (failure != std::errc() || *end != '\n') return std::nullopt;
  text.erase(0, end + 1 - text.data());
  return text.size() <= prefix.file_bytes ? std::optional(std::move(prefix)) : std::nullopt;
}

void Cache::add(const RemoteFile& file, const std::stop_token& stop,
                const std::function<void(const std::filesystem::path& blob)>& make_blob) const {
  while_locked(locks_ / (file.etag + ".lock"), stop, [&] {
    if (has(file.commit, file.name)) return;
    const std::filesystem::path blob = folder_ / "blobs" / file.etag;
    if (!std::filesystem::exists(blob) || std::filesystem::file_size(blob) != file.bytes) make_blob(blob);

    const std::filesystem::path link = snapshot(file.commit) / file.name;
    std::filesystem::create_directories(link.parent_path());
    std::filesystem::remove(link);  // It is left dangling when a blob is deleted.
    std::filesystem::create_symlink(blob.lexically_relative(link.parent_path()), link);
  });
}

std::optional<std::string> Cache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const std::filesystem::path ref = folder_ / "refs" / revision;
  if (!std::filesystem::is_regular_file(ref)) return std::nullopt;
  std::string commit = read_file(ref);
  if (commit.ends_with('\n')) commit.pop_back();
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

bool Cache::is_known_absent(const std::string& commit, const std::string& name) const {
  return std::filesystem::exists(folder_ / ".no_exist" / commit / name);
}

void Cache::record_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) write_metadata(folder_ / "refs" / revision, commit);
}

void Cache::record_absent(const std::string& commit, const std::string& name) const {
  write_metadata(folder_ / ".no_exist" / commit / name, "");
}

void Cache::record_header(const std::string& commit, const std::string& name,
                          const FilePrefix& prefix) const {
  // `huggingface_hub` takes a cache for damaged if a ref names a commit that has no snapshot.
  std::error_code ignored;
  std::filesystem::create_directories(snapshot(commit), ignored);
  write_metadata(headers(commit) / name, fmt::format("{}\n{}", prefix.file_bytes, prefix.bytes));
}

}  // namespace reprise::hub
