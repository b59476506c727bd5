#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "actors/text/tokenizer/tokenizer.hpp"

/// What the grammar benchmark's two programs share. `__main__.py` runs them:
///
///     PROGRAM TOKENIZER_FOLDER CASES CPU_SECONDS MEMORY_MIB [ENGINE'S OPTION...]
///
/// Each line of CASES has a schema and the texts of its instances. For each, a program prints a line of JSON
/// as each stage finishes, and then one that says how the case's process ended.
namespace reprise::mask_bench {

class GrammarEngine {
 public:
  virtual ~GrammarEngine() = default;

  /// Throws if it refuses the schema.
  virtual void compile(const std::string& schema) = 0;
  /// Begins an instance, and makes its first mask.
  virtual void start() = 0;
  /// Takes a token that the mask allows, and makes the next mask.
  virtual void advance(Token token) = 0;
  /// By the latest mask. The stop token is allowed if the instance is complete.
  virtual bool allows(Token token) const = 0;
  /// What the engine's validator objects to. Nothing if it has none.
  virtual std::optional<std::string> violation(const std::string& /*schema*/,
                                               std::string_view /*text*/) const {
    return std::nullopt;
  }
};

struct EngineSetup {
  std::shared_ptr<const Tokenizer> tokenizer;
  Token stop_token = 0;
  std::span<const std::string> options;
};

int run_cases(std::span<char*> arguments,
              const std::function<std::unique_ptr<GrammarEngine>(const EngineSetup&)>& make_engine);

}  // namespace reprise::mask_bench
