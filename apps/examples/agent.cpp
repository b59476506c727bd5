// An agent loop as a client actor: the model asks for a calculator, gets its result, and answers.
//
//     agent cluster.toml "What is 37 times 43?"

#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "actors/client/client.hpp"
#include "apps/node/run_client.hpp"
#include "ledger.capnp.h"

namespace {

using reprise::Role;

constexpr std::string_view tool_prefix = "CALCULATE ";

std::string calculate(const std::string& expression) {
  double left = 0;
  double right = 0;
  char sign = 0;
  std::istringstream(expression) >> left >> sign >> right;
  if (sign == '+') return fmt::format("{}", left + right);
  if (sign == '-') return fmt::format("{}", left - right);
  if (sign == '*') return fmt::format("{}", left * right);
  if (sign == '/') return fmt::format("{}", left / right);
  return "error: write a number, one of + - * /, and a number";
}

class Agent : public reprise::Client {
 public:
  Agent(std::string question, bool& answered) : question_(std::move(question)), answered_(answered) {}

 private:
  void start() override {
    Client::start();
    session_ = open();
    // A model of 135M parameters needs few-shot examples. A larger one would take `tools`.
    show_example("What is 12 plus 30?", "12 + 30");
    show_example("What is 15 times 21?", "15 * 21");
    show_example("What is 900 minus 17?", "900 - 17");
    show_example("What is 64 divided by 4?", "64 / 4");
    append(session_, {.role = Role::user, .content = question_});
    think();
  }

  void show_example(const std::string& question, const std::string& expression) {
    append(session_, {.role = Role::user, .content = question});
    append(session_, {.role = Role::assistant, .content = std::string(tool_prefix) + expression});
    append(session_, {.role = Role::user, .content = "RESULT " + calculate(expression)});
    append(session_, {.role = Role::assistant, .content = "The answer is " + calculate(expression) + "."});
  }

  void think() {
    fmt::print("model: ");
    generate(
        session_, {.sampling = {.temperature = 0}, .max_tokens = 40, .stop = {"\n"}},
        [](const reprise::Delta& delta) {
          fmt::print("{}", delta.text);
          std::fflush(stdout);
        },
        [this](const reprise::Result<reprise::Reply>& outcome) { act(outcome); });
  }

  void act(const reprise::Result<reprise::Reply>& outcome) {
    if (!outcome) {
      fmt::println("failed: {}", outcome.error().what());
      return quit();
    }
    const reprise::Usage& usage = outcome->usage;
    fmt::println("  [{}: {} of {} prompt tokens cached, {} from a peer]", usage.worker, usage.cached_tokens,
                 usage.prompt_tokens, usage.cached_by_tier[reprise::Tier::peer]);
    if (outcome->text.starts_with(tool_prefix) && tool_calls_left_-- > 0) {
      const std::string result = calculate(outcome->text.substr(tool_prefix.size()));
      fmt::println("tool:  {}", result);
      append(session_, {.role = Role::user, .content = "RESULT " + result});
      return think();
    }
    answered_ = true;
    close(session_);
    print_bill();
  }

  void print_bill() {
    const auto ledgers = members("ledger");
    if (ledgers.empty()) return quit();
    request<ledger::Totals>(
        ledgers.front().address, reprise::Message::of<ledger::Query>(), std::chrono::seconds(5),
        [this](const reprise::Result<ledger::Totals::Reader>& totals) {
          if (totals) {
            fmt::println("ledger: {} calls, cost {:.3f}, {} blocks stored, at most {} at once",
                         totals->getCalls(), totals->getCost(), totals->getBlocksStored(),
                         totals->getMostSequences());
          }
          quit();
        });
  }

  std::string question_;
  bool& answered_;
  reprise::SessionId session_{};
  int tool_calls_left_ = 4;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw reprise::Error::invalid("usage: agent CLUSTER_FILE QUESTION");
    bool answered = false;
    reprise::run_client(argv[1], std::make_unique<Agent>(argv[2], answered));
    return answered ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
