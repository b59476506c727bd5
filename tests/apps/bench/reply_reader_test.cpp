#include "apps/bench/reply_reader.hpp"

#include <gtest/gtest.h>

namespace reprise {
namespace {

TEST(ReplyReader, TakesAStreamThatIsCutAnywhere) {
  constexpr std::string_view stream =
      ": keep-alive\r\n\r\n"
      R"(data: {"choices":[{"delta":{"role":"assistant","content":""},"finish_reason":null}]})"
      "\r\n\r\n"
      R"(data:{"choices":[{"delta":{"reasoning_content":"Hm"}}],"usage":null})"
      "\n\n"
      R"(data: {"choices":[{"delta":{"content":"Hé"},)"
      "\nid: 3\n"
      R"(data: "finish_reason":"length"}]})"
      "\n\n"
      R"(data: {"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}})"
      "\n\ndata: [DONE]\n\n";
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    bench::ReplyReader reader({});
    const size_t early = reader.feed(stream.substr(0, cut), Time(Duration(1)));
    EXPECT_EQ(early + reader.feed(stream.substr(cut), Time(Duration(2))), 2);
    const bench::Reply reply = std::move(reader).finish();
    EXPECT_EQ(reply.text, "Hé");
    EXPECT_EQ(reply.first_token, Time(Duration(early > 0 ? 1 : 2)));
    EXPECT_EQ(reply.cached_tokens, 4);
  }
}

}  // namespace
}  // namespace reprise
