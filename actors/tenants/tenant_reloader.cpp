#include "actors/tenants/tenant_reloader.hpp"

#include <ranges>
#include <utility>

namespace reprise {

TenantReloader::TenantReloader(std::shared_ptr<Tenants> tenants, Loader load, FileReader read)
    : tenants_(std::move(tenants)), load_(std::move(load)), read_(std::move(read)) {
  this->load();
}

bool TenantReloader::poll() {
  Snapshot now;
  for (const auto& file : loaded_ | std::views::keys) now[file] = content_of(file);
  const bool has_settled = now == polled_;
  polled_ = std::move(now);
  if (!has_settled || polled_ == loaded_) return false;
  load();
  return true;
}

TenantReloader::Content TenantReloader::content_of(const std::filesystem::path& file) const {
  try {
    return {true, read_(file)};
  } catch (const Error& error) {
    return {false, error.what()};
  }
}

void TenantReloader::load() {
  loaded_.clear();
  tenants_->replace(load_([this](const std::filesystem::path& file) {
    // The bytes that were seen to have settled, and not whatever is there by now.
    const auto polled = polled_.find(file);
    const Content& content = loaded_[file] = polled == polled_.end() ? content_of(file) : polled->second;
    if (!content.is_readable) throw Error::invalid(content.text);
    return content.text;
  }));
}

}  // namespace reprise
