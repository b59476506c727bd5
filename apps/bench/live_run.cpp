#include "apps/bench/live_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/tenants/tenant.hpp"
#include "apps/bench/words.hpp"

namespace reprise::bench {
namespace {

/// Sends a load generator's calls to a live server.
class LiveRunner {
 public:
  LiveRunner(const Server& server, const workload::Plan& plan, const std::stop_token& stop)
      : server_(server), plan_(plan), generator_(plan), client_(server.endpoint, stop) {}

  LiveRun run(const std::function<void(const LiveProgress&)>& on_progress) {
    do {
      for (const workload::Request& request : generator_.take_due(elapsed())) send(request);
      generator_.take_closed();  // The protocol has no way to close a conversation.
      progress_.elapsed = elapsed();
      on_progress(progress_);
      if (!generator_.is_over(elapsed())) client_.poll(after(started_, generator_.next_due(elapsed())));
      if (client_.is_stopped()) failure_ = interrupted();
    } while (!failure_ && !generator_.is_over(elapsed()));
    return finish();
  }

 private:
  Seconds elapsed() const { return now() - started_; }

  void send(const workload::Request& request) {
    // The template's tokens stand in for the first ones, so that the prompt is as long as the workload says.
    const size_t skipped = std::min<size_t>(server_.template_tokens, request.prompt.size() - 1);
    const ChatCall call{
        .messages = {{"user", words_.render(std::span(request.prompt).subspan(skipped))}},
        .user = fmt::format("{:016x}", request.flow),
        .reply_tokens = request.reply_tokens,
        .headers = {
            fmt::format("x-reprise-session: {:08x}-{}", run_id_, request.conversation),
            fmt::format("x-reprise-class: {}", class_names.at(std::to_underlying(request.call_class)))}};
    ++progress_.open_calls;
    client_.start(
        call,
        [this, id = request.id, asked = request.reply_tokens](const auto& reply) { end(id, asked, reply); },
        [this, id = request.id](size_t chunks, Time arrived) {
          generator_.on_tokens(id, static_cast<uint32_t>(chunks), arrived - started_);
        });
  }

  void end(uint64_t id, uint32_t asked_tokens, const Result<Reply>& reply) {
    --progress_.open_calls;
    if (reply) {
      ++progress_.answered_calls;
      knows_cached_tokens_ |= reply->cached_tokens.has_value();
      short_replies_ += reply->reply_tokens < asked_tokens ? 1 : 0;
    } else {
      ++(reply.error().remedy() == Remedy::back_off ? progress_.refusals : progress_.failed_calls);
      if (reply.error().code() == unreachable) failure_ = reply.error();
    }
    const auto served = [](const Reply& own) {
      return workload::TokenCounts{own.prompt_tokens, own.cached_tokens.value_or(0), own.reply_tokens};
    };
    generator_.on_end(id, reply.transform(served), elapsed());
  }

  LiveRun finish() const {
    const Seconds ended = elapsed();
    const std::vector<workload::CallRecord>& calls = generator_.recorder().calls();
    if (failure_ && (calls.empty() || calls.back().arrived < plan_.warm_up))
      throw failure_->within("no call was measured");

    LiveRun run{generator_.recorder().report(ended), failure_, failure_.has_value()};
    workload::Report& report = run.report;
    if (failure_) report.notes.push_back(fmt::format("The run was cut short after {:.1f} s.", ended.count()));
    if (!failure_ && report.all.unanswered_calls == report.all.calls)
      run.failure = Error::invalid("the server answered none of the measured calls");
    report.knows_cached_tokens = knows_cached_tokens_;
    if (!knows_cached_tokens_)
      report.notes.emplace_back("The server reported no cached tokens, so reuse is unknown.");
    if (short_replies_ > 0) {
      report.notes.push_back(
          fmt::format("{} of {} replies were shorter than asked for, which lightens the load.",
                      short_replies_, progress_.answered_calls));
    }
    return run;
  }

  const Server& server_;
  const workload::Plan& plan_;
  workload::LoadGenerator generator_;
  Words words_;
  uint32_t run_id_ = std::random_device()();
  LiveProgress progress_;
  size_t short_replies_ = 0;
  bool knows_cached_tokens_ = false;
  std::optional<Error> failure_;
  Client client_;
  Time started_ = now();
};

}  // namespace

LiveRun run_live(const Server& server, const workload::Plan& plan, const std::stop_token& stop,
                 const std::function<void(const LiveProgress&)>& on_progress) {
  return LiveRunner(server, plan, stop).run(on_progress);
}

}  // namespace reprise::bench
