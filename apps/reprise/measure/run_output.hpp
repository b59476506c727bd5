#pragma once

#include "apps/reprise/measure/run_options.hpp"
#include "apps/workload/html.hpp"

namespace reprise {

/// Where the findings of `sim` and `bench` go.
class RunOutput {
 public:
  /// Throws an `Error` if the page cannot be written, so that no run is wasted. An older one stays till then.
  explicit RunOutput(const RunOptions& options);

  /// A `Report` or a `Sweep`: as text, or as a line of JSON that starts with the fields that say whose it is.
  void print(const auto& finding,
             std::initializer_list<std::pair<std::string_view, std::string_view>> whose) {
    JsonWriter json;
    json.object([&] {
      for (const auto& [key, value] : whose) json.field(key, value);
      workload::write_members(json, finding);
    });
    print_either(json.text(), workload::as_text(finding));
  }

  /// If one was asked for.
  void write_page(const std::string& html) const;

 private:
  void print_either(const std::string& json, const std::string& text);

  const RunOptions& options_;
  bool has_printed_ = false;
};

/// Throws an `Error` if to write `output`, which `flag` names, would change one of these files or traces.
void refuse_to_overwrite(std::string_view flag, const std::string& output,
                         const std::vector<std::string>& inputs);

/// Throws an `Error` if standard output does not take it.
void print_out(const std::string& text);

}  // namespace reprise
