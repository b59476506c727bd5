#include "apps/sim/faults/bugs.hpp"

#include <set>

#include "schema/job_wire.hpp"

namespace reprise::sim::faults {
namespace {

bool is_resumed_job(const Message& message) {
  if (!message.is<wire::Generate>()) return false;
  const auto generate = message.as<wire::Generate>();
  return generate.getTokens().size() > generate.getPromptTokens();
}

bool is_heartbeat(const Message& message) {
  if (!message.is<wire::BlockEvent>()) return false;
  const auto event = message.as<wire::BlockEvent>();
  return !event.getSnapshot() && event.getChanges().size() == 0;
}

void repeat_last_token(wire::Generate::Builder generate) {
  auto tokens = generate.getTokens();
  tokens.set(tokens.size() - 1, tokens[tokens.size() - 2]);
}

void hide_ends(wire::LoadEvent::Builder load) {
  for (auto job : load.getJobs()) job.setStage(wire::JobReport::Stage::PREFILLED);
}

void hide_evictions(wire::BlockEvent::Builder event) {
  for (auto changes : event.getChanges()) changes.initRemoved(0);
}

class BuggyTap : public Tap {
 public:
  explicit BuggyTap(Bug bug) : bug_(bug) {}

 private:
  bool on_sending(const Address& receiver, Message& message) override {
    corrupt(message);
    switch (bug_) {
      case Bug::lost_end:
        return !message.is<wire::Progress>() ||
               message.as<wire::Progress>().getFinish() == wire::Finish::NONE;
      case Bug::lost_cancel:
        return !message.is<wire::Cancel>();
      case Bug::no_beat:
        return !is_heartbeat(message);
      case Bug::mute_relink:
        return !message.is<wire::Joined>() || announcements_.emplace(message.sender, receiver).second;
      default:
        return true;
    }
  }

  void corrupt(Message& message) const {
    if (bug_ == Bug::repeated_token && is_resumed_job(message))
      message = message.edited<wire::Generate>(repeat_last_token);
    if (bug_ == Bug::refused_resume && is_resumed_job(message))
      message = message.edited<wire::Generate>([](auto generate) { generate.setMaxTokens(0); });
    if (bug_ == Bug::lost_report && message.is<wire::LoadEvent>())
      message = message.edited<wire::LoadEvent>(hide_ends);
    if (bug_ == Bug::hidden_eviction && message.is<wire::BlockEvent>())
      message = message.edited<wire::BlockEvent>(hide_evictions);
  }

  void on_bulk(Bulk& bulk) override {
    if (bug_ == Bug::kept_bulk) kept_ = bulk;
  }

  Bug bug_;
  Bulk kept_;
  std::set<std::pair<Address, Address>> announcements_;
};

class BuggyEngine : public Engine {
 public:
  BuggyEngine(Bug bug, std::unique_ptr<Engine> inner) : bug_(bug), inner_(std::move(inner)) {}

  const EngineInfo& info() const override { return inner_->info(); }
  void end_step_early() override { inner_->end_step_early(); }
  std::span<std::byte> allocate_host(size_t bytes) override { return inner_->allocate_host(bytes); }

  void submit(Step step, std::function<void(StepResult)> done) override {
    inner_->submit(std::move(step), std::move(done));
  }

  void read_pages(std::vector<PageCopy> copies, std::function<void()> done) override {
    if (bug_ == Bug::stuck_copy && copies.size() == 1) return;
    inner_->read_pages(std::move(copies), std::move(done));
  }

  void write_pages(std::vector<PageCopy> copies, std::function<void()> done) override {
    if (bug_ == Bug::wrong_page && !copies.empty()) copies.back().host[info().page_bytes - 1] ^= std::byte{1};
    inner_->write_pages(std::move(copies), std::move(done));
  }

 private:
  Bug bug_;
  std::unique_ptr<Engine> inner_;
};

}  // namespace

std::unique_ptr<Tap> make_buggy_tap(Bug bug) {
  return std::make_unique<BuggyTap>(bug);
}

std::unique_ptr<Engine> make_buggy_engine(Bug bug, std::unique_ptr<Engine> inner) {
  return std::make_unique<BuggyEngine>(bug, std::move(inner));
}

}  // namespace reprise::sim::faults
