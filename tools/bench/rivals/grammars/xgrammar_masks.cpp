// XGrammar's side of the grammar benchmark. Its options are `dynamic`, to compile masks when they are first
// needed, and `open`, to allow properties that a schema does not list.

#include <xgrammar/xgrammar.h>

#include <algorithm>
#include <array>

#include "tools/bench/rivals/grammars/driver.hpp"

namespace reprise::mask_bench {
namespace {

xgrammar::TokenizerInfo vocabulary_of(const EngineSetup& setup) {
  const Tokenizer& tokenizer = *setup.tokenizer;
  std::vector<std::string> texts(tokenizer.size());
  for (Token token = 0; token < tokenizer.size(); ++token) {
    // XGrammar takes a token with no text as special.
    if (!tokenizer.is_control(token)) texts[token] = tokenizer.bytes(token);
  }
  return {texts, xgrammar::VocabType::RAW, texts.size(), std::vector{static_cast<int32_t>(setup.stop_token)}};
}

class XGrammarEngine final : public GrammarEngine {
 public:
  /// It gets one thread, since CPU time is what is measured, and a cache with no limit.
  explicit XGrammarEngine(const EngineSetup& setup)
      : compiler_(vocabulary_of(setup), 1, true, -1, std::ranges::contains(setup.options, "dynamic")),
        is_strict_(!std::ranges::contains(setup.options, "open")),
        mask_(xgrammar::GetBitmaskSize(static_cast<int>(setup.tokenizer->size()))) {}

  void compile(const std::string& schema) override {
    grammar_ = compiler_.CompileJSONSchema(schema, true, std::nullopt, std::nullopt, is_strict_);
  }

  void start() override {
    matcher_.emplace(*grammar_);
    fill_mask();
  }

  void advance(Token token) override {
    if (matcher_->AcceptToken(static_cast<int32_t>(token))) return fill_mask();
    std::ranges::fill(mask_, 0);
  }

  bool allows(Token token) const override { return (mask_[token / 32] >> token % 32 & 1) != 0; }

 private:
  void fill_mask() {
    std::array<int64_t, 2> shape{1, std::ssize(mask_)};
    DLTensor tensor{.data = mask_.data(),
                    .device = {kDLCPU, 0},
                    .ndim = shape.size(),
                    .dtype = xgrammar::GetBitmaskDLType(),
                    .shape = shape.data()};
    matcher_->FillNextTokenBitmask(&tensor);
  }

  xgrammar::GrammarCompiler compiler_;
  bool is_strict_;
  std::vector<uint32_t> mask_;
  std::optional<xgrammar::CompiledGrammar> grammar_;
  std::optional<xgrammar::GrammarMatcher> matcher_;
};

}  // namespace
}  // namespace reprise::mask_bench

int main(int argc, char** argv) {
  using namespace reprise::mask_bench;
  return run_cases({argv, argv + argc},
                   [](const EngineSetup& setup) { return std::make_unique<XGrammarEngine>(setup); });
}
