#include "actors/text/grammar/validation/formats.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <map>

#include "actors/text/grammar/validation/ecma_regex.hpp"

namespace reprise::validation {
namespace {

int digits_at(std::string_view text, size_t start, size_t count = 2) {
  const std::string_view digits = text.substr(start, count);
  int value = 0;
  std::from_chars(digits.begin(), digits.end(), value);
  return value;
}

// Dates, times and durations are those of RFC 3339.

bool is_date(std::string_view text, StepBudget& budget) {
  static const EcmaRegex shape(R"(^\d{4}-\d\d-\d\d$)");
  return shape.search(text, budget) &&
         (std::chrono::year(digits_at(text, 0, 4)) / digits_at(text, 5) / digits_at(text, 8)).ok();
}

bool is_time(std::string_view text, StepBudget& budget) {
  static const EcmaRegex shape(
      R"(^([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$)");
  if (!shape.search(text, budget)) return false;
  if (digits_at(text, 6) < 60) return true;

  // A leap second ends a day in UTC.
  const auto minutes_at = [&](size_t start) {
    return digits_at(text, start) * 60 + digits_at(text, start + 3);
  };
  const size_t sign = text.find_first_of("+-");
  const int offset = sign == std::string_view::npos ? 0 : minutes_at(sign + 1) * (text[sign] == '-' ? -1 : 1);
  return (minutes_at(0) - offset + 1) % (24 * 60) == 0;
}

bool is_date_time(std::string_view text, StepBudget& budget) {
  const size_t mark = text.find_first_of("Tt");
  return mark != std::string_view::npos && is_date(text.substr(0, mark), budget) &&
         is_time(text.substr(mark + 1), budget);
}

/// Any of the units may be left out, as ISO 8601 allows and as libraries write durations.
bool is_duration(std::string_view text, StepBudget& budget) {
  static const EcmaRegex shape(R"(^P(?!$)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(?!$)(\d+H)?(\d+M)?(\d+S)?)?)$)");
  return shape.search(text, budget);
}

bool is_uuid(std::string_view text, StepBudget& budget) {
  static const EcmaRegex shape(R"(^[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}$)");
  return shape.search(text, budget);
}

template <int Family>
bool is_address(std::string_view text, StepBudget& /*budget*/) {
  in6_addr address{};
  return !text.contains('\0') && inet_pton(Family, std::string(text).c_str(), &address) == 1;
}

/// RFC 1123.
bool is_hostname(std::string_view text, StepBudget& budget) {
  static const EcmaRegex shape(R"(^(?!-)[a-zA-Z\d-]{1,63}(?<!-)(\.(?!-)[a-zA-Z\d-]{1,63}(?<!-))*$)");
  return text.size() <= 253 && shape.search(text, budget);
}

/// A mailbox of RFC 5321.
bool is_email(std::string_view text, StepBudget& budget) {
  static const EcmaRegex local_part(
      R"re(^([\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*|"([ !#-\[\]-~]|\\[ -~])*")$)re");
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos || !local_part.search(text.substr(0, at), budget)) return false;
  const std::string_view domain = text.substr(at + 1);
  if (!domain.starts_with('[') || !domain.ends_with(']')) return is_hostname(domain, budget);
  const std::string_view address = domain.substr(1, domain.size() - 2);
  return address.starts_with("IPv6:") ? is_address<AF_INET6>(address.substr(5), budget)
                                      : is_address<AF_INET>(address, budget);
}

constexpr std::string_view uri_scheme = R"([a-zA-Z][a-zA-Z\d+.-]*:)";

/// RFC 3986. Escapes are checked apart, so that each part is a run of one class and needs no backtracking.
bool is_uri_reference(std::string_view text, StepBudget& budget) {
  static const EcmaRegex bad_escape(R"(%(?![\da-fA-F]{2}))");
  static const EcmaRegex shape(
      fmt::format(R"(^({0}|(?![^/?#:]*:)))"
                  R"((//([{1}:]*@)?(\[[\da-fA-F:.]+\]|[{1}]*)(:\d*)?(?![^/?#])|(?!//)))"
                  R"([{1}:@/?]*(#[{1}:@/?]*)?$)",
                  uri_scheme, R"(\w.~!$&'()*+,;=%\-)"));
  if (!shape.search(text, budget) || bad_escape.search(text, budget)) return false;
  const size_t open = text.find('[');
  return open == std::string_view::npos ||
         is_address<AF_INET6>(text.substr(open + 1, text.find(']') - open - 1), budget);
}

bool is_uri(std::string_view text, StepBudget& budget) {
  static const EcmaRegex start(fmt::format("^{}", uri_scheme));
  return start.search(text, budget) && is_uri_reference(text, budget);
}

/// An IRI of RFC 3987 is a URI that may have other characters than ASCII wherever it may have an escape.
template <bool (*IsUri)(std::string_view, StepBudget&)>
bool is_international(std::string_view text, StepBudget& budget) {
  std::string ascii(text);
  std::ranges::replace_if(ascii, [](unsigned char byte) { return byte >= 0x80; }, '~');
  return IsUri(ascii, budget);
}

/// RFC 6570.
bool is_uri_template(std::string_view text, StepBudget& budget) {
  static const EcmaRegex shape(
      fmt::format(R"(^([^\x00- "%<>\\^`{{|}}\x7f]|{0}|\{{[+#./;?&=,!@|]?{1}(,{1})*\}})*$)",
                  R"(%[\da-fA-F]{2})", R"([\w%]+(\.[\w%]+)*(:[1-9]\d{0,3}|\*)?)"));
  return shape.search(text, budget);
}

bool is_json_pointer(std::string_view text, StepBudget& budget) {
  static const EcmaRegex fault("^[^/]|~(?![01])");
  return !fault.search(text, budget);
}

bool is_regex(std::string_view text, StepBudget& budget) {
  size_t steps = text.size();
  bool compiles = true;
  try {
    steps += EcmaRegex(text).compile_steps();
  } catch (const Error&) {
    compiles = false;
  }
  budget.spend(steps);
  return compiles;
}

}  // namespace

bool has_format(std::string_view text, std::string_view format, StepBudget& budget) {
  static const std::map<std::string_view, bool (*)(std::string_view, StepBudget&)> asserted{
      {"date", is_date},
      {"date-time", is_date_time},
      {"duration", is_duration},
      {"email", is_email},
      {"hostname", is_hostname},
      {"ipv4", is_address<AF_INET>},
      {"ipv6", is_address<AF_INET6>},
      {"iri", is_international<is_uri>},
      {"iri-reference", is_international<is_uri_reference>},
      {"json-pointer", is_json_pointer},
      {"regex", is_regex},
      {"time", is_time},
      {"uri", is_uri},
      {"uri-reference", is_uri_reference},
      {"uri-template", is_uri_template},
      {"uuid", is_uuid}};
  const auto found = asserted.find(format);
  return found == asserted.end() || found->second(text, budget);
}

}  // namespace reprise::validation
