#include "actors/shard/folder_disk.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <future>

#include "actors/shard/block_file.hpp"
#include "schema/util/file.hpp"
#include "tests/actors/shard/shard_rig.hpp"
#include "tests/error_of.hpp"
#include "tests/formats/hex.hpp"

namespace reprise {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using samples::chain;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

void write_file(const fs::path& path, std::string_view content) {
  std::ofstream(path, std::ios::binary) << content;
}

void flip_byte(const fs::path& path, size_t offset) {
  std::string content = read_file(path);
  content.at(offset) ^= 1;
  write_file(path, content);
}

Disk::Listing listing_of(Disk& disk) {
  Disk::Listing whole;
  const auto finished = std::make_shared<std::promise<void>>();
  disk.list([&whole, finished](const Disk::Listing& piece) {
    whole.records.insert(whole.records.end(), piece.records.begin(), piece.records.end());
    whole.damaged += piece.damaged;
    if (piece.is_last) finished->set_value();
  });
  finished->get_future().wait();
  return whole;
}

/// Lowers one of the process's limits while it lives.
class LoweredLimit {
 public:
  LoweredLimit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered{value, before_.rlim_max};
    setrlimit(resource, &lowered);
  }
  ~LoweredLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

/// A shard in real time, on a real folder.
class Folders : public testing::Test {
 protected:
  static constexpr size_t block_bytes = 20'000;
  static constexpr size_t roomy = size_t{1} << 30;

  Folders() {
    std::string pattern = fs::temp_directory_path() / "reprise-shard-XXXXXX";
    top = mkdtemp(pattern.data());
    folder = top / "new" / "cache";
  }

  ~Folders() override {
    rig.reset();
    fs::remove_all(top);
  }

  void start(size_t capacity_bytes = roomy, size_t ram_blocks = 0) {
    rig.reset();
    if (!scheduler) scheduler.emplace(1);
    const std::shared_ptr<Disk> disk = open_disk(folder, capacity_bytes);
    rig.emplace(*scheduler, ram_blocks * (block_bytes + BlockStore::ram_bookkeeping_bytes), disk,
                block_bytes);
    rig->fetch({});
    listing_of(*disk);  // It comes behind the shard's own.
  }

  std::string refusal(const fs::path& path) const {
    return error_of([&] { open_disk(path, roomy); });
  }

  fs::path file(uint64_t serial) const { return folder / "reprise.blocks" / block_file::name_of(serial); }

  /// As `du` counts it.
  size_t usage_bytes() const {
    const auto allocated = [](const fs::path& path) {
      struct stat status{};
      lstat(path.c_str(), &status);
      return static_cast<size_t>(status.st_blocks) * S_BLKSIZE;
    };
    size_t bytes = allocated(folder);
    for (const auto& entry : fs::recursive_directory_iterator(folder)) bytes += allocated(entry);
    return bytes;
  }

  /// Each of the first ten blocks meets another fault.
  void damage_files() const {
    flip_byte(file(1), 3);
    flip_byte(file(2), 66);  // In the claim, which nothing but the header's checksum covers.
    flip_byte(file(3), 10'000);
    fs::resize_file(file(4), 10'000);
    fs::rename(file(5), top / "swap");
    fs::rename(file(6), file(5));
    fs::rename(top / "swap", file(6));
    write_file(file(7), std::string(30'000, 'x'));
    fs::rename(file(8), top / "elsewhere");
    fs::create_symlink(top / "elsewhere", file(8));
    fs::remove(file(9));
    mkfifo(file(9).c_str(), 0600);
    fs::remove(file(10));
  }

  fs::path top;
  fs::path folder;
  std::optional<Scheduler> scheduler;
  std::optional<ShardRig> rig;
};

// Users have folders like this one. If this test fails, the fix is never to change its bytes.
TEST_F(Folders, VersionOneIsReadAndWrittenAsItAlwaysWas) {
  const std::string content = read_hex_file("tests/formats/disk-1/block.hex");
  fs::create_directories(folder / "reprise.blocks");
  write_file(folder / "reprise.version", "Reprise disk cache, format 1\n");
  write_file(folder / "reprise.blocks/000000000000002a.block", content);
  for (const char* name : {".", "reprise.version", "reprise.blocks"})
    fs::permissions(folder / name, fs::perms::owner_all);

  std::shared_ptr<Disk> disk = open_disk(folder, roomy);
  const BlockRecord record = listing_of(*disk).records.at(0);
  EXPECT_EQ(record.address, (BlockAddress{FormatId{0x1111}, {0x2222, 0x3333}}));
  EXPECT_EQ(record.rank.claim, (Claim{0x4444, 3, 0.5, WallTime(1'800'000'000s)}));
  EXPECT_EQ(record.rank.depth, 7);
  const auto bytes = std::make_shared<std::vector<std::byte>>(record.bytes);
  std::promise<Disk::Outcome> outcome;
  disk->read({{record, *bytes}}, [&](const auto& outcomes) { outcome.set_value(outcomes.at(0)); });
  EXPECT_EQ(outcome.get_future().get(), Disk::Outcome::done);
  EXPECT_EQ(block_checksum(record.address, *bytes), 0x50c538fc194c01d0);

  disk->remove({record.serial});
  disk->write({record, {bytes, bytes->data()}}, [](Disk::Outcome) {});
  disk.reset();
  EXPECT_EQ(read_file(file(0x2a)), content);
}

TEST_F(Folders, AStopFlushesAndARestartKeepsTheOrderAndTheClaims) {
  start();
  rig->store_on_disk(chain(0, 10));
  rig->store(chain(100, 50), samples::claim(1min));
  rig->offer(chain(0, 3), samples::claim(10min));
  start();
  EXPECT_EQ(rig->fetch(chain(100, 50)), ShardRig::all_from(Tier::disk, chain(100, 50)));
  EXPECT_TRUE(std::ranges::is_sorted(rig->announced(Tier::disk)));

  constexpr size_t smaller = 1 << 20;
  ASSERT_GT(usage_bytes(), smaller);
  start(smaller);
  const samples::Numbers kept = rig->announced(Tier::disk);
  EXPECT_THAT(kept, testing::IsSupersetOf({0, 1, 2, 100}));
  EXPECT_THAT(kept, testing::Not(testing::AnyOf(testing::Contains(3), testing::Contains(149))));
  rig.reset();
  EXPECT_LE(usage_bytes(), smaller);
}

TEST_F(Folders, RealUsageStaysWithinTheCapacityForAnyBlockSize) {
  constexpr size_t capacity = 2 << 20;
  start(capacity);
  uint64_t round = 0;
  for (const size_t bytes : {128, 4096, 380'160}) {
    rig->block_bytes = bytes;
    for (size_t stored = 0; stored < capacity; stored += 4 * std::max<size_t>(bytes, 4096)) {
      ++round;
      rig->store_on_disk({round * 400, round * 400 + 100, round * 400 + 200, round * 400 + 300},
                         samples::claim(round * 1min));
      ASSERT_LE(usage_bytes(), capacity);
    }
    EXPECT_GT(usage_bytes(), capacity / 2);
  }
}

TEST_F(Folders, EightSessionsGetTheirOwnBytesThroughRamForTwo) {
  start(roomy, 6);
  for (uint64_t session = 0; session < 8; ++session) {
    rig->store_on_disk(chain(session * 100, 3), samples::claim(10min + session * 1min));
    rig->store({1000 + session * 100});
  }
  for (uint64_t session = 0; session < 8; ++session) {
    const samples::Numbers blocks = chain(session * 100, 3);
    EXPECT_EQ(rig->fetch(blocks), ShardRig::all_from(session < 6 ? Tier::disk : Tier::shard, blocks));
  }
}

TEST_F(Folders, ADamagedFileIsOneMissAndCanBeStoredAgain) {
  start();
  rig->store_on_disk(chain(0, 11));
  damage_files();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(rig->fetch(chain(0, 11)), ElementsAre(Pair(10, Tier::disk)));
    EXPECT_THAT(rig->announced(Tier::disk), ElementsAre(10));
    EXPECT_EQ(rig->stats().damaged, 10);
  }
  rig->store_on_disk(rig->offer(chain(0, 11)));
  EXPECT_EQ(rig->fetch(chain(0, 11)), ShardRig::all_from(Tier::disk, chain(0, 11)));
  EXPECT_TRUE(fs::exists(top / "elsewhere"));
}

TEST_F(Folders, DamageWhileItWasClosedIsFoundToo) {
  start();
  rig->store_on_disk(chain(0, 11));
  rig.reset();
  damage_files();
  start();
  EXPECT_THAT(rig->announced(Tier::disk), ElementsAre(2, 10)) << "a listing reads only headers";
  EXPECT_THAT(rig->fetch(chain(0, 11)), ElementsAre(Pair(10, Tier::disk)));
  EXPECT_EQ(rig->stats().damaged, 9);
  rig.reset();
  EXPECT_EQ(std::distance(fs::directory_iterator(file(1).parent_path()), {}), 1);
}

TEST_F(Folders, AWriteThatIsCutShortLeavesNothing) {
  start(roomy, 1);
  {
    const LoweredLimit full(RLIMIT_FSIZE, block_bytes / 2);
    rig->store({0});
    rig->block_bytes = 128;
    rig->store_on_disk({1});
  }
  EXPECT_THAT(rig->announced(Tier::disk), ElementsAre(1));
  EXPECT_EQ(rig->stats().failed_writes, 1);
  EXPECT_EQ(std::distance(fs::directory_iterator(file(1).parent_path()), {}), 1);
  EXPECT_THAT(rig->offer({0}), IsEmpty());
  rig->await_on_disk(0);
}

TEST_F(Folders, RunningOutOfDescriptorsCostsNoBlock) {
  start();
  rig->store_on_disk({0});
  {
    const LoweredLimit none(RLIMIT_NOFILE, 0);
    EXPECT_THAT(rig->fetch({0}), IsEmpty());
  }
  EXPECT_THAT(rig->fetch({0}), ElementsAre(Pair(0, Tier::disk)));
}

TEST_F(Folders, AKilledWriterLeavesWholeBlocksAndNoLock) {
  constexpr size_t blocks = 400;
  constexpr size_t awaited = 20;
  std::array<int, 2> written{};
  ASSERT_EQ(pipe(written.data()), 0);
  const pid_t writer = fork();
  ASSERT_GE(writer, 0);
  if (writer == 0) {
    alarm(120);
    const std::shared_ptr<Disk> disk = open_disk(folder, roomy);
    for (uint64_t number = 0; number < blocks; ++number) {
      Block block = samples::block(number, block_bytes);
      block.record.serial = number + 1;
      disk->write(block, [&](Disk::Outcome) { std::ignore = write(written[1], "w", 1); });
    }
    while (true) pause();
  }
  close(written[1]);
  char signal = 0;
  for (size_t heard = 0; heard < awaited; ++heard) EXPECT_EQ(read(written[0], &signal, 1), 1);
  const std::string while_it_lived = refusal(folder);
  kill(writer, SIGKILL);
  waitpid(writer, nullptr, 0);
  close(written[0]);
  EXPECT_THAT(while_it_lived, HasSubstr("another process or shard has it open"));
  // Where the kill fell is chance, so this is what the worst moment leaves.
  write_file(folder / "reprise.blocks/partial", read_file(file(1)).substr(0, block_bytes / 2));

  start();
  const samples::Numbers kept = rig->announced(Tier::disk);
  EXPECT_GE(kept.size(), awaited);
  EXPECT_EQ(rig->fetch(chain(0, blocks)), ShardRig::all_from(Tier::disk, chain(0, kept.size())));
  EXPECT_EQ(rig->stats().damaged, 0);
  rig->store_on_disk({1000});
}

TEST_F(Folders, OtherFilesAreLeftAloneAndOursArePrivate) {
  start();
  rig->store_on_disk({0});
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(file(1).parent_path()).permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(file(1)).permissions(), fs::perms{0600});
  const std::array others{folder / "partial", folder / file(1).filename(), folder / "reprise.blocks/2.block",
                          fs::path(file(2).string() + ".bak")};
  for (const fs::path& other : others) write_file(other, "thesis");
  start(0);
  rig.reset();
  EXPECT_FALSE(fs::exists(file(1)));
  for (const fs::path& other : others) EXPECT_EQ(read_file(other), "thesis");
}

TEST_F(Folders, AFolderThatCannotBeTrustedIsRefused) {
  ASSERT_EQ(refusal(folder), "(no error)");
  fs::create_directory_symlink(folder, top / "link");
  EXPECT_THAT(refusal(top / "link/"), HasSubstr("it is a symbolic link"));
  EXPECT_THAT(refusal(folder / "reprise.version"), HasSubstr("it is not a folder"));
  EXPECT_THAT(refusal(folder / "reprise.version/below"), HasSubstr("it cannot be made: Not a directory"));

  fs::permissions(folder, fs::perms{0777});
  EXPECT_THAT(refusal(folder), HasSubstr("it is open to other users (mode 777)"));
  fs::permissions(folder, fs::perms{0755});

  fs::remove(folder / "reprise.blocks");
  fs::create_directory_symlink(top, folder / "reprise.blocks");
  EXPECT_THAT(refusal(folder), HasSubstr("reprise.blocks is a symbolic link"));

  write_file(folder / "reprise.version", "Reprise disk cache, format 2\n");
  EXPECT_THAT(refusal(folder), HasSubstr("a newer Reprise wrote it, in format 2"));
  write_file(folder / "reprise.version", "my notes");
  EXPECT_THAT(refusal(folder), HasSubstr("is damaged or is not Reprise's"));
  EXPECT_EQ(read_file(folder / "reprise.version"), "my notes");

  const bool gave_it_away = geteuid() == 0 && chown(folder.c_str(), 1, 1) == 0;
  if (gave_it_away || geteuid() != 0) {
    EXPECT_THAT(refusal(gave_it_away ? folder : "/"), HasSubstr("belongs to another user"));
  }
}

}  // namespace
}  // namespace reprise
