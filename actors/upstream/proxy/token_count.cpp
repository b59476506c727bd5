#include "actors/upstream/proxy/token_count.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "actors/upstream/http_fetcher.hpp"
#include "actors/upstream/proxy/engine_errors.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

/// Keeps only the request's prompt fields. The tokenize routes would refuse or try to honour the others.
std::string prompt_members_of(const Json& request) {
  JsonWriter json;
  json.object([&] {
    for (const char* key : {"model", "prompt", "messages", "tools", "chat_template_kwargs",
                            "add_generation_prompt", "continue_final_message"}) {
      if (const auto member = request.find(key)) json.key(key).raw(member->dump());
    }
  });
  return json.take();
}

Error no_route() {
  return {ErrorKind::not_found, "the engine has no route for counting tokens"};
}

class TokenCounter : public CompositeActor {
 public:
  TokenCounter(std::shared_ptr<HttpClient> client, EngineKind kind, std::string request,
               std::function<void(Result<uint32_t>)> done)
      : http_(*this, std::move(client)), kind_(kind), request_(std::move(request)), done_(std::move(done)) {}

 private:
  using Step = void (TokenCounter::*)(const Json&);

  void start() override { take_step(&TokenCounter::on_request_read, std::exchange(request_, {})); }

  void on_request_read(const Json& request) {
    if (kind_ == EngineKind::other) throw no_route();
    if (kind_ != EngineKind::llama_server) {
      return post(kind_ == EngineKind::vllm ? "/tokenize" : "/v1/tokenize", prompt_members_of(request),
                  &TokenCounter::on_count);
    }
    request.find("messages") ? post("/apply-template", prompt_members_of(request), &TokenCounter::on_text)
                             : on_text(request);
  }

  void on_text(const Json& rendered) {
    post("/tokenize", fmt::format(R"({{"add_special":true,"content":{}}})", rendered.at("prompt").dump()),
         &TokenCounter::on_tokens);
  }

  void on_tokens(const Json& answer) { finish(static_cast<uint32_t>(answer.at("tokens").items().size())); }
  void on_count(const Json& answer) { finish(answer.at("count").as_uint32()); }

  void post(const char* path, std::string body, Step next) {
    http_.fetch(post_call(path, std::move(body)), limits::upstream_poll_wait,
                [this, next](const Result<HttpAnswer>& answer) {
                  if (!answer) return finish(std::unexpected(answer.error()));
                  // Older engines have no such route, or one that takes no chat.
                  if (std::ranges::contains(std::array{400U, 404U, 405U, 422U, 501U}, answer->status))
                    return finish(std::unexpected(no_route()));
                  answer->status == 200 ? take_step(next, answer->body)
                                        : finish(std::unexpected(engine_error(answer->status, answer->body)));
                });
  }

  void take_step(Step step, const std::string& json) try {
    (this->*step)(JsonDocument(json).root());
  } catch (const Error&) {
    finish(std::unexpected(no_route()));  // What has answered is some other route.
  }

  void finish(Result<uint32_t> outcome) {
    done_(std::move(outcome));
    quit();
  }

  HttpFetcher http_;
  EngineKind kind_;
  std::string request_;
  std::function<void(Result<uint32_t>)> done_;
};

}  // namespace

std::unique_ptr<Actor> make_token_counter(std::shared_ptr<HttpClient> client, EngineKind kind,
                                          std::string request, std::function<void(Result<uint32_t>)> done) {
  return std::make_unique<TokenCounter>(std::move(client), kind, std::move(request), std::move(done));
}

}  // namespace reprise
