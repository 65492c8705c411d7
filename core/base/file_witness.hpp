#pragma once

#include <sys/stat.h>

#include <mutex>
#include <optional>
#include <string>

namespace hoist {

/// Tells whether an open file has been written. Any thread may ask.
///
/// A write sets the modification time before it changes any byte. A tool may put that time back,
/// but not the time of the last change of any kind. So each change of that one counts as a write,
/// unless the file's name, links, owners or permissions have changed with it.
class FileWitness {
 public:
  /// The descriptor must outlive it.
  FileWitness(int descriptor, const struct stat& status);

  /// What shows that it has been written, if anything ever has.
  [[nodiscard]] std::optional<std::string> change();

 private:
  [[nodiscard]] std::optional<std::string> look();

  const int descriptor_;
  std::mutex mutex_;  // guards all below
  struct stat status_;
  std::string name_;
  std::optional<std::string> change_;
};

}  // namespace hoist
