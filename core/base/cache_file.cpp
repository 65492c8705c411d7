// The file is these lines:
//
//   VERSION DIGEST OF THE REST
//   KEY <tab> VALUE    (for each entry)
#include "base/cache_file.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <system_error>

#include "base/cache_folder.hpp"
#include "base/environment.hpp"
#include "base/file_identity.hpp"
#include "base/folder_lock.hpp"
#include "base/text.hpp"
#include "hoist/error.hpp"

namespace hoist {

std::optional<std::string> CacheFile::find(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  if (!entries_) entries_ = read();
  const auto found = std::ranges::find(*entries_, printable(key), &Entries::value_type::first);
  return found != entries_->end() ? std::optional(found->second) : std::nullopt;
}

void CacheFile::store(std::string_view key, std::string_view value) {
  const std::lock_guard lock(mutex_);
  if (file_.empty()) return merge(key, value);
  std::error_code ignored;  // saving will meet it again
  std::filesystem::create_directories(file_.parent_path(), ignored);
  const FolderLock turn(file_.parent_path());
  merge(key, value);
  std::string lines;
  for (const auto& [name, text] : *entries_) lines.append(name + '\t').append(text + '\n');
  save_in_cache(file_, header(lines) + lines, log_);
}

void CacheFile::merge(std::string_view key, std::string_view value) {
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
