#include "apps/gateway/api/response_sender.hpp"

#include <utility>

#include "apps/gateway/tuning.hpp"

namespace reprise {
namespace {

std::unique_ptr<ReplyWriter> make_writer(const ApiRequest& request, ReplyContext context) {
  if (request.calls.front().forwarding.is_passthrough)
    return make_passthrough_writer(request, std::move(context));
  if (request.api == Api::responses) return make_responses_writer(request, std::move(context));
  if (request.api == Api::messages) return make_messages_writer(request, std::move(context));
  return make_completions_writer(request, std::move(context));
}

/// Fields that cannot be summed come from the later call.
Usage sum_usage(const Usage& earlier, Usage later) {
  later.prompt_tokens += earlier.prompt_tokens;
  later.cached_tokens += earlier.cached_tokens;
  later.cached_by_tier += earlier.cached_by_tier;
  later.completion_tokens += earlier.completion_tokens;
  later.reasoning_tokens += earlier.reasoning_tokens;
  if (!later.miss) later.miss = earlier.miss;
  return later;
}

}  // namespace

ResponseSender::ResponseSender(const ApiRequest& request, ReplyContext context,
                               std::unique_ptr<Responder> responder, ReplyMemory memory, Time now)
    : writer_(make_writer(request, std::move(context))),
      responder_(std::move(responder)),
      memory_(std::move(memory)),
      vendor_(request.api == Api::messages ? Vendor::anthropic : Vendor::openai),
      open_calls_(request.calls.size()),
      silent_since_(now) {}

ResponseSender::~ResponseSender() {
  if (responder_) fail(Error::unavailable("the gateway is stopping"));
}

bool ResponseSender::add(size_t call, const Delta& delta, Time now, std::function<void()> on_written) try {
  if (writer_->keeps_reply()) memory_.keep(delta);
  begin(delta);
  writer_->add(call, delta);
  std::string events = writer_->take_output();
  if (events.empty()) {
    on_written();
  } else {
    silent_since_ = now;
    std::shared_ptr<void> held = memory_.hold_piece(events.size());
    responder_->write(std::move(events),
                      [held = std::move(held), on_written = std::move(on_written)] { on_written(); });
  }
  return true;
} catch (const Error& error) {
  fail(error);
  return false;
}

bool ResponseSender::end_call(const Result<Usage>& outcome) {
  if (!outcome) {
    fail(outcome.error());
    return true;
  }
  usage_ = sum_usage(usage_, *outcome);
  if (--open_calls_ > 0) return false;
  writer_->finish(usage_);
  end();
  return true;
}

Duration ResponseSender::keep_alive(Time now) {
  if (now - silent_since_ >= tuning::keep_alive_interval) {
    begin();
    writer_->keep_alive();
    responder_->write(writer_->take_output(), {});
    silent_since_ = now;
  }
  return silent_since_ + tuning::keep_alive_interval - now;
}

void ResponseSender::begin(const Delta& first) {
  if (!writer_->streams() || std::exchange(begun_, true)) return;
  responder_->begin(head());
  writer_->begin(first);
}

void ResponseSender::fail(const Error& error) {
  if (writer_->belongs_in_stream(error)) begin();
  if (begun_) {
    writer_->fail(error);
    return end();
  }
  std::exchange(responder_, nullptr)->respond(error_response(error, vendor_));
}

void ResponseSender::end() {
  const std::unique_ptr<Responder> responder = std::move(responder_);
  if (begun_) {
    responder->write(writer_->take_output(), [claim = memory_.take_claim()] {});
    return responder->end();
  }
  HttpResponse response = head();
  response.body = writer_->take_output();
  response.body_reservation = memory_.take_claim();
  responder->respond(std::move(response));
}

HttpResponse ResponseSender::head() const {
  HttpResponse head{
      .headers = {{vendor_ == Vendor::anthropic ? "Request-Id" : "X-Request-Id", writer_->id()}}};
  if (writer_->streams()) {
    head.content_type = "text/event-stream; charset=utf-8";
    head.headers.emplace_back("Cache-Control", "no-cache");
  }
  return head;
}

}  // namespace reprise
