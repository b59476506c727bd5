#include "actors/worker/worker.hpp"

#include <utility>

#include "actors/worker/batch.hpp"
#include "actors/worker/block_trader.hpp"
#include "schema/job_wire.hpp"

namespace reprise {
namespace {

class Worker : public BlockTrader {
 public:
  Worker(std::unique_ptr<Engine> engine, uint32_t max_sequences)
      : batch_(engine->info(), max_sequences), engine_(std::move(engine)) {}

  ~Worker() override { abandon_imports(); }

 private:
  Engine& engine() override { return *engine_; }
  BlockPool& pool() override { return batch_.pool(); }
  void on_pool_changed() override { proceed(); }

  void start() override {
    BlockTrader::start();
    on(&Worker::on_generate);
    on(&Worker::on_credit);
    on(&Worker::on_cancel);
  }

  void on_generate(wire::Generate::Reader generate) {
    Job job = wire::read(generate);
    job.flow = message().flow;
    const AttemptId id = job.id;
    const Address session = job.session;
    received_.push_back(id);
    monitor(session);
    try {
      batch_.add(std::move(job));
    } catch (const Error& error) {
      reject(session, id, error);
    }
    if (generate.hasSource()) fetch_prefix(id, wire::read(generate.getSource()));
    proceed();
  }

  void fetch_prefix(const AttemptId& id, const Address& source) {
    Sequence* sequence = batch_.find(id);
    if (sequence == nullptr) return;
    sequence->await_blocks();
    import_blocks(source, sequence->job().flow, sequence->reusable_keys(), [this, id](size_t blocks) {
      if (Sequence* waiting = batch_.find(id)) waiting->blocks_arrived(blocks);
    });
  }

  void on_credit(wire::Credit::Reader credit) {
    const AttemptId id = wire::read(credit.getId());
    if (Sequence* sequence = batch_.find(id)) {
      sequence->credit(credit.getTokens());
      proceed();
    } else {
      reject(message().sender, id, Error::unavailable("the worker does not have this job"));
    }
  }

  /// In the job's flow, so that it stays behind the job's last progress.
  void reject(const Address& session, const AttemptId& id, const Error& error) {
    Message rejected = Message::of<wire::Rejected>([&](auto out) {
      wire::write(out.initId(), id);
      wire::write(out.initError(), error);
    });
    send(session, std::move(rejected), message().flow);
  }

  void on_cancel(wire::Cancel::Reader cancel) {
    batch_.cancel(wire::read(cancel.getId()));
    proceed();
  }

  void on_down(const Address& session) override {
    batch_.cancel_session(session);
    proceed();
  }

  void on_step_done(StepResult result) {
    const std::vector<Delivery> deliveries = batch_.complete(std::move(result));
    // First, so that the engine is not kept waiting and routers know of a reply's blocks before its client
    // does.
    proceed();
    for (const Delivery& delivery : deliveries) {
      Message progress = Message::of<wire::Progress>([&](auto out) {
        wire::write(out, delivery.progress);
        out.setWorker(wire::text(name()));
      });
      send(delivery.session, std::move(progress), delivery.flow);
    }
  }

  /// Starts the next step if it can, and publishes what has changed.
  void proceed() {
    if (std::optional<Step> step = batch_.plan()) {
      engine_->submit(*std::move(step), [this, door = door()](StepResult result) {
        door.post([this, result = std::move(result)]() mutable { on_step_done(std::move(result)); });
      });
    }
    if (const BlockChanges changes = batch_.pool().take_changes(); !changes.empty()) {
      ++block_events_;
      publish(block_event(changes, false));
    }
    publish(load_event());
    received_.clear();
  }

  std::optional<Message> present_state(uint64_t type) override {
    if (type == capnp::typeId<wire::LoadEvent>()) return load_event();
    if (type == capnp::typeId<wire::BlockEvent>()) return block_event({.stored = batch_.pool().keys()}, true);
    return std::nullopt;
  }

  Message block_event(const BlockChanges& changes, bool is_snapshot) const {
    return Message::of<wire::BlockEvent>([&](auto out) {
      out.setNumber(block_events_);
      out.setSnapshot(is_snapshot);
      out.setFormat(std::to_underlying(engine_->info().format));
      wire::write(out.initStored(changes.stored.size()), changes.stored);
      wire::write(out.initRemoved(changes.removed.size()), changes.removed);
    });
  }

  Message load_event() const {
    return Message::of<wire::LoadEvent>([&](auto out) {
      wire::write(out, batch_.load());
      wire::write_list(out.initReceived(received_.size()), received_, wire::writer);
    });
  }

  Batch batch_;
  std::unique_ptr<Engine> engine_;
  uint64_t block_events_ = 0;
  std::vector<AttemptId> received_;
};

}  // namespace

std::unique_ptr<Actor> make_worker(std::unique_ptr<Engine> engine, uint32_t max_sequences) {
  return std::make_unique<Worker>(std::move(engine), max_sequences);
}

}  // namespace reprise
