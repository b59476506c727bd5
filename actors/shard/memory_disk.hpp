#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "actors/shard/disk.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "schema/blocks.hpp"

namespace reprise {

/// A simulated disk on virtual time, which does one operation at a time, reads first. Make it with
/// `std::make_shared`, and hand it to each restart of a shard. Its public fields may be changed at any time.
class MemoryDisk : public Disk, public std::enable_shared_from_this<MemoryDisk> {
 public:
  struct File {
    BlockRecord record;
    std::vector<std::byte> bytes;
  };

  MemoryDisk(size_t capacity_bytes, Defer defer)
      : capacity_bytes_(capacity_bytes), defer_(std::move(defer)) {}

  /// Nothing more finishes until `resume`.
  void stall() { is_stalled_ = true; }

  void resume() {
    is_stalled_ = false;
    schedule_and_publish();
  }

  /// What `kill -9` does: all that is pending is lost. Call it once the shard has ended.
  void crash() {
    reads_.clear();
    changes_.clear();
    current_ = nullptr;
    ++crashes_;
  }

  void flip_a_byte_of_each_block() {
    for (auto& [serial, file] : files) file.bytes.back() ^= std::byte{1};
  }

  size_t used_bytes() const {
    size_t sum = 0;
    for (const auto& [serial, file] : files) sum += footprint(file.bytes.size());
    return sum;
  }

  size_t capacity_bytes() const override { return capacity_bytes_; }
  size_t footprint(size_t block_bytes) const override { return block_bytes; }
  size_t overhead_bytes() const override { return 0; }

  void list(std::function<void(Listing)> found) override {
    enqueue(changes_, 0, [this, found = std::move(found)] {
      Listing listing{.is_last = true};
      for (const auto& [serial, file] : files) listing.records.push_back(file.record);
      found(std::move(listing));
    });
  }

  void read(std::vector<Read> reads, std::function<void(std::vector<Outcome>)> done) override {
    size_t bytes = 0;
    for (const Read& read : reads) bytes += read.into.size();
    blocks_read += reads.size();
    enqueue(reads_, bytes, [this, reads = std::move(reads), done = std::move(done)] {
      std::vector<Outcome> outcomes(reads.size());
      std::ranges::transform(reads, outcomes.begin(), [&](const Read& read) { return load(read); });
      done(std::move(outcomes));
    });
  }

  void write(Block block, std::function<void(Outcome)> done) override {
    const size_t bytes = block.record.bytes;
    enqueue(changes_, bytes, [this, block = std::move(block), done = std::move(done)] {
      if (write_outcome == Outcome::done)
        files[block.record.serial] = {block.record, {block.bytes().begin(), block.bytes().end()}};
      done(write_outcome);
    });
  }

  void renew(std::vector<BlockRecord> records, std::function<void()> done) override {
    enqueue(changes_, 0, [this, records = std::move(records), done = std::move(done)] {
      for (const BlockRecord& record : records) {
        if (const auto file = files.find(record.serial); file != files.end()) file->second.record = record;
      }
      done();
    });
  }

  void remove(std::vector<uint64_t> serials) override {
    enqueue(changes_, 0, [this, serials = std::move(serials)] {
      for (const uint64_t serial : serials) files.erase(serial);
    });
  }

  /// Each call takes `latency`, plus the time for its bytes.
  Duration latency = std::chrono::microseconds(100);
  double bytes_per_second = 1e9;
  /// `exhausted` is a full disk.
  Outcome write_outcome = Outcome::done;
  /// By serial.
  std::map<uint64_t, File> files;

  size_t blocks_read = 0;

 private:
  struct Job {
    size_t bytes = 0;
    std::function<void()> finish;
  };

  Outcome load(const Read& read) const {
    const auto file = files.find(read.record.serial);
    if (file == files.end() || file->second.bytes.size() != read.into.size()) return Outcome::failed;
    std::ranges::copy(file->second.bytes, read.into.begin());
    const bool is_valid = block_checksum(read.record.address, read.into) == read.record.checksum;
    return is_valid ? Outcome::done : Outcome::failed;
  }

  void enqueue(std::deque<Job>& queue, size_t bytes, std::function<void()> finish) {
    queue.push_back({bytes, std::move(finish)});
    if (!current_) begin_next();
  }

  void begin_next() {
    std::deque<Job>& queue = reads_.empty() ? changes_ : reads_;
    if (queue.empty()) return;
    const Seconds transfer(static_cast<double>(queue.front().bytes) / bytes_per_second);
    current_ = std::move(queue.front().finish);
    queue.pop_front();
    is_due_ = false;
    defer_(latency + std::chrono::duration_cast<Duration>(transfer),
           [weak = weak_from_this(), generation = crashes_] {
             const std::shared_ptr<MemoryDisk> disk = weak.lock();
             if (!disk || disk->crashes_ != generation) return;
             disk->is_due_ = true;
             disk->schedule_and_publish();
           });
  }

  void schedule_and_publish() {
    if (!current_ || !is_due_ || is_stalled_) return;
    const std::function<void()> finish = std::exchange(current_, nullptr);
    begin_next();
    finish();
  }

  size_t capacity_bytes_;
  Defer defer_;
  std::deque<Job> reads_;
  std::deque<Job> changes_;
  std::function<void()> current_;
  bool is_due_ = false;
  bool is_stalled_ = false;
  uint64_t crashes_ = 0;
};

}  // namespace reprise
