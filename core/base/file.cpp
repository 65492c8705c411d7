#include "base/file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/fail.hpp"
#include "base/file_witness.hpp"
#include "base/trace/host_span.hpp"
#include "hoist/text.hpp"

namespace hoist {
namespace {

std::string shown(const std::filesystem::path& path) {
  return path.empty() ? "\"\"" : printable(path.native());
}

[[noreturn]] void fail_to_open(const std::filesystem::path& path, int error) {
  if (error != ENOENT && error != ENOTDIR) {
    fail(ErrorCode::bad_file, "{}: cannot be opened: {}", shown(path),
         std::generic_category().message(error));
  }
  std::error_code not_a_link;
  const auto target = std::filesystem::read_symlink(path, not_a_link);
  if (not_a_link) fail(ErrorCode::not_found, "{}: no such file or folder", shown(path));
  fail(ErrorCode::not_found, "{}: is a link to {}, which does not exist", shown(path),
       shown(target));
}

void require_regular(const std::filesystem::path& path, mode_t mode) {
  if (S_ISREG(mode)) return;
  const char* kind = S_ISDIR(mode)    ? "folder"
                     : S_ISFIFO(mode) ? "pipe"
                     : S_ISSOCK(mode) ? "socket"
                                      : "device";
  fail(ErrorCode::bad_file, "{}: is a {}, not a regular file", shown(path), kind);
}

}  // namespace

File::File() = default;

File::File(std::filesystem::path path) : File(std::move(path), O_RDONLY) {}

File File::for_update(std::filesystem::path path) { return {std::move(path), O_RDWR | O_CREAT}; }

// Delegating makes the destructor close the descriptor if the body throws.
File::File(std::filesystem::path path, int flags) : File() {
  path_ = std::move(path);
  // Merely opening a device can act on it, so look first. O_NONBLOCK and the second look cover a
  // path that is replaced in between.
  struct stat status{};
  if (::stat(path_.c_str(), &status) == 0) require_regular(path_, status.st_mode);
  do {
    descriptor_ = ::open(path_.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
  } while (descriptor_ < 0 && errno == EINTR);
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) fail_to_open(path_, errno);
  require_regular(path_, status.st_mode);
  if (::fcntl(descriptor_, F_SETFL, 0) != 0) fail_to_open(path_, errno);
  size_ = status.st_size;
  witness_ = std::make_unique<FileWitness>(descriptor_, status);
}

File::File(File&& other) noexcept { *this = std::move(other); }

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  direct_ = other.direct_.exchange(direct_);
  std::swap(size_, other.size_);
  std::swap(witness_, other.witness_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (direct_ >= 0) ::close(direct_);
}

void File::read(std::uint64_t offset, std::span<std::byte> into) const {
  const trace::HostSpan::Read traced(into.size());
  while (!into.empty()) {
    const ssize_t got = ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    const int error = errno;
    if (got > 0) {
      offset += static_cast<std::uint64_t>(got);
      into = into.subspan(static_cast<std::size_t>(got));
    } else if (got == 0) {
      fail(ErrorCode::io, "{}: has nothing at byte {}, though it had {} bytes when it was opened",
           shown(path_), offset, size());
    } else if (error != EINTR) {
      fail(ErrorCode::io, "{}: cannot be read at byte {}: {}", shown(path_), offset,
           std::generic_category().message(error));
    }
  }
}

void File::require_unchanged() const {
  if (const auto change = witness_->change()) {
    fail(ErrorCode::io,
         "{}: has changed while in use ({}); open it again, and replace a file that is in use by "
         "renaming a new one over it",
         shown(path_), *change);
  }
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t put =
        ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    const int error = errno;
    if (put >= 0) {
      offset += static_cast<std::uint64_t>(put);
      bytes = bytes.subspan(static_cast<std::size_t>(put));
    } else if (error != EINTR) {
      fail(ErrorCode::io, "{}: cannot be written at byte {}: {}", shown(path_), offset,
           std::generic_category().message(error));
    }
  }
}

bool may_have_size(std::uint64_t bytes) noexcept {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

bool is_folder(const std::filesystem::path& path) noexcept {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::vector<std::string> list_folder(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  try {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      names.push_back(entry.path().filename().string());
    }
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorCode::bad_file, "{}: cannot be listed: {}", shown(folder), error.code().message());
  }
  return names;
}

}  // namespace hoist
