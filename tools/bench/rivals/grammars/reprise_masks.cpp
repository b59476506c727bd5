// Reprise's side of the grammar benchmark.

#include "actors/text/grammar/json_rules.hpp"
#include "actors/text/grammar/schema_validator.hpp"
#include "actors/worker/grammar/grammar_matcher.hpp"
#include "tools/bench/rivals/grammars/driver.hpp"

namespace reprise::mask_bench {
namespace {

/// As a session compiles a response schema, for a model that does not reason.
Grammar grammar_of(const std::string& schema) {
  const JsonDocument document(schema);
  grammar::GrammarBuilder builder;
  auto built = builder.finish(grammar::JsonRules(builder).rule(document.root(), grammar::free_json));
  if (!built) throw Error::invalid("no JSON value was found that satisfies the schema");
  return *std::move(built);
}

class RepriseEngine final : public GrammarEngine {
 public:
  explicit RepriseEngine(const EngineSetup& setup) : matchers_(setup.tokenizer, setup.tokenizer->size()) {
    job_.max_tokens = UINT32_MAX;
    job_.stop_tokens = {setup.stop_token};
  }

  void compile(const std::string& schema) override {
    job_.grammar = std::make_shared<const Grammar>(grammar_of(schema));
  }

  void start() override {
    matcher_ = matchers_.make(job_, UINT32_MAX);
    finish_ = Finish::none;
  }

  void advance(Token token) override { finish_ = matcher_->advance(token); }

  bool allows(Token token) const override {
    if (finish_ == Finish::none) return matcher_->allows(token);
    return finish_ == Finish::stop && token == job_.stop_tokens.front();
  }

  std::optional<std::string> violation(const std::string& schema, std::string_view text) const override {
    try {
      return grammar::find_violation(schema, text);
    } catch (const Error& error) {
      return error.what();
    }
  }

 private:
  GrammarMatcherCache matchers_;
  Job job_;
  std::optional<GrammarMatcher> matcher_;
  Finish finish_ = Finish::none;
};

}  // namespace
}  // namespace reprise::mask_bench

int main(int argc, char** argv) {
  using namespace reprise::mask_bench;
  return run_cases({argv, argv + argc},
                   [](const EngineSetup& setup) { return std::make_unique<RepriseEngine>(setup); });
}
