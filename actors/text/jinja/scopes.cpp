#include "actors/text/jinja/scopes.hpp"

namespace reprise::jinja {

size_t Scopes::position_in(const ScopeFrame& frame, SymbolId name) const {
  size_t position = frame.begin;
  while (position < frame.end && bindings_[position].name != name) ++position;
  arena_.spend((position - frame.begin) / 16);
  return position;
}

const Value& Scopes::find(SymbolId name) const {
  for (size_t index = frames_.size() - 1; index > 0; index = frames_[index].outer) {
    const size_t position = position_in(frames_[index], name);
    if (position < frames_[index].end) return bindings_[position].value;
  }
  return globals_[name];
}

void Scopes::set(SymbolId name, const Value& value) {
  if (frames_.size() == 1) {
    globals_[name] = value;
    return;
  }
  ScopeFrame& frame = frames_.back();
  if (const size_t position = position_in(frame, name); position < frame.end) {
    bindings_[position].value = value;
    return;
  }
  bindings_.push_back({name, value});
  ++frame.end;
}

Scopes::Guard::Guard(Scopes& scopes, size_t outer_id) : scopes_(scopes) {
  auto& frames = scopes.frames_;
  const auto outer = std::ranges::lower_bound(frames, outer_id, {}, &ScopeFrame::id);
  if (outer == frames.end() || outer->id != outer_id) {
    throw Error::invalid("a macro is called outside the block that defines it");
  }
  const size_t top = scopes.bindings_.size();
  frames.push_back({++scopes.last_id_, static_cast<size_t>(outer - frames.begin()), top, top});
}

Scopes::Guard::~Guard() {
  scopes_.bindings_.resize(scopes_.frames_.back().begin);
  scopes_.frames_.pop_back();
}

}  // namespace reprise::jinja
