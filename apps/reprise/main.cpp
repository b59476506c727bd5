#include <CLI/CLI.hpp>

#include "apps/reprise/commands.hpp"
#include "schema/error.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

void add_serve(CLI::App& app, ServeOptions& options) {
  CLI::App* command = app.add_subcommand("serve", "Serve a model over HTTP, from this one process");
  command->add_option("--model", options.model, "A Hugging Face id, or a folder")
      ->type_name("ID|DIR")
      ->capture_default_str();
  const auto add_count = [&](const char* name, uint32_t& count, uint32_t least, uint32_t most,
                             const char* help) {
    return command->add_option(name, count, help)
        ->type_name("N")
        ->check(CLI::Range(least, most).description(""));
  };
  add_count("--workers", options.workers, 1, 1024, "Workers, which share the weights")->capture_default_str();
  add_count("--threads", options.threads, 1, 1024,
            "For each worker (default: the cores, divided among them)");
  add_count("--kv-tokens", options.kv_tokens, limits::block_tokens, 1U << 30,
            "The size of each worker's KV pool (default: 65,536 or the model's context, as memory allows)");
  add_count("--max-sequences", options.max_sequences, 1, 4096, "The most that a worker runs at once")
      ->capture_default_str();
  command->add_option("--device", options.device)->check(CLI::IsMember({"cpu"}))->capture_default_str();
  command->add_option("--host", options.host, "The address to listen on")->capture_default_str();
  command->add_option("--port", options.port, "0 takes any free port")
      ->check(CLI::Range(0, 65535).description(""))
      ->capture_default_str();
  command->callback([&] { serve(options); });
}

int run(int argc, char** argv) {
  CLI::App app("Reprise serves language models to agents.", "reprise");
  app.set_version_flag("--version", "reprise " REPRISE_VERSION);
  app.require_subcommand(1);
  ServeOptions serve_options;
  add_serve(app, serve_options);
  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  try {
    reprise::log::start();
    return reprise::run(argc, argv);
  } catch (const std::exception& failure) {
    const auto* error = dynamic_cast<const reprise::Error*>(&failure);
    if (error != nullptr && error->code() == "cancelled") return 130;  // As a shell reports Ctrl-C.
    std::cerr << "reprise: " << failure.what() << '\n';
    return 1;
  }
}
