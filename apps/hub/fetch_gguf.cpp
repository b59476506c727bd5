#include <algorithm>

#include "apps/hub/fetch.hpp"
#include "apps/hub/gguf_names.hpp"
#include "apps/hub/repository.hpp"
#include "schema/log.hpp"

namespace reprise::hub {
namespace {

class GgufFetch {
 public:
  GgufFetch(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks)
      : id_(id), hooks_(hooks), repository_(id, settings, hooks.stop) {}

  FetchedModel run() {
    const std::string commit = repository_.update(
        {.first_missing = std::bind_front(&GgufFetch::first_missing, this),
         .find_commit = [this] { return listing_.emplace(repository_.list(id_.revision)).commit; },
         .complete = std::bind_front(&GgufFetch::complete, this)});
    const std::string name = choose(commit);
    return {repository_.cache().snapshot(commit) / name, read_headers(commit, name)};
  }

 private:
  /// The name of the first part: by the hub's list of this commit's files, or else by the cache's.
  std::string choose(const std::string& commit) const {
    const bool is_listed = listing_ && listing_->commit == commit;
    return GgufChoices(is_listed ? listing_->files : repository_.cache().files(commit)).choose(id_.tag);
  }

  std::optional<std::string> first_missing(const std::string& commit) const {
    const Cache& cache = repository_.cache();
    const std::vector<std::string> matches = GgufChoices(cache.files(commit)).matching(id_.tag);
    if (matches.size() != 1) return "one file with the tag " + id_.tag;
    for (const std::string& part : gguf_part_names(matches.front())) {
      if (!cache.has(commit, part) && (hooks_.with_weights || !cache.has_header(commit, part))) return part;
    }
    return std::nullopt;
  }

  void complete(const std::string& commit) {
    if (!listing_) {  // The revision is a commit, which needs no network once it is in the cache.
      if (!first_missing(commit)) return;
      listing_ = repository_.list(commit);
    }
    const std::string name = choose(commit);
    const std::vector<std::string> parts = gguf_part_names(name);
    const auto is_cached = [&](const std::string& part) { return repository_.cache().has(commit, part); };
    if (std::ranges::all_of(parts, is_cached)) return;

    const GgufParts headers = read_headers(commit, name);
    if (!hooks_.with_weights) return;
    if (hooks_.check_gguf) hooks_.check_gguf(headers);
    for (const std::string& part : parts) repository_.require(commit, part);
  }

  GgufParts read_headers(const std::string& commit, const std::string& name) {
    return {name, [&](const std::string& part) { return read_header(commit, part); }};
  }

  GgufHeader read_header(const std::string& commit, const std::string& name) {
    const Cache& cache = repository_.cache();
    if (cache.has(commit, name)) return GgufHeader::load(cache.snapshot(commit) / name);
    if (const auto kept = cache.header(commit, name)) {
      if (auto header = GgufHeader::parse(kept->bytes, kept->file_bytes, name)) return *std::move(header);
    }

    const RemoteFile file = repository_.describe_required(commit, name);
    log::info("reading the header of {}", name);
    FilePrefix prefix{.file_bytes = file.bytes};
    const auto read_range = [&](uint64_t offset, uint64_t count) {
      std::string bytes = repository_.read_range(file, offset, count);
      prefix.bytes += bytes;
      return bytes;
    };
    GgufHeader header = GgufHeader::read(read_range, file.bytes, name);
    cache.record_header(commit, name, prefix);
    return header;
  }

  const ModelId& id_;
  const FetchHooks& hooks_;
  Repository repository_;
  std::optional<Listing> listing_;
};

}  // namespace

FetchedModel fetch_gguf(const ModelId& id, const HubSettings& settings, const FetchHooks& hooks) {
  return GgufFetch(id, settings, hooks).run();
}

}  // namespace reprise::hub
