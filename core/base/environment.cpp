#include "base/environment.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "hoist/units.hpp"

namespace hoist {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> home_folder() {
  if (const auto home = environment_variable("HOME")) return *home;
  std::array<char, 4096> strings{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return std::nullopt;
  return entry.pw_dir;
}

[[noreturn]] void unreadable(const fs::path& path, std::string_view why) {
  fail(ErrorCode::bad_file, "{}: cannot read it: {}", printable(path.native()), why);
}

std::string last_error() { return std::generic_category().message(errno); }

// The XDG specification says to ignore a relative path.
std::optional<fs::path> xdg_folder(const char* variable, const char* under_home) {
  const auto xdg = environment_variable(variable);
  if (xdg && xdg->starts_with('/')) return *xdg;
  if (const auto home = home_folder()) return *home / under_home;
  return std::nullopt;
}

}  // namespace

std::optional<std::string> environment_variable(const char* name) {
  const char* value = secure_getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::map<std::string, std::string> environment_variables(std::string_view prefix) {
  std::map<std::string, std::string> found;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (!assignment.starts_with(prefix)) continue;
    const std::string name(assignment.substr(0, assignment.find('=')));
    if (const auto value = environment_variable(name.c_str())) found.emplace(name, *value);
  }
  return found;
}

std::optional<fs::path> user_config_folder() { return xdg_folder("XDG_CONFIG_HOME", ".config"); }

std::optional<fs::path> user_cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

fs::path resolve_path(std::string_view path, const fs::path& base) {
  fs::path full = base / path;
  if (path == "~" || path.starts_with("~/")) {
    const auto home = home_folder();
    if (!home) fail(ErrorCode::invalid_argument, "{} needs HOME to be set", quote(path));
    full = *home;
    full += path.substr(1);
  } else if (path.starts_with('~')) {
    fail(ErrorCode::invalid_argument, "{}: ~ stands only for your own home; write the full path",
         quote(path));
  }
  std::error_code error;
  full = fs::absolute(full, error);
  if (error) fail(ErrorCode::invalid_argument, "{}: {}", quote(path), error.message());
  return full;
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  if (!is_present(folder)) return {};
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(extension) && !name.starts_with('.')) files.push_back(entry->path());
  }
  if (error) unreadable(folder, error.message());
  std::ranges::sort(files);
  return files;
}

std::string read_small_file(const fs::path& file, std::uint64_t limit) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) unreadable(file, last_error());
  const auto close_file = [](const int* opened) { close(*opened); };
  const std::unique_ptr<const int, decltype(close_file)> guard(&descriptor);

  struct stat status{};
  if (fstat(descriptor, &status) != 0) unreadable(file, last_error());
  if (S_ISDIR(status.st_mode)) unreadable(file, "it is a folder, not a file");
  if (S_ISFIFO(status.st_mode)) unreadable(file, "it is a pipe, not a file");

  std::string contents;
  std::array<char, 4096> block{};
  while (contents.size() <= limit) {
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) unreadable(file, last_error());
    if (count > 0) contents.append(block.data(), static_cast<std::size_t>(count));
  }
  unreadable(file, "it is larger than the limit of " + format_size(limit));
}

}  // namespace hoist
