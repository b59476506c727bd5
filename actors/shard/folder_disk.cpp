#include "actors/shard/folder_disk.hpp"

#include <atomic>
#include <utility>

#include "actors/shard/cache_folder.hpp"
#include "actors/shard/disk_threads.hpp"
#include "actors/shard/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// A skipped file would take space that nobody counts, so a listing waits until descriptors are available.
void wait_for_descriptors() {
  std::this_thread::sleep_for(tuning::disk_shortage_backoff);
}

void list_folder(CacheFolder& folder, const std::stop_token& closing,
                 const std::function<void(Disk::Listing)>& found) {
  std::optional<std::vector<uint64_t>> serials;
  while (!(serials = folder.serials())) {
    if (closing.stop_requested()) return;
    wait_for_descriptors();
  }
  Disk::Listing listing;
  for (auto serial = serials->begin(); serial != serials->end();) {
    if (closing.stop_requested()) return;
    if (const auto record = folder.inspect(*serial)) {
      listing.records.push_back(*record);
    } else if (record.error() == Disk::Outcome::failed) {
      folder.remove(*serial);
      ++listing.damaged;
    } else {
      wait_for_descriptors();
      continue;
    }
    ++serial;
    if (listing.records.size() == tuning::disk_batch_blocks) found(std::exchange(listing, {}));
  }
  listing.is_last = true;
  found(std::move(listing));
}

class FolderDisk : public Disk {
 public:
  FolderDisk(const std::filesystem::path& path, size_t capacity_bytes)
      : capacity_bytes_(capacity_bytes), folder_(std::make_shared<CacheFolder>(path)) {}

  size_t capacity_bytes() const override { return capacity_bytes_; }
  size_t footprint(size_t block_bytes) const override { return folder_->footprint(block_bytes); }
  size_t overhead_bytes() const override { return folder_->overhead_bytes(); }

  void list(std::function<void(Listing)> found) override {
    threads_.change([folder = folder_, closing = threads_.closing(), found = std::move(found)] {
      list_folder(*folder, closing, found);
    });
  }

  /// Each block is a job of its own, so that one fetch keeps a cold disk's queue full.
  void read(std::vector<Read> reads, std::function<void(std::vector<Outcome>)> done) override {
    struct Batch {
      std::vector<Outcome> outcomes;
      std::function<void(std::vector<Outcome>)> done;
      std::atomic<size_t> unfinished;
    };
    const auto batch =
        std::make_shared<Batch>(std::vector<Outcome>(reads.size()), std::move(done), reads.size());
    std::vector<DiskThreads::Job> jobs;
    jobs.reserve(reads.size());
    for (size_t index = 0; index < reads.size(); ++index) {
      jobs.emplace_back([folder = folder_, batch, index, read = reads[index]] {
        batch->outcomes[index] = folder->read(read);
        if (--batch->unfinished == 0) batch->done(std::move(batch->outcomes));
      });
    }
    threads_.read(std::move(jobs));
  }

  void write(Block block, std::function<void(Outcome)> done) override {
    threads_.change(
        [folder = folder_, block = std::move(block), done = std::move(done)] { done(folder->write(block)); });
  }

  void renew(std::vector<BlockRecord> records, std::function<void()> done) override {
    threads_.change([folder = folder_, records = std::move(records), done = std::move(done)] {
      for (const BlockRecord& record : records) folder->renew(record);
      done();
    });
  }

  void remove(std::vector<uint64_t> serials) override {
    threads_.change([folder = folder_, serials = std::move(serials)] {
      for (const uint64_t serial : serials) folder->remove(serial);
    });
  }

 private:
  size_t capacity_bytes_;
  std::shared_ptr<CacheFolder> folder_;
  DiskThreads threads_{tuning::disk_read_threads, limits::disk_flush_wait};
};

}  // namespace

std::shared_ptr<Disk> open_disk(const std::filesystem::path& folder, size_t capacity_bytes) {
  return std::make_shared<FolderDisk>(folder, capacity_bytes);
}

}  // namespace reprise
