#include "tools/bench/rivals/grammars/driver.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <iostream>

#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise::mask_bench {
namespace {

/// Compiled before any case. An engine that shares work between schemas then has the rules of JSON's types
/// ready, as it would in a server that has run for a while.
constexpr std::string_view warm_up_schema = R"({"type": "object", "properties": {"s": {"type": "string"},
  "n": {"type": "number"}, "i": {"type": "integer"}, "b": {"type": "boolean"}, "any": {},
  "list": {"type": "array", "items": {"type": "string"}}}})";
constexpr std::string_view warm_up_text =
    R"({"s": "a b", "n": -1.5, "i": 12, "b": true, "any": {"k": [null, "v", 1]}, "list": ["a", "b"]})";

struct Caps {
  rlim_t cpu_seconds = 0;
  rlim_t memory_bytes = 0;
};

/// Each engine works on the calling thread. The process's clock only ticks coarsely under a CPU limit.
double cpu_us() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e6 + static_cast<double>(now.tv_nsec) / 1e3;
}

double cpu_us_of(const auto& work) {
  const double start = cpu_us();
  work();
  return cpu_us() - start;
}

void print_line(const auto& write_fields) {
  JsonWriter json;
  json.object([&] { write_fields(json); });
  std::cout << json.text() << '\n' << std::flush;
}

struct Trial {
  bool is_allowed = false;
  std::vector<double> mask_us;
};

/// Feeds the tokens of `text` until a mask forbids one.
Trial try_text(GrammarEngine& engine, const EngineSetup& setup, std::string_view text) {
  const Tokens tokens =
      setup.tokenizer->encode({std::string(text), {{0, text.size()}}}, AddSpecialTokens::no);
  Trial trial{.mask_us = {cpu_us_of([&] { engine.start(); })}};
  for (const Token token : tokens) {
    if (!engine.allows(token)) return trial;
    trial.mask_us.push_back(cpu_us_of([&] { engine.advance(token); }));
  }
  trial.is_allowed = engine.allows(setup.stop_token);
  return trial;
}

void run_case(GrammarEngine& engine, const EngineSetup& setup, const Json& source) {
  const std::string schema(source.at("schema").as_string());
  const std::vector<Json> texts = source.at("texts").items();
  for (const Json& text : texts) {
    std::optional<std::string> violation;
    const double us = cpu_us_of([&] { violation = engine.violation(schema, text.as_string()); });
    print_line([&](JsonWriter& json) {
      json.field("violation", violation.value_or(""));
      json.field("validation_us", us);
    });
  }
  const double compile_us = cpu_us_of([&] { engine.compile(schema); });
  print_line([&](JsonWriter& json) { json.field("compile_us", compile_us); });
  for (const Json& text : texts) {
    const Trial trial = try_text(engine, setup, text.as_string());
    print_line([&](JsonWriter& json) {
      json.field("allowed", trial.is_allowed);
      json.key("mask_us").array([&] {
        for (const double us : trial.mask_us) json.value(us);
      });
    });
  }
}

/// In a process of its own, which leaves nothing cached for the next case, and may hang or crash.
void run_in_child(GrammarEngine& engine, const EngineSetup& setup, const std::string& line, Caps caps) {
  const pid_t child = fork();
  if (child < 0) throw Error::unavailable("cannot start a process: " + describe_errno(errno));
  if (child == 0) {
    const rlimit cpu{caps.cpu_seconds, caps.cpu_seconds + 1};
    const rlimit memory{caps.memory_bytes, caps.memory_bytes};
    const rlimit no_core{};
    setrlimit(RLIMIT_CPU, &cpu);
    setrlimit(RLIMIT_AS, &memory);
    setrlimit(RLIMIT_CORE, &no_core);
    try {
      run_case(engine, setup, JsonDocument(line).root());
    } catch (...) {
      print_line([](JsonWriter& json) { json.field("error", describe_current_exception()); });
    }
    _exit(0);
  }
  int status = 0;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  print_line([&](JsonWriter& json) {
    json.field("signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    json.field("peak_kib", usage.ru_maxrss);
  });
}

}  // namespace

int run_cases(std::span<char*> arguments,
              const std::function<std::unique_ptr<GrammarEngine>(const EngineSetup&)>& make_engine) {
  try {
    const std::vector<std::string> words(arguments.begin(), arguments.end());
    if (words.size() < 5) throw Error::invalid("needs TOKENIZER_FOLDER CASES CPU_SECONDS MEMORY_MIB");
    const Caps caps{std::stoul(words[3]), std::stoul(words[4]) << 20};
    EngineSetup setup{.tokenizer = std::make_shared<const Tokenizer>(Tokenizer::load(words[1])),
                      .options = std::span(words).subspan(5)};
    while (!setup.tokenizer->is_control(setup.stop_token)) {
      if (++setup.stop_token == setup.tokenizer->size())
        throw Error::invalid("the tokenizer has no special token to end a reply with");
    }

    const auto engine = make_engine(setup);
    engine->compile(std::string(warm_up_schema));
    ensure(try_text(*engine, setup, warm_up_text).is_allowed, "an engine allows the warm-up's instance");
    std::ifstream cases(words[2]);
    for (std::string line; std::getline(cases, line);) run_in_child(*engine, setup, line, caps);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace reprise::mask_bench
