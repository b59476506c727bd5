#pragma once

#include "actors/upstream/health/stall_detector.hpp"
#include "actors/upstream/http_actor.hpp"
#include "actors/upstream/upstream.hpp"
#include "schema/upstream.capnp.h"

namespace reprise {

/// The half of an upstream worker that watches its engine. Whatever goes wrong only raises a doubt; a probe
/// then decides, so that no request can have a sound engine ejected.
class HealthMonitor : public HttpActor {
 protected:
  enum class EngineHealth : uint8_t { serving, doubted, retired };

  HealthMonitor(UpstreamOptions options, UpstreamInfo card, uint32_t rank, const Address& keeper);

  void start() override;
  void doubt(const Error& cause);
  void stir() { vitals_.stir(now()); }

  const UpstreamOptions& options() const { return options_; }
  const UpstreamInfo& card() const { return card_; }
  EngineHealth standing() const { return standing_; }
  const Address& keeper() const { return keeper_; }
  uint32_t rank() const { return rank_; }
  /// For every call to the engine.
  const std::string& headers() const { return headers_; }

  /// How long the engine may be silent over its jobs. Nothing if it has none.
  virtual std::optional<Duration> expected_silence() const = 0;
  /// Whether it has a reply of which nothing shows until it is whole.
  virtual bool has_unseen_work() const = 0;
  /// Whether its queue is to be looked at more often.
  virtual bool is_at_its_depth() const = 0;
  /// An engine with no metrics gives empty gauges.
  virtual void on_gauges(const Gauges& gauges) = 0;
  virtual void on_slots(const Json& slots, Time asked) = 0;
  virtual void on_new_adapters() = 0;
  virtual void on_standing() = 0;
  virtual void on_stall(const Error& error) = 0;

 private:
  void on_retire(wire::Retire::Reader /*retire*/) { set_standing(EngineHealth::retired); }
  void tick();
  void check_vitals();
  void poll(const char* path, void (HealthMonitor::*read)(const Answer&));
  void read_gauges(const Answer& answer);
  void read_slots(const Answer& answer);
  void read_sleep(const Answer& answer);
  void read_listing(const Answer& answer);
  void on_probe(const Result<Answer>& answer);
  void eject(const Error& cause);
  void set_standing(EngineHealth standing);

  UpstreamOptions options_;
  UpstreamInfo card_;
  uint32_t rank_;
  Address keeper_;
  std::string headers_;
  EngineHealth standing_ = EngineHealth::serving;
  StallDetector vitals_;
  uint64_t ticks_ = 0;
  size_t open_polls_ = 0;
  Time polled_;
  uint64_t slots_digest_ = 0;
};

}  // namespace reprise
