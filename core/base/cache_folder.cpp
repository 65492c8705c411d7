#include "base/cache_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace hoist {
namespace {

std::error_code error_now() { return {errno, std::generic_category()}; }

std::error_code write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t put = ::write(descriptor, text.data(), text.size());
    if (put < 0 && errno != EINTR) return error_now();
    if (put > 0) text.remove_prefix(static_cast<std::size_t>(put));
  }
  return {};
}

// Unlike a DraftFile it does not wait for the disk: every reader checks a digest.
std::error_code replace_file(const std::filesystem::path& file, std::string_view contents) {
  if (!may_have_size(contents.size())) return std::make_error_code(std::errc::file_too_large);
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  if (error) return error;
  std::string draft = file.string() + ".XXXXXX";
  const int descriptor = ::mkostemp(draft.data(), O_CLOEXEC);
  if (descriptor < 0) return error_now();
  error = write_all(descriptor, contents);
  if (::close(descriptor) != 0 && !error) error = error_now();
  if (!error && std::rename(draft.c_str(), file.c_str()) != 0) error = error_now();
  if (error) ::unlink(draft.c_str());
  return error;
}

}  // namespace

std::filesystem::path path_in_cache(std::string_view name) {
  const auto folder = user_cache_folder();
  return folder ? *folder / "hoist" / name : std::filesystem::path();
}

void save_in_cache(const std::filesystem::path& file, std::string_view contents, const Log& log) {
  const std::error_code error = replace_file(file, contents);
  if (!error) return;
  log(log.is_first("cache") ? LogLevel::warning : LogLevel::debug,
      "cannot write the cache {}: {}; the next start will probe and measure again, unless "
      "XDG_CACHE_HOME names a folder that can be written",
      file.native(), error.message());
}

}  // namespace hoist
