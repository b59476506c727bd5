#pragma once

#include <optional>
#include <string>
#include <string_view>

/// A custom tool takes free text, which the model gives as the one argument of a function.
namespace reprise {

std::string wrap_custom_input(std::string_view input);
/// Nothing if the call is cut or malformed.
std::optional<std::string> custom_input_in(std::string_view arguments);
/// Gives a cut or malformed call's arguments as they are. The tool will say what is wrong with them, and the
/// model can try again.
std::string unwrap_custom_input(std::string_view arguments);

/// Unwraps the input as the pieces of the arguments come.
class CustomInputStream {
 public:
  /// The text that this piece adds to the input. An escape waits until it is whole.
  std::string push(std::string_view piece);
  /// The rest, which is all of the input if the arguments did not begin with it.
  std::string finish() const;
  bool is_whole() const { return custom_input_in(arguments_).has_value(); }

 private:
  enum class Place { opening, input, elsewhere };

  void read_opening();
  std::string read_input();

  std::string arguments_;
  size_t read_bytes_ = 0;
  Place place_ = Place::opening;
  size_t matched_opening_bytes_ = 0;
  bool has_given_text_ = false;
};

}  // namespace reprise
