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

#include "base/log.hpp"

namespace hoist {

/// Text by key, in a file that several processes may share. One that is missing, damaged or of
/// another version counts as empty, and one that cannot be written costs the sharing and a
/// warning. Any thread may use it.
class CacheFile {
 public:
  /// Beyond this many entries, those stored longest ago are dropped.
  static constexpr std::size_t capacity = 4096;

  /// `version` names the format of the entries, as in "hoist-tuning 1". With an empty path they are
  /// kept in memory only. The file is read when it is first needed.
  CacheFile(std::filesystem::path file, std::string version, Log log)
      : file_(std::move(file)), version_(std::move(version)), log_(std::move(log)) {}

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Writes the file anew, with what other processes have stored meanwhile. Control characters in
  /// `value` come back escaped.
  void store(std::string_view key, std::string_view value);

 private:
  using Entries = std::vector<std::pair<std::string, std::string>>;  // oldest first

  /// Into `entries_`, with those that the file has now.
  void merge(std::string_view key, std::string_view value);
  [[nodiscard]] Entries read() const;
  [[nodiscard]] std::string header(std::string_view lines) const;

  const std::filesystem::path file_;
  const std::string version_;
  const Log log_;
  mutable std::mutex mutex_;  // guards entries_, and this process's writing
  mutable std::optional<Entries> entries_;
};

}  // namespace hoist
