#include "base/file_witness.hpp"

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/fail.hpp"

namespace hoist {
namespace {

bool is_same_time(const timespec& left, const timespec& right) {
  return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

auto attributes_in(const struct stat& status) {
  return std::tuple(status.st_nlink, status.st_uid, status.st_gid, status.st_mode);
}

/// It follows renames. Empty without /proc.
std::string present_name(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor), ignored);
}

}  // namespace

FileWitness::FileWitness(int descriptor, const struct stat& status)
    : descriptor_(descriptor), status_(status), name_(present_name(descriptor)) {}

std::optional<std::string> FileWitness::change() {
  const std::lock_guard lock(mutex_);
  if (!change_) change_ = look();
  return change_;
}

std::optional<std::string> FileWitness::look() {
  struct stat now{};
  if (::fstat(descriptor_, &now) != 0) {
    return "it cannot be examined: " + std::generic_category().message(errno);
  }
  if (now.st_size != status_.st_size) {
    return fmt::format("it has {} bytes, and had {}", now.st_size, status_.st_size);
  }
  if (!is_same_time(now.st_mtim, status_.st_mtim)) return "its modification time is another";
  if (is_same_time(now.st_ctim, status_.st_ctim)) return std::nullopt;

  std::string name = present_name(descriptor_);
  if (attributes_in(now) == attributes_in(status_) && name == name_) {
    return "its change time is another, as after a write that kept the modification time";
  }
  status_ = now;
  name_ = std::move(name);
  return std::nullopt;
}

}  // namespace hoist
