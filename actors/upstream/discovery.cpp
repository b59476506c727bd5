#include "actors/upstream/discovery.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "actors/tuning.hpp"
#include "actors/upstream/health/engine_probe.hpp"
#include "actors/upstream/tuning.hpp"
#include "schema/cluster.capnp.h"
#include "schema/codec/upstream_wire.hpp"
#include "schema/log.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

class Discovery : public Actor {
 public:
  explicit Discovery(UpstreamListSource source) : source_(std::move(source)) {}

 private:
  struct Entry {
    UpstreamOptions options;
    /// Each worker's model.
    std::map<Address, std::string> workers;
    /// As in `ProbeOptions`.
    std::string failed_model;
    /// Why the upstream has no workers.
    std::string absent_reason = "it has not answered yet";
    /// Identifies the current probe, so that results from before the upstream left and came back are ignored.
    uint64_t probe_id = 0;
    Duration backoff{};
    Time joined;
  };

  void start() override {
    on(&Discovery::on_ejected);
    on_request(&Discovery::on_describe);
    on_request(&Discovery::on_dismiss);
    on_request(&Discovery::on_drain);
    source_(door().wrap([this](const UpstreamList& list) { on_list(list); }));
  }

  void on_list(const UpstreamList& list) {
    if (drain_) return;
    std::erase_if(upstreams_, [&](auto& entry) {
      if (list.contains(entry.first)) return false;
      log::info("the upstream {} is leaving", entry.second.options.url);
      retire(entry.second);
      return true;
    });
    for (const auto& [key, options] : list) {
      if (const auto [entry, is_new] = upstreams_.try_emplace(key, options); is_new) probe(key, {});
    }
    std::set<std::string> listed;
    for (const Entry& upstream : upstreams_ | std::views::values) listed.insert(listing_of(upstream.options));
    std::erase_if(last_models_, [&](const auto& entry) { return !listed.contains(entry.first); });
    has_list_ = true;
    announce();
  }

  static std::string listing_of(const UpstreamOptions& options) {
    return options.listed_as.empty() ? options.url : options.listed_as;
  }

  /// Publishes the list, once for all the changes of one turn.
  void announce() {
    if (std::exchange(is_announcing_, true)) return;
    after({}, [this] {
      is_announcing_ = false;
      publish(list_event());
    });
  }

  Message list_event() const {
    std::vector<ListedUpstream> listed;
    for (const Entry& upstream : upstreams_ | std::views::values) {
      const UpstreamOptions& options = upstream.options;
      ListedUpstream& entry =
          listed.emplace_back(options.url, std::vector<std::string>(), !upstream.workers.empty());
      if (!options.model.empty()) {
        entry.models = {options.model};
      } else if (const auto last = last_models_.find(listing_of(options)); last != last_models_.end()) {
        entry.models = last->second;
      }
    }
    return Message::of<wire::RosterEvent>([&](auto out) { wire::write(out, listed); });
  }

  std::optional<Message> present_state(uint64_t type) override {
    if (type != capnp::typeId<wire::RosterEvent>() || !has_list_) return std::nullopt;
    return list_event();
  }

  void probe(const std::string& key, Duration backoff) {
    const uint64_t number = upstreams_.at(key).probe_id = ++last_probe_;
    const auto current = [this, key, number] {
      const auto found = upstreams_.find(key);
      return found != upstreams_.end() && found->second.probe_id == number ? &found->second : nullptr;
    };
    const auto done = door().wrap([=, this](const Result<std::vector<UpstreamInfo>>& infos) {
      if (Entry* upstream = current()) infos ? admit(*upstream, *infos) : exclude(key, infos.error().what());
    });
    after(backoff, [=, this] {
      if (const Entry* upstream = current()) {
        const UpstreamOptions& options = upstream->options;
        spawn(make_engine_probe(
            {options.client, options.model, upstream->failed_model, options.stall_timeout, done}));
      }
    });
  }

  void admit(Entry& upstream, const std::vector<UpstreamInfo>& infos) {
    const UpstreamOptions& options = upstream.options;
    upstream.absent_reason.clear();
    upstream.joined = now();
    std::vector<std::string>& models = last_models_[listing_of(options)];
    models.clear();
    announce();
    for (const UpstreamInfo& info : infos) {
      models.push_back(info.model.name);
      const std::vector<std::string> missing_flags =
          info.missing_flags(static_cast<bool>(options.open_events));
      log::info("the upstream {} ({}) serves {}{}{}", options.url, to_string(info.kind),
                in_quotes(info.model.name), missing_flags.empty() ? "" : "; engine flags not set: ",
                fmt::to_string(fmt::join(missing_flags, ", ")));
      for (uint32_t rank = 0; rank < options.ranks; ++rank) {
        const std::string base_name = fmt::format("{}/{}{}", name().substr(0, name().find('/')), options.name,
                                                  options.ranks > 1 ? fmt::format("#{}", rank) : "");
        const Member member{std::string(role::upstream),
                            infos.size() > 1 ? base_name + "/" + info.model.name : base_name,
                            info.model.name};
        const Address worker = spawn(make_upstream(options, info, rank, self()), member);
        upstream.workers[worker] = info.model.name;
        alive_[worker] = member.name;
        monitor(worker);
      }
    }
  }

  void exclude(const std::string& key, const std::string& reason) {
    Entry& upstream = upstreams_.at(key);
    if (std::exchange(upstream.absent_reason, reason) != reason)
      log::warn("the upstream {} gets no calls: {}", upstream.options.url, in_quotes(reason));
    if (!upstream.workers.empty() && now() - upstream.joined > tuning::max_restart_backoff)
      upstream.backoff = {};
    retire(upstream);
    upstream.backoff =
        std::clamp<Duration>(2 * upstream.backoff, tuning::upstream_tick, tuning::max_probe_backoff);
    probe(key, upstream.backoff);
  }

  void lose(const Address& worker, const std::string& reason) {
    for (auto& [key, upstream] : upstreams_) {
      if (!upstream.workers.contains(worker)) continue;
      upstream.failed_model = upstream.workers.at(worker);
      return exclude(key, reason);
    }
  }

  void on_ejected(wire::Ejected::Reader ejected) { lose(message().sender, ejected.getReason()); }

  void on_down(const Address& worker) override {
    alive_.erase(worker);
    lose(worker, "its worker has failed");
    if (drain_ && alive_.empty()) reply(*drain_, Message::of<wire::Done>());
  }

  void retire(Entry& upstream) {
    if (!upstream.workers.empty()) announce();
    for (const auto& [worker, model] : std::exchange(upstream.workers, {}))
      send(worker, Message::of<wire::Retire>());
  }

  void on_dismiss(wire::Dismiss::Reader dismiss) {
    const auto is_named = [&](const auto& worker) {
      return alive_.at(worker.first) == wire::view(dismiss.getName());
    };
    for (Entry& upstream : upstreams_ | std::views::values) {
      if (std::ranges::none_of(upstream.workers, is_named)) continue;
      retire(upstream);
      upstream.absent_reason = "it was drained; take it off the list and put it back to use it again";
      return reply(Message::of<wire::Done>());
    }
    throw Error::invalid(fmt::format("{} is leaving already", in_quotes(wire::view(dismiss.getName()))));
  }

  void on_drain(wire::Drain::Reader /*drain*/) {
    on_list({});
    drain_ = message();
    if (alive_.empty()) reply(Message::of<wire::Done>());
  }

  void on_describe(wire::Describe::Reader /*describe*/) {
    JsonWriter json;
    json.object([&] {
      json.field("listed", upstreams_.size());
      json.key("absent").array([&] {
        for (const Entry& upstream : upstreams_ | std::views::values) {
          if (!upstream.workers.empty()) continue;
          json.object([&] {
            json.field("url", upstream.options.url);
            json.field("reason", upstream.absent_reason);
          });
        }
      });
    });
    reply(Message::of<wire::Description>([&](auto out) { out.setJson(wire::text(json.text())); }));
  }

  UpstreamListSource source_;
  std::map<std::string, Entry> upstreams_;
  /// The names of all workers, including retired ones that are finishing their calls.
  std::map<Address, std::string> alive_;
  /// What each URL served when it last answered.
  std::map<std::string, std::vector<std::string>> last_models_;
  bool has_list_ = false;
  bool is_announcing_ = false;
  uint64_t last_probe_ = 0;
  std::optional<Message> drain_;
};

}  // namespace

std::unique_ptr<Actor> make_discovery(UpstreamListSource source) {
  return std::make_unique<Discovery>(std::move(source));
}

}  // namespace reprise
