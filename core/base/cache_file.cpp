// The file is these lines:
//
//   VERSION DIGEST OF THE REST
//   KEY <tab> VALUE    (for each entry)
#include "base/cache_file.hpp"

#include <algorithm>
#include <cstdint>
#include <set>

#include "base/environment.hpp"
#include "base/file_identity.hpp"
#include "base/text.hpp"
#include "hoist/error.hpp"

namespace hoist {

std::filesystem::path CacheFile::of_user(std::string_view name) {
  const auto folder = user_cache_folder();
  return folder ? *folder / "hoist" / name : std::filesystem::path();
}

std::optional<std::string> CacheFile::find(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  if (!entries_) entries_ = read();
  const auto found = std::ranges::find(*entries_, printable(key), &Entries::value_type::first);
  return found != entries_->end() ? std::optional(found->second) : std::nullopt;
}

void CacheFile::store(std::string_view key, std::string_view value) {
  const std::lock_guard lock(mutex_);
  Entries all = entries_.value_or(Entries());
  for (auto& entry : read()) all.push_back(std::move(entry));
  all.emplace_back(printable(key), printable(value));

  Entries kept;
  std::set<std::string_view> seen;
  for (auto entry = all.rbegin(); entry != all.rend() && kept.size() < capacity; ++entry) {
    if (seen.insert(entry->first).second) kept.push_back(*entry);
  }
  std::ranges::reverse(kept);
  entries_ = std::move(kept);

  if (file_.empty()) return;
  std::string lines;
  for (const auto& [name, text] : *entries_) lines.append(name + '\t').append(text + '\n');
  replace_file(file_, header(lines) + lines);
}

CacheFile::Entries CacheFile::read() const try {
  constexpr std::uint64_t most_bytes = capacity * 1024;
  if (file_.empty()) return {};
  const std::string text = read_small_file(file_, most_bytes);
  const std::string_view lines = std::string_view(text).substr(text.find('\n') + 1);
  if (!text.starts_with(header(lines))) return {};
  Entries entries;
  for (const std::string_view line : split(lines, "\n")) {
    const auto fields = split(line, "\t");
    if (fields.size() == 2) entries.emplace_back(fields[0], fields[1]);
  }
  return entries;
} catch (const Error&) {
  return {};
}

std::string CacheFile::header(std::string_view lines) const {
  return version_ + ' ' + sha256_of_text(lines) + '\n';
}

}  // namespace hoist
