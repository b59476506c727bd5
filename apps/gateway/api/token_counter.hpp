#pragma once

#include <fmt/format.h>

#include "actors/runtime/actor.hpp"
#include "actors/session/backends/upstream/chat_body.hpp"
#include "actors/session/history.hpp"
#include "apps/net/http.hpp"
#include "schema/limits.hpp"
#include "schema/upstream.capnp.h"

namespace reprise {

/// The actor that answers `request` with the token count of the call's prompt, and ends. As a separate
/// actor, it blocks none of the gateway's streams and changes no session.
class TokenCounter : public Actor {
 public:
  TokenCounter(std::shared_ptr<const TextModel> model, Call call, const HttpRequest& request,
               std::unique_ptr<Responder> responder)
      : model_(std::move(model)),
        call_(std::move(call)),
        vendor_(request.vendor()),
        body_claim_(request.body_reservation),
        responder_(std::move(responder)) {}

 private:
  void start() override try {
    if (!model_->upstream) return count_locally();
    adapt_to_engines(call_, model_->upstream->features);
    ask_engine();
  } catch (const Error& error) {
    respond(std::unexpected(error));
  }

  /// Only the engine knows its template and an image's token count.
  void ask_engine() {
    std::vector<Member> workers = members(role::upstream);
    std::erase_if(workers, [&](const Member& worker) { return worker.model != model_->name; });
    if (workers.empty()) return count_locally();
    Message query = Message::of<wire::CountTokens>();
    query.flow = call_.flow;
    query.bulk = Bulk::of(std::make_shared<std::string>(
        chat_body(call_, model_->name) + template_fields(std::get<Chat>(call_.prompt).variables, {}) + '}'));
    request<wire::TokenCount>(
        workers[random() % workers.size()].address, std::move(query), 3 * limits::upstream_poll_wait,
        [this](const Result<wire::TokenCount::Reader>& count) {
          if (count) return respond(count->getTokens());
          // Without a tokenizer the local count is an estimate, used only if the engine cannot count at all.
          const bool can_count_locally = model_->tokenizer || count.error().kind() == ErrorKind::not_found;
          can_count_locally ? count_locally() : respond(std::unexpected(count.error()));
        });
  }

  void count_locally() try {
    respond(History(model_).advance(call_, date()).prompt_tokens);
  } catch (const Error& error) {
    respond(std::unexpected(error));
  }

  void respond(const Result<uint32_t>& tokens) {
    const std::string_view label = vendor_ == Vendor::openai ? R"("object":"response.input_tokens",)" : "";
    responder_->respond(tokens
                            ? HttpResponse{.body = fmt::format(R"({{{}"input_tokens":{}}})", label, *tokens)}
                            : error_response(tokens.error(), vendor_));
    quit();
  }

  std::shared_ptr<const TextModel> model_;
  Call call_;
  Vendor vendor_;
  /// Keeps a queued count within the budget for request bodies.
  std::shared_ptr<void> body_claim_;
  std::unique_ptr<Responder> responder_;
};

}  // namespace reprise
