#include "base/draft_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <random>
#include <string>
#include <system_error>
#include <utility>

#include "base/fail.hpp"
#include "base/file.hpp"
#include "hoist/text.hpp"
#include "hoist/units.hpp"

namespace hoist {
namespace {

constexpr mode_t as_umask_allows = 0666;

std::filesystem::path hidden_name_in(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / fmt::format(".hoist-{:08x}{:08x}.partial", random(), random());
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

[[noreturn]] void refuse_path(const std::filesystem::path& path, std::string_view why) {
  fail(ErrorCode::invalid_argument, "{}: cannot be written: {}", printable(path.native()), why);
}

/// The permissions of the file that is to be replaced, if there is one.
std::optional<mode_t> check_replaceable(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno == ENAMETOOLONG) refuse_path(path, "its name is too long");
    if (!path.has_filename()) refuse_path(path, "it names a folder, not a file");
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) refuse_path(path, "it is a folder; name a file in it");
  if (!S_ISREG(status.st_mode)) refuse_path(path, "it is not a regular file");
  if (::access(path.c_str(), W_OK) != 0) refuse_path(path, std::generic_category().message(errno));
  return status.st_mode & ACCESSPERMS;
}

}  // namespace

DraftFile::DraftFile(std::filesystem::path path)
    : path_(std::move(path)), folder_(path_.has_parent_path() ? path_.parent_path() : ".") {}

// Delegating makes the destructor clean up if the body throws.
DraftFile::DraftFile(const std::filesystem::path& path, std::uint64_t size) : DraftFile(path) {
  size_ = size;
  const std::optional<mode_t> mode = check_replaceable(path_);
  create();
  if (mode) ::fchmod(descriptor_, *mode);
  reserve();
}

DraftFile::~DraftFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!hidden_.empty()) ::unlink(hidden_.c_str());
}

void DraftFile::create() {
  descriptor_ = ::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, as_umask_allows);
  if (descriptor_ >= 0) {
    // Only through /proc can a file be given its first name.
    if (::access(link_to(descriptor_).c_str(), F_OK) == 0) return;
    ::close(descriptor_);
  }
  std::filesystem::path name = hidden_name_in(folder_);
  descriptor_ = ::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, as_umask_allows);
  if (descriptor_ >= 0) {
    hidden_ = std::move(name);
    return;
  }
  const int error = errno;
  if (error == ENOENT || error == ENOTDIR) {
    fail(ErrorCode::not_found, "{}: cannot be written: there is no folder {}",
         printable(path_.native()), printable(folder_.native()));
  }
  if (error != EACCES && error != EPERM && error != EROFS) give_up(error);
  refuse_path(path_, std::generic_category().message(error));
}

void DraftFile::reserve() {
  if (!may_have_size(size_)) give_up(EFBIG);
  // A reservation that fails would first fill the disk for everyone else.
  struct statvfs disk{};
  if (::fstatvfs(descriptor_, &disk) == 0 && disk.f_blocks > 0 && disk.f_frsize > 0 &&
      size_ / disk.f_frsize > disk.f_bfree) {
    give_up(ENOSPC);
  }
  // Where the file system cannot reserve, a write will find out.
  if (::fallocate(descriptor_, 0, 0, static_cast<off_t>(size_)) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    give_up(errno);
  }
  if (::ftruncate(descriptor_, static_cast<off_t>(size_)) != 0) give_up(errno);
}

void DraftFile::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t put =
        ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put > 0) {
      offset += static_cast<std::uint64_t>(put);
      bytes = bytes.subspan(static_cast<std::size_t>(put));
    } else if (put == 0 || errno != EINTR) {
      give_up(put == 0 ? ENOSPC : errno);
    }
  }
}

void DraftFile::commit() {
  if (::fsync(descriptor_) != 0) give_up(errno);
  // A link cannot replace a file, but a rename can.
  if (hidden_.empty()) {
    std::filesystem::path name = hidden_name_in(folder_);
    const std::string self = link_to(descriptor_);
    if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      give_up(errno);
    }
    hidden_ = std::move(name);
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) give_up(errno);
  if (std::rename(hidden_.c_str(), path_.c_str()) != 0) give_up(errno);
  hidden_.clear();
  // Without this a power cut may bring the old file back, but never a part of the new one.
  descriptor_ = ::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ >= 0) ::fsync(descriptor_);
}

void DraftFile::give_up(int error) const {
  fail(ErrorCode::io, "{}: cannot write its {}: {}; nothing was changed", printable(path_.native()),
       format_size(size_), std::generic_category().message(error));
}

bool is_same_file(const std::filesystem::path& left, const std::filesystem::path& right) noexcept {
  std::error_code ignored;
  return std::filesystem::equivalent(left, right, ignored);
}

}  // namespace hoist
