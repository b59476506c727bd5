#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace reprise::traffic {

/// Serves a mock vLLM on each port, for ever. A reply has `max_tokens` tokens. The request's stop string,
/// which every router passes on, sets the rest: "mock conversation N prompt_tokens N pace_ms N". The cached
/// tokens that it reports are the whole blocks of that conversation's last prompt on that port.
[[noreturn]] void serve_mock(std::string_view model, std::span<const uint16_t> ports);

}  // namespace reprise::traffic
