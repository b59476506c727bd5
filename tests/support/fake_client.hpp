#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <vector>

#include "apps/net/http.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// An HTTP client without a socket: what it has received, and what it may do.
struct FakeClient {
  static std::shared_ptr<FakeClient> send(const HttpHandler& handler, HttpRequest request);

  /// The text of one choice of a completion or a chat, streamed or not.
  std::string text(int64_t choice = 0) const { return collect(choice, "content") + collect(choice, "text"); }
  std::string finish_reason(int64_t choice = 0) const { return collect(choice, "finish_reason"); }
  /// The body, or a stream's last JSON event.
  Json last() const { return documents.back().root(); }
  int64_t cached_tokens() const {
    return last().at("usage").at("prompt_tokens_details").at("cached_tokens").as_int();
  }
  std::string worker() const { return std::string(last().at("reprise").at("worker").as_string()); }
  bool succeeded() const { return complete && status == 200 && !last().find("error"); }

  void read_on() {
    reading = true;
    for (const auto& written : std::exchange(unread, {})) written();
  }

  unsigned status = 0;
  std::map<std::string, std::string> headers;
  std::string body;
  std::vector<JsonDocument> documents;
  bool complete = false;
  bool reading = true;
  std::vector<std::function<void()>> unread;
  std::function<void()> hang_up;

 private:
  std::string collect(int64_t index, std::string_view key) const {
    std::string all;
    for (const JsonDocument& document : documents) {
      const auto choices = document.root().find("choices");
      for (const Json& choice : choices ? choices->items() : std::vector<Json>()) {
        if (choice.at("index").as_int() != index) continue;
        for (const auto& holder : {std::optional(choice), choice.find("delta"), choice.find("message")}) {
          if (holder && holder->find(key)) all += holder->at(key).as_string();
        }
      }
    }
    return all;
  }
};

class FakeResponder : public Responder {
 public:
  explicit FakeResponder(std::shared_ptr<FakeClient> client) : client_(std::move(client)) {}

  void respond(HttpResponse response) override {
    begin(response);
    client_->body = response.body;
    if (response.content_type == "application/json") client_->documents.emplace_back(response.body);
    end();
  }

  void begin(HttpResponse head) override {
    EXPECT_EQ(std::exchange(client_->status, head.status), 0U);
    client_->headers.insert(head.headers.begin(), head.headers.end());
  }

  void write(std::string piece, std::function<void()> written) override {
    EXPECT_FALSE(client_->complete);
    client_->body += piece;
    // Parsing also checks that each event is valid UTF-8.
    for (const auto line : std::views::split(piece, '\n')) {
      const std::string_view text(line);
      if (text.starts_with("data: {")) client_->documents.emplace_back(text.substr(text.find('{')));
    }
    if (written) client_->unread.push_back(std::move(written));
    if (client_->reading) client_->read_on();
  }

  void end() override { EXPECT_FALSE(std::exchange(client_->complete, true)); }
  void on_hang_up(std::function<void()> action) override { client_->hang_up = std::move(action); }

 private:
  std::shared_ptr<FakeClient> client_;
};

inline std::shared_ptr<FakeClient> FakeClient::send(const HttpHandler& handler, HttpRequest request) {
  auto client = std::make_shared<FakeClient>();
  handler(std::move(request), std::make_unique<FakeResponder>(client));
  return client;
}

}  // namespace reprise
