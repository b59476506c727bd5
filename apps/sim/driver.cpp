#include "apps/sim/driver.hpp"

#include <map>
#include <unordered_map>

#include "actors/client/caller.hpp"
#include "actors/session/session.hpp"

namespace reprise::sim {
namespace {

class Driver : public Caller {
 public:
  Driver(workload::LoadGenerator& generator, DriverOptions options)
      : generator_(generator), options_(std::move(options)) {}

 private:
  struct Attempt {
    CallId call{};
    uint64_t conversation = 0;
  };

  void start() override {
    Caller::start();
    started_ = now();
    advance();
  }

  Seconds elapsed() const { return now() - started_; }

  void advance() {
    for (workload::Request& request : generator_.take_due(elapsed())) delay_in_gateway(std::move(request));
    for (const uint64_t conversation : generator_.take_closed()) {
      if (const auto session = sessions_.extract(conversation)) close_session(session.mapped());
    }
    if (generator_.is_over(elapsed())) return finish();

    const Time due = started_ + std::chrono::ceil<Duration>(generator_.next_due(elapsed())) + Duration(1);
    if (due >= wakeup_ && wakeup_ > now()) return;
    wakeup_ = due;
    after(due - now(), [this, due] {
      if (due == wakeup_) advance();
    });
  }

  void delay_in_gateway(workload::Request request) {
    const Seconds delay = options_.call_delay + options_.token_delay * request.prompt.size();
    if (delay == Seconds()) return make_call(std::move(request));
    after(std::chrono::ceil<Duration>(delay),
          [this, request = std::move(request)]() mutable { make_call(std::move(request)); });
  }

  void make_call(workload::Request request) {
    const auto [session, is_new] = sessions_.try_emplace(request.conversation);
    if (is_new) session->second = spawn(make_session(options_.model, self()));

    Call call{.flow = {.call_class = request.call_class, .id = request.flow},
              .prompt = std::move(request.prompt),
              .generation = {.max_tokens = request.reply_tokens, .ignore_eos = true}};
    if (!options_.has_fairness) {
      call.flow = {.call_class = CallClass::agent};
      // The retention that the session would have chosen for the call's real class.
      if (is_new && request.call_class != CallClass::agent) call.retention.emplace(0);
    }
    if (!options_.has_retention) call.retention.emplace(0);

    const uint64_t id = request.id;
    const auto on_delta = [this, id](const Delta& delta) {
      generator_.on_tokens(id, static_cast<uint32_t>(delta.text.size()), elapsed());
      mark_consumed(attempts_.at(id).call);
    };
    const auto on_end = [this, id](const Result<Usage>& outcome) { end_call(id, outcome); };
    attempts_[id] = {submit(session->second, options_.model->name, call, {on_delta, on_end}),
                     request.conversation};
  }

  void end_call(uint64_t id, const Result<Usage>& outcome) {
    write_log(id, &outcome);
    attempts_.erase(id);
    const auto served = [](const Usage& usage) {
      return workload::TokenCounts{usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens};
    };
    generator_.on_end(id, outcome.transform(served), elapsed());
    advance();
  }

  void write_log(uint64_t id, const Result<Usage>* outcome) {
    if (options_.log == nullptr) return;
    const Attempt& attempt = attempts_.at(id);
    options_.log->write(attempt.call, attempt.conversation, generator_.recorder().calls().at(id), outcome);
  }

  void finish() {
    for (const auto& [id, attempt] : attempts_) write_log(id, nullptr);
    options_.on_over(elapsed());
    quit();
  }

  workload::LoadGenerator& generator_;
  DriverOptions options_;
  Time started_;
  Time wakeup_;
  std::unordered_map<uint64_t, Address> sessions_;
  /// By request.
  std::map<uint64_t, Attempt> attempts_;
};

}  // namespace

std::unique_ptr<Actor> make_driver(workload::LoadGenerator& generator, DriverOptions options) {
  return std::make_unique<Driver>(generator, std::move(options));
}

}  // namespace reprise::sim
