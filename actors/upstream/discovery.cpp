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
  explicit Discovery(RosterSource source) : source_(std::move(source)) {}

 private:
  struct Kept {
    UpstreamOptions options;
    /// Each with its model.
    std::map<Address, std::string> workers;
    /// As in `ProbeOptions`.
    std::string suspect;
    /// Why it has none.
    std::string absence = "it has not answered yet";
    /// Tells the present survey from those of an upstream that has left and come back.
    uint64_t survey = 0;
    Duration pause{};
    Time joined;
  };

  void start() override {
    on(&Discovery::on_ejected);
    on_request(&Discovery::on_describe);
    on_request(&Discovery::on_dismiss);
    on_request(&Discovery::on_drain);
    source_([this, door = door()](Roster roster) {
      door.post([this, roster = std::move(roster)] { on_roster(roster); });
    });
  }

  void on_roster(const Roster& roster) {
    if (drain_) return;
    std::erase_if(kept_, [&](auto& entry) {
      if (roster.contains(entry.first)) return false;
      log::info("the upstream {} is leaving", entry.second.options.url);
      retire(entry.second);
      return true;
    });
    for (const auto& [key, options] : roster) {
      if (const auto [entry, is_new] = kept_.try_emplace(key, options); is_new) survey(key, {});
    }
    std::set<std::string> listed;
    for (const Kept& upstream : kept_ | std::views::values) listed.insert(listing_of(upstream.options));
    std::erase_if(last_models_, [&](const auto& entry) { return !listed.contains(entry.first); });
    has_roster_ = true;
    announce();
  }

  static std::string listing_of(const UpstreamOptions& options) {
    return options.listed_as.empty() ? options.url : options.listed_as;
  }

  /// Once for all that one turn changes.
  void announce() {
    if (std::exchange(is_announcing_, true)) return;
    after({}, [this] {
      is_announcing_ = false;
      publish(roster_event());
    });
  }

  Message roster_event() const {
    std::vector<ListedUpstream> listed;
    for (const Kept& upstream : kept_ | std::views::values) {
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
    if (type != capnp::typeId<wire::RosterEvent>() || !has_roster_) return std::nullopt;
    return roster_event();
  }

  void survey(const std::string& key, Duration pause) {
    const uint64_t number = kept_.at(key).survey = ++surveys_;
    const auto current = [this, key, number] {
      const auto found = kept_.find(key);
      return found != kept_.end() && found->second.survey == number ? &found->second : nullptr;
    };
    const auto done = [=, this, door = door()](Result<std::vector<UpstreamInfo>> cards) {
      door.post([=, this, cards = std::move(cards)] {
        if (Kept* upstream = current()) cards ? admit(*upstream, *cards) : exclude(key, cards.error().what());
      });
    };
    after(pause, [=, this] {
      if (const Kept* upstream = current()) {
        const UpstreamOptions& options = upstream->options;
        spawn(make_survey({options.client, options.model, upstream->suspect, options.patience, done}));
      }
    });
  }

  void admit(Kept& upstream, const std::vector<UpstreamInfo>& cards) {
    const UpstreamOptions& options = upstream.options;
    upstream.absence.clear();
    upstream.joined = now();
    std::vector<std::string>& models = last_models_[listing_of(options)];
    models.clear();
    announce();
    for (const UpstreamInfo& card : cards) {
      models.push_back(card.model.name);
      const std::vector<std::string> lacks = card.lacks(static_cast<bool>(options.open_events));
      log::info("the upstream {} ({}) serves {}{}{}", options.url, to_string(card.kind),
                in_quotes(card.model.name), lacks.empty() ? "" : "; it lacks ",
                fmt::to_string(fmt::join(lacks, ", ")));
      for (uint32_t rank = 0; rank < options.ranks; ++rank) {
        const std::string place = fmt::format("{}/{}{}", name().substr(0, name().find('/')), options.name,
                                              options.ranks > 1 ? fmt::format("#{}", rank) : "");
        const Member member{std::string(role::upstream),
                            cards.size() > 1 ? place + "/" + card.model.name : place, card.model.name};
        const Address worker = spawn(make_upstream(options, card, rank, self()), member);
        upstream.workers[worker] = card.model.name;
        alive_[worker] = member.name;
        monitor(worker);
      }
    }
  }

  void exclude(const std::string& key, const std::string& reason) {
    Kept& upstream = kept_.at(key);
    if (std::exchange(upstream.absence, reason) != reason)
      log::warn("the upstream {} gets no calls: {}", upstream.options.url, in_quotes(reason));
    if (!upstream.workers.empty() && now() - upstream.joined > tuning::longest_restart_pause)
      upstream.pause = {};
    retire(upstream);
    upstream.pause =
        std::clamp<Duration>(2 * upstream.pause, tuning::upstream_tick, tuning::longest_survey_pause);
    survey(key, upstream.pause);
  }

  void lose(const Address& worker, const std::string& reason) {
    for (auto& [key, upstream] : kept_) {
      if (!upstream.workers.contains(worker)) continue;
      upstream.suspect = upstream.workers.at(worker);
      return exclude(key, reason);
    }
  }

  void on_ejected(wire::Ejected::Reader ejected) { lose(message().sender, ejected.getReason()); }

  void on_down(const Address& worker) override {
    alive_.erase(worker);
    lose(worker, "its worker has failed");
    if (drain_ && alive_.empty()) reply(*drain_, Message::of<wire::Done>());
  }

  void retire(Kept& upstream) {
    if (!upstream.workers.empty()) announce();
    for (const auto& [worker, model] : std::exchange(upstream.workers, {}))
      send(worker, Message::of<wire::Retire>());
  }

  void on_dismiss(wire::Dismiss::Reader dismiss) {
    const auto is_named = [&](const auto& worker) {
      return alive_.at(worker.first) == wire::view(dismiss.getName());
    };
    for (Kept& upstream : kept_ | std::views::values) {
      if (std::ranges::none_of(upstream.workers, is_named)) continue;
      retire(upstream);
      upstream.absence = "it was drained; take it off the list and put it back to use it again";
      return reply(Message::of<wire::Done>());
    }
    throw Error::invalid(fmt::format("{} is leaving already", in_quotes(wire::view(dismiss.getName()))));
  }

  void on_drain(wire::Drain::Reader /*drain*/) {
    on_roster({});
    drain_ = message();
    if (alive_.empty()) reply(Message::of<wire::Done>());
  }

  void on_describe(wire::Describe::Reader /*describe*/) {
    JsonWriter json;
    json.object([&] {
      json.field("listed", kept_.size());
      json.key("absent").array([&] {
        for (const Kept& upstream : kept_ | std::views::values) {
          if (!upstream.workers.empty()) continue;
          json.object([&] {
            json.field("url", upstream.options.url);
            json.field("reason", upstream.absence);
          });
        }
      });
    });
    reply(Message::of<wire::Description>([&](auto out) { out.setJson(wire::text(json.text())); }));
  }

  RosterSource source_;
  std::map<std::string, Kept> kept_;
  /// The names of its workers, with those that are finishing their last calls.
  std::map<Address, std::string> alive_;
  /// What each URL served when it last answered.
  std::map<std::string, std::vector<std::string>> last_models_;
  bool has_roster_ = false;
  bool is_announcing_ = false;
  uint64_t surveys_ = 0;
  std::optional<Message> drain_;
};

}  // namespace

std::unique_ptr<Actor> make_keeper(RosterSource source) {
  return std::make_unique<Discovery>(std::move(source));
}

}  // namespace reprise
