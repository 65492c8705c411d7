#pragma once

#include <filesystem>

namespace hoist {

/// Makes processes and threads take turns at a folder, where that can be had. It goes without the
/// lock if there is no such folder, its file system has no locks, or the holder keeps it for
/// over a second, as one that was suspended would.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace hoist
