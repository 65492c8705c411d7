// Findings that are slow to make, kept from one process to the next.
#pragma once

#include <cstddef>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hoist {

/// Text by key, in a file that several processes may share. One that is missing, damaged or of
/// another version counts as empty, and one that cannot be written costs only the sharing. Any
/// thread may use it.
class CacheFile {
 public:
  /// Beyond this many entries, those stored longest ago are dropped.
  static constexpr std::size_t capacity = 4096;

  /// `name` in the user's cache folder, or an empty path if there is no such folder.
  static std::filesystem::path of_user(std::string_view name);

  /// `version` names the format of the entries, as in "hoist-tuning 1". With an empty path they are
  /// kept in memory only. The file is read when it is first needed.
  CacheFile(std::filesystem::path file, std::string version)
      : file_(std::move(file)), version_(std::move(version)) {}

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Writes the file anew, with what other processes have stored meanwhile. Of two that write at
  /// the same moment, one may lose its entry. Control characters in `value` come back escaped.
  void store(std::string_view key, std::string_view value);

 private:
  using Entries = std::vector<std::pair<std::string, std::string>>;  // oldest first

  [[nodiscard]] Entries read() const;
  [[nodiscard]] std::string header(std::string_view lines) const;

  const std::filesystem::path file_;
  const std::string version_;
  mutable std::mutex mutex_;  // guards entries_, and this process's writing
  mutable std::optional<Entries> entries_;
};

}  // namespace hoist
