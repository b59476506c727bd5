#include "actors/tenants/tenant_reloader.hpp"

#include <ranges>
#include <utility>

#include "actors/tenants/key_reader.hpp"

namespace reprise {

TenantReloader::TenantReloader(std::shared_ptr<Tenants> tenants, Loader load, FileReader read)
    : tenants_(std::move(tenants)), load_(std::move(load)), read_(std::move(read)) {
  TenantTable first = this->load();
  if (!first.problem.empty()) throw Error::invalid(first.problem);
  tenants_->replace(std::move(first));
}

bool TenantReloader::poll() {
  Snapshot now;
  for (const auto& file : loaded_ | std::views::keys) now[file] = content_of(file);
  const bool has_settled = now == polled_;
  polled_ = std::move(now);
  if (!has_settled || polled_ == loaded_) return false;
  reload();
  return true;
}

TenantReloader::Content TenantReloader::content_of(const std::filesystem::path& file) const {
  try {
    return read_(file);
  } catch (const Error& error) {
    return std::unexpected(error.what());
  }
}

TenantTable TenantReloader::load() {
  return load_([this](const std::filesystem::path& file) {
    // Use the contents that two polls agreed on, since the file may have changed again.
    const auto polled = polled_.find(file);
    const Content& content = loaded_[file] = polled == polled_.end() ? content_of(file) : polled->second;
    if (!content) throw Error::invalid(content.error());
    return *content;
  });
}

void TenantReloader::add_files_named_by_loaded() {
  for (auto unread = loaded_ | std::views::keys | std::ranges::to<std::vector>(); !unread.empty();) {
    const std::filesystem::path file = std::move(unread.back());
    unread.pop_back();
    for (const std::string& word : candidate_strings(loaded_.at(file).value_or(""))) {
      const auto known =
          polled_.find(std::filesystem::absolute(file.parent_path() / word).lexically_normal());
      if (known != polled_.end() && loaded_.insert(*known).second) unread.push_back(known->first);
    }
  }
}

void TenantReloader::reload() try {
  loaded_.clear();
  tenants_->replace(load());
} catch (const Error& error) {
  add_files_named_by_loaded();
  std::set<KeyDigest> named;
  for (const Content& content : loaded_ | std::views::values) {
    for (const std::string& word : candidate_strings(content.value_or(""))) {
      if (const auto digest = parse_key(word)) named.insert(*digest);
    }
  }
  TenantTable table = *tenants_->table();
  table.keys.retain(named);
  table.problem = error.what();
  tenants_->replace(std::move(table));
}

}  // namespace reprise
