#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace reprise::grammar {

/// Nothing if `document` satisfies the JSON Schema. Otherwise a sentence that names the violated keyword and
/// the place, such as `uniqueItems fails at "/ids"`.
///
/// The keywords of drafts 4 to 2020-12 all apply, whatever `$schema` says. A repeated key is a violation, and
/// so is a document that is not JSON. Throws an `Error` if it cannot tell: the schema is not JSON, a keyword
/// that the document reaches is malformed or refers to another file, or the check takes more than
/// `limits::validation_steps`.
std::optional<std::string> find_violation(std::string_view schema, std::string_view document);

}  // namespace reprise::grammar
