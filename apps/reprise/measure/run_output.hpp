#pragma once

#include "apps/reprise/measure/run_options.hpp"
#include "apps/workload/html.hpp"

namespace reprise {

/// Throws an `Error` if the write to standard output fails.
void print_out(const std::string& text);

/// Writes the results of `sim` and `bench` as text, JSON and HTML.
class RunOutput {
 public:
  /// Throws an `Error` before the run if the HTML file is not writable. Leaves an existing file unchanged.
  explicit RunOutput(const RunOptions& options);

  /// Prints a `Report` or a `Sweep` as text, or as a line of JSON that starts with `labels`.
  void print(const auto& result,
             std::initializer_list<std::pair<std::string_view, std::string_view>> labels) {
    JsonWriter json;
    json.object([&] {
      for (const auto& [key, value] : labels) json.field(key, value);
      workload::write_members(json, result);
    });
    const char* gap = std::exchange(has_printed_, true) ? "\n" : "";
    print_out(options_.json ? json.text() + '\n' : gap + workload::as_text(result));
  }

  /// Does nothing without `--html`.
  void write_page(const std::string& html) const;

 private:
  const RunOptions& options_;
  bool has_printed_ = false;
};

/// Throws an `Error` if writing `output`, which `flag` names, would change one of the input files or folders.
void refuse_to_overwrite(std::string_view flag, const std::string& output,
                         const std::vector<std::string>& inputs);

}  // namespace reprise
