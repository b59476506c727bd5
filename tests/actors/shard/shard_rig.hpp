#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <map>

#include "actors/runtime/runtime.hpp"
#include "actors/shard/block_store.hpp"
#include "actors/shard/shard.hpp"
#include "schema/codec/blocks_wire.hpp"
#include "tests/actors/shard/samples.hpp"

namespace reprise {

/// A test fixture: a shard on a node of its own, and an actor that talks to it as workers and routers do. It
/// works on either kind of scheduler: each call returns when its answer has come.
class ShardRig {
 public:
  using Numbers = samples::Numbers;
  /// The blocks that a fetch got, and from where. Their bytes have been checked.
  using Fetched = std::map<uint64_t, Tier>;

  ShardRig(Scheduler& scheduler, size_t ram_bytes, std::shared_ptr<Disk> disk, size_t its_block_bytes,
           Transport* transport = nullptr)
      : block_bytes(its_block_bytes),
        runtime_(transport != nullptr ? Runtime(scheduler, *transport) : Runtime(scheduler, 1)),
        shard_(runtime_.spawn(make_shard(ram_bytes, std::move(disk)))) {
    runtime_.spawn(std::make_unique<Peer>(*this));
    await([&] { return last_event_.has_value(); });
  }

  static Fetched all_from(Tier tier, const Numbers& numbers) {
    Fetched fetched;
    for (const uint64_t number : numbers) fetched[number] = tier;
    return fetched;
  }

  Numbers offer(const Numbers& numbers, const Claim& claim = {}) {
    const Message wanted = ask<wire::Wanted>(labelled<wire::Offer>(numbers, claim));
    return wire::read_list(wanted.as<wire::Wanted>().getIndices(),
                           [&](uint32_t index) { return numbers[index]; });
  }

  Message store_message(const Numbers& numbers, const Claim& claim = {}) const {
    const Bulk bulk = Bulk::on_heap(numbers.size() * block_bytes);
    Message store = labelled<wire::Store>(numbers, claim).edited<wire::Store>([&](auto out) {
      auto checksums = out.initChecksums(numbers.size());
      for (unsigned index = 0; index < numbers.size(); ++index) {
        const Block block = samples::block(numbers[index], block_bytes, claim, format);
        checksums.set(index, block.record.checksum);
        std::ranges::copy(block.bytes(), &bulk.bytes()[index * block_bytes]);
      }
    });
    store.bulk = bulk;
    return store;
  }

  void store(const Numbers& numbers, const Claim& claim = {}) {
    ask<wire::Done>(store_message(numbers, claim));
  }

  void store_on_disk(const Numbers& numbers, const Claim& claim = {}) {
    store(numbers, claim);
    await_on_disk(numbers.back());
  }

  Fetched fetch(const Numbers& numbers) { return finish_fetch(begin_fetch(numbers), numbers); }
  size_t begin_fetch(const Numbers& numbers) { return begin<wire::Blocks>(keyed<wire::Fetch>(numbers)); }

  Fetched finish_fetch(size_t request_id, const Numbers& numbers) {
    const Message blocks = finish(request_id);
    Fetched fetched;
    std::vector<std::byte> expected;
    for (const auto found : blocks.as<wire::Blocks>().getFound()) {
      const uint64_t number = numbers.at(found.getIndex());
      const Block block = samples::block(number, block_bytes, {}, format);
      EXPECT_EQ(found.getChecksum(), block.record.checksum);
      expected.insert(expected.end(), block.bytes().begin(), block.bytes().end());
      fetched[number] = static_cast<Tier>(found.getTier());
    }
    const std::span bytes = blocks.bulk.bytes();
    EXPECT_TRUE(bytes.size() == expected.size() &&
                (bytes.empty() || std::memcmp(bytes.data(), expected.data(), bytes.size()) == 0));
    return fetched;
  }

  void suspect(const Numbers& numbers) {
    act([&, suspect = keyed<wire::Suspect>(numbers)] { peer_->send(shard_, suspect); });
  }

  /// Throws the `Error` that it is answered with, if it is.
  template <class Reply>
  Message ask(Message question) {
    return finish(begin<Reply>(std::move(question)));
  }

  /// What the events so far say is in a tier, in the order that they said it.
  Numbers announced(Tier tier) {
    fetch({});  // Its reply comes behind every earlier event.
    const std::scoped_lock lock(mutex_);
    return announced_[{format, tier}];
  }

  void await_on_disk(uint64_t number) {
    await([&] { return std::ranges::contains(announced_[{format, Tier::disk}], number); });
  }

  /// Subscribes again, so `announced` is from a snapshot too.
  ShardStats stats() {
    act([this] { peer_->subscribe_to_all(); });
    return last_stats();
  }

  ShardStats last_stats() {
    fetch({});
    const std::scoped_lock lock(mutex_);
    return stats_;
  }

  FormatId format = samples::format;
  size_t block_bytes;

 private:
  class Peer : public Actor {
   public:
    explicit Peer(ShardRig& rig) : rig_(rig) {}

    void subscribe_to_all() {
      subscribe<wire::ShardEvent>(rig_.shard_, true);
      subscribe<wire::BlockEvent>(rig_.shard_, true);
    }

    using Actor::message, Actor::request, Actor::send;

   private:
    void start() override {
      on(&Peer::on_blocks);
      on(&Peer::on_stats);
      rig_.peer_ = this;
      rig_.door_ = door();
      subscribe_to_all();
    }

    void on_blocks(wire::BlockEvent::Reader event) {
      rig_.note([&] { rig_.apply(event); });
    }

    void on_stats(wire::ShardEvent::Reader in) {
      rig_.note([&] {
        rig_.stats_ = {in.getRamBytes(),          in.getRamCapacityBytes(), in.getDiskBytes(),
                       in.getDiskCapacityBytes(), in.getStored(),           in.getRamHits(),
                       in.getDiskHits(),          in.getMisses(),           in.getEvictions(),
                       in.getDamaged(),           in.getFailedWrites(),     in.getShedWrites()};
      });
    }

    ShardRig& rig_;
  };

  void apply(wire::BlockEvent::Reader event) {
    if (event.getSnapshot()) announced_.clear();
    EXPECT_EQ(event.getNumber(), last_event_ ? *last_event_ + !event.getSnapshot() : event.getNumber());
    last_event_ = event.getNumber();
    for (const BlockChanges& changes : wire::read_list(event.getChanges(), wire::reader)) {
      Numbers& numbers = announced_[{changes.format, changes.tier}];
      for (const BlockKey& key : changes.removed) EXPECT_EQ(std::erase(numbers, key.low), 1);
      for (const BlockKey& key : changes.stored) numbers.push_back(key.low);
    }
  }

  template <class Type>
  Message labelled(const Numbers& numbers, const Claim& claim) const {
    return Message::of<Type>([&](auto out) {
      out.setFormat(std::to_underlying(format));
      wire::write(out.initClaim(), claim);
      wire::write_list(out.initBlocks(numbers.size()), numbers,
                       [](auto label, uint64_t number) { wire::write(label, samples::label(number)); });
    });
  }

  template <class Type>
  Message keyed(const Numbers& numbers) const {
    return Message::of<Type>([&](auto out) {
      out.setFormat(std::to_underlying(format));
      wire::write_list(out.initKeys(numbers.size()), numbers,
                       [](auto key, uint64_t number) { wire::write(key, samples::label(number).key); });
    });
  }

  template <class Reply>
  size_t begin(Message question) {
    act([this, request_id = ++last_request_id_, question = std::move(question)] {
      peer_->request<Reply>(shard_, question, timeout, [this, request_id](const auto& reply) {
        note([&] { answers_.emplace(request_id, reply.transform([&](auto) { return peer_->message(); })); });
      });
    });
    return last_request_id_;
  }

  Message finish(size_t request_id) {
    await([&] { return answers_.contains(request_id); });
    const std::scoped_lock lock(mutex_);
    const Result<Message> answer = answers_.extract(request_id).mapped();
    if (!answer) throw Error(answer.error());
    return *answer;
  }

  void act(Task task) { door_.post(std::move(task)); }

  void note(const std::function<void()>& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_one();
  }

  void await(const std::function<bool()>& holds) {
    if (auto* simulation = dynamic_cast<SimulatedScheduler*>(&runtime_.scheduler())) {
      if (simulation->run_until(holds, timeout)) return;
    } else {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, timeout, holds)) return;
    }
    throw std::runtime_error("what the test waits for never came");
  }

  static constexpr std::chrono::minutes timeout{1};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<size_t, Result<Message>> answers_;
  std::map<std::pair<FormatId, Tier>, Numbers> announced_;
  std::optional<uint64_t> last_event_;
  ShardStats stats_;

  size_t last_request_id_ = 0;
  Peer* peer_ = nullptr;
  Door door_;
  Runtime runtime_;
  Address shard_;
};

}  // namespace reprise
