#include "apps/reprise/measure/run_output.hpp"

#include <fmt/format.h>

#include <fstream>

#include "apps/workload/trace_files.hpp"

namespace reprise {
namespace {

void write_file(const std::string& path, std::ios::openmode mode, const std::string& text) {
  std::ofstream file(path, mode);
  if (file << text) file.close();
  if (!file) throw Error::invalid(fmt::format("cannot write {}: {}", path, describe_errno(errno)));
}

}  // namespace

void refuse_to_overwrite(std::string_view flag, const std::string& output,
                         const std::vector<std::string>& inputs) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (output.empty() || fs::is_other(output, unknown)) return;
  const auto canonical = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path), unknown);
  };
  const fs::path written = canonical(output);
  for (const std::string& input : inputs) {
    if (input.empty()) continue;
    const fs::path relative = written.lexically_relative(canonical(input));
    const bool is_within =
        !relative.empty() && *relative.begin() != ".." && workload::is_read_in_folder(written);
    if (relative == "." || is_within || fs::equivalent(output, input, unknown)) {
      throw Error::invalid(
          fmt::format("{} {} would change {}, which this run uses; name another file", flag, output, input));
    }
  }
}

RunOutput::RunOutput(const RunOptions& options) : options_(options) {
  if (options.html_file.empty()) return;
  refuse_to_overwrite("--html", options.html_file, options.traces);
  std::error_code unknown;
  const bool is_new = !std::filesystem::exists(std::filesystem::symlink_status(options.html_file, unknown));
  write_file(options.html_file, std::ios::app, "");
  if (is_new) std::filesystem::remove(options.html_file, unknown);
}

void RunOutput::write_page(const std::string& html) const {
  if (!options_.html_file.empty()) write_file(options_.html_file, std::ios::trunc, html);
}

void print_out(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw Error::invalid("cannot write to standard output: " + describe_errno(errno));
}

}  // namespace reprise
