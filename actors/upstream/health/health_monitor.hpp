#pragma once

#include "actors/upstream/health/stall_detector.hpp"
#include "actors/upstream/http_fetcher.hpp"
#include "actors/upstream/proxy/in_flight_tracker.hpp"
#include "actors/upstream/upstream.hpp"

namespace reprise {

enum class EngineHealth : uint8_t {
  healthy,
  /// Something has gone wrong, and a probe is under way.
  suspect,
  /// It takes no more jobs.
  retired,
};

/// Polls an upstream engine and decides whether it is healthy. A failure only makes the engine suspect, and a
/// probe then decides, so that no request can get a sound engine ejected.
class HealthMonitor {
 public:
  struct Callbacks {
    /// The engine's health or its concurrency limit has changed.
    std::function<void()> on_change;
    std::function<void()> on_new_adapters;
    std::function<void(const Error&)> on_eject;
    /// Follows `on_eject` if the calls in flight will not finish.
    std::function<void(const Error&)> on_stall;
  };

  /// Starts polling. It keeps the adapters in `info` current, and gives `tracker` the engine's metrics.
  HealthMonitor(CompositeActor& actor, const UpstreamOptions& options, uint32_t rank, UpstreamInfo& info,
                InFlightTracker& tracker, Callbacks callbacks);

  EngineHealth health() const { return health_; }
  /// For every call to the engine.
  const std::string& headers() const { return headers_; }

  /// The engine has sent some of a reply, or has been given work after having none.
  void note_progress() { stalls_.note_progress(actor_.now()); }
  void suspect(const Error& cause);
  void retire() { set_health(EngineHealth::retired); }

 private:
  void tick();
  void check_for_stall();
  void poll(const char* path, void (HealthMonitor::*read)(const HttpAnswer&));
  void observe(const EngineMetrics& metrics);
  void read_metrics(const HttpAnswer& answer);
  void read_slots(const HttpAnswer& answer);
  void read_sleep(const HttpAnswer& answer);
  void read_listing(const HttpAnswer& answer);
  void on_probe(const Result<HttpAnswer>& answer);
  void eject(const Error& cause);
  void set_health(EngineHealth health);

  CompositeActor& actor_;
  UpstreamInfo& info_;
  InFlightTracker& tracker_;
  Callbacks callbacks_;
  HttpFetcher http_;
  /// Empty unless the engine has several data-parallel ranks.
  std::optional<uint32_t> rank_;
  std::string headers_;
  EngineHealth health_ = EngineHealth::healthy;
  StallDetector stalls_;
  uint64_t ticks_ = 0;
  size_t open_polls_ = 0;
  Time polled_;
  uint64_t slots_digest_ = 0;
};

}  // namespace reprise
