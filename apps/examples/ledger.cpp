// A plug-in actor that adds up what the cluster's calls cost.

#include <algorithm>

#include "actors/cluster/plugin.hpp"
#include "ledger.capnp.h"
#include "schema/job_wire.hpp"
#include "schema/log.hpp"

namespace {

namespace wire = reprise::wire;

class Ledger : public reprise::Actor {
 public:
  explicit Ledger(const reprise::Settings& settings)
      : price_per_token_(settings.at("price_per_token", "0.001").as_number()) {}

 private:
  void start() override {
    on(&Ledger::on_call);
    on(&Ledger::on_blocks);
    on(&Ledger::on_load);
    on_request(&Ledger::on_query);
    for (const char* role : {"gateway", "client", "worker"}) watch(role);
  }

  void on_joined(const reprise::Member& member) override {
    if (member.role == "worker") {
      subscribe<wire::BlockEvent>(member.address);
      subscribe<wire::LoadEvent>(member.address);
    } else {
      subscribe<wire::CallEvent>(member.address);
    }
  }

  void on_call(wire::CallEvent::Reader call) {
    if (!call.isUsage()) return;
    const reprise::Usage usage = wire::read(call.getUsage());
    const double cost =
        (usage.prompt_tokens - usage.cached_tokens + usage.completion_tokens) * price_per_token_;
    reprise::log::info("{}: a call on {} cost {:.3f}", name(), usage.worker, cost);
    ++calls_;
    cost_ += cost;
  }

  void on_blocks(wire::BlockEvent::Reader blocks) {
    if (blocks.getSnapshot()) return;
    for (const wire::BlockChanges::Reader changes : blocks.getChanges()) {
      if (changes.getTier() == wire::Tier::DEVICE) blocks_stored_ += changes.getStored().size();
    }
  }

  void on_load(wire::LoadEvent::Reader load) {
    most_sequences_ = std::max(most_sequences_, load.getSequences());
  }

  void on_query(ledger::Query::Reader /*query*/) {
    reply(reprise::Message::of<ledger::Totals>([&](auto totals) {
      totals.setCalls(calls_);
      totals.setCost(cost_);
      totals.setBlocksStored(blocks_stored_);
      totals.setMostSequences(most_sequences_);
    }));
  }

  double price_per_token_;
  uint64_t calls_ = 0;
  double cost_ = 0;
  uint64_t blocks_stored_ = 0;
  uint32_t most_sequences_ = 0;
};

REPRISE_ACTOR("ledger", Ledger);

}  // namespace
