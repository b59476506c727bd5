#include <map>

#include "apps/reprise/commands.hpp"

namespace reprise {
namespace {

const std::map<std::string_view, std::vector<std::string_view>>& examples() {
  static const std::map<std::string_view, std::vector<std::string_view>> by_command{
      {"reprise", {"serve", "serve --upstream http://127.0.0.1:8000", "up cluster.toml", "status"}},
      {"reprise serve",
       {"serve --model HuggingFaceTB/SmolLM2-360M-Instruct --workers 2",
        "serve --model ggml-org/SmolLM3-3B-GGUF:Q4_K_M",
        "serve --cache-dir ~/.cache/reprise --tenants tenants.toml",
        "serve --upstream http://127.0.0.1:8001 http://127.0.0.1:8002"}},
      {"reprise check", {"check cluster.toml"}},
      {"reprise up", {"up cluster.toml"}},
      {"reprise down", {"down cluster.toml"}},
      {"reprise node",
       {"node cluster.toml front",
        "node extra.toml worker --as gpu-7 --listen 10.0.0.7:7400 --join 10.0.0.1:7400"}},
      {"reprise status", {"status", "status cluster.toml --json", "status cluster.toml --link"}},
      {"reprise drain", {"drain local/worker-1", "drain a cluster.toml"}},
      {"reprise traffic", {"traffic cluster.toml"}},
      {"reprise explain",
       {"explain chatcmpl-5d1f0c7a9be24a13", "explain --task fix-ci", "explain before.json after.json"}},
      {"reprise sim",
       {"sim --trace traces/ --sessions 72 --policy reprise,sglang",
        "sim --generate agent --sweep 5 --html sweep.html", "sim --generate bursty --min-workers 1"}},
      {"reprise sim faults", {"sim faults --seeds 1000", "sim faults --seed 7"}},
      {"reprise bench", {"bench --generate agent --sessions 4 --duration 120"}},
      {"reprise bench agents", {"bench agents --url http://127.0.0.1:8000"}},
      {"reprise bench fanout", {"bench fanout --agents 16"}},
      {"reprise bench noisy", {"bench noisy --probes 10"}},
      {"reprise bench fleet", {"bench fleet --workers 8 > fleet.toml"}},
      {"reprise completion", {"completion > ~/.local/share/bash-completion/completions/reprise"}},
  };
  return by_command;
}

/// A help formatter that appends examples. CLI11's own footer would reflow them into one paragraph.
class ExampleFormatter : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
    std::string path = app->get_name();
    for (const CLI::App* parent = app->get_parent(); parent != nullptr; parent = parent->get_parent())
      path.insert(0, parent->get_name() + " ");
    std::string help = CLI::Formatter::make_help(app, std::move(name), mode) + "\nEXAMPLES:\n";
    for (const std::string_view example : examples().at(path))
      help.append("  reprise ").append(example).append("\n");
    return help;
  }
};

}  // namespace

void add_examples(CLI::App& app) {
  app.formatter(std::make_shared<ExampleFormatter>());
  for (CLI::App* command : app.get_subcommands({})) add_examples(*command);
}

}  // namespace reprise
