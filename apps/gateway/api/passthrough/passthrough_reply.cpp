#include "apps/gateway/api/reply_writer.hpp"
#include "apps/net/http.hpp"

namespace reprise {
namespace {

class VerbatimWriter : public ReplyWriter {
 public:
  VerbatimWriter(const ApiRequest& request, ReplyContext context)
      : ReplyWriter("", request, std::move(context)),
        include_usage_(request.include_usage),
        is_chat_(request.api == Api::chat) {}

  void begin(const Delta& /*first*/) override {}

  void add(size_t /*call*/, const Delta& delta) override {
    if (delta.finish == Finish::none) return write(delta.verbatim);
    if (delta.finish == Finish::length) write_cut();
    closing_ = delta.verbatim;
  }

  void finish(const Usage& usage) override {
    if (!streams()) return write(closed_with(usage));
    if (include_usage_ && !closing_.empty()) write_event("", closed_with(usage));
    write_event("", "[DONE]");
  }

  void keep_alive() override { write(": keep-alive\n\n"); }
  void fail(const Error& error) override { write_event("", error_response(error).body); }

 private:
  /// Clients take a stream with no finish reason for a whole reply.
  void write_cut() {
    JsonWriter json;
    json.object([&] {
      json.field("id", id());
      json.field("object", is_chat_ ? "chat.completion.chunk" : "text_completion");
      json.field("created", context().created_s);
      json.field("model", context().model);
      json.key("choices").raw(fmt::format(R"([{{"index":0,{},"finish_reason":"length"}}])",
                                          is_chat_ ? R"("delta":{})" : R"("text":"")"));
    });
    write_event("", json.text());
  }

  /// The engine's last object, with ours as its last member.
  std::string closed_with(const Usage& usage) {
    JsonWriter ours;
    ours.object([&] { write_reprise(ours, usage); });
    closing_.resize(closing_.find_last_not_of(" \t\r\n", closing_.rfind('}') - 1) + 1);
    if (!closing_.ends_with('{')) closing_ += ',';
    return std::move(closing_.append(ours.text(), 1));
  }

  bool include_usage_;
  bool is_chat_;
  std::string closing_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_verbatim_writer(const ApiRequest& request, ReplyContext context) {
  return std::make_unique<VerbatimWriter>(request, std::move(context));
}

}  // namespace reprise
