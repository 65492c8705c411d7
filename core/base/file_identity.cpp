#include "base/file_identity.hpp"

#include <sha2.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/fail.hpp"

namespace hoist {
namespace {

namespace fs = std::filesystem;

bool has_mode(const fs::path& path, mode_t bit) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & bit) != 0;
}

// In a sticky folder such as /tmp nobody can replace another's entry, but anybody can add one.
std::optional<fs::path> open_folder_above(const fs::path& file) {
  for (fs::path folder = file.parent_path();; folder = folder.parent_path()) {
    if (has_mode(folder, S_IWOTH) && (folder == file.parent_path() || !has_mode(folder, S_ISVTX))) {
      return folder;
    }
    if (!folder.has_relative_path()) return std::nullopt;
  }
}

}  // namespace

std::string identity_of(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return "absent";
  return fmt::format("{}:{}:{}:{}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string sha256_of_text(std::string_view text) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digest{};
  return SHA256Data(reinterpret_cast<const std::uint8_t*>(text.data()), text.size(), digest.data());
}

std::string sha256_of_file(const fs::path& file) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digest{};
  if (SHA256File(file.c_str(), digest.data()) == nullptr) {
    fail(ErrorCode::bad_file, "it cannot be read: {}", std::generic_category().message(errno));
  }
  return digest.data();
}

std::optional<fs::path> open_to_all(const fs::path& file) {
  constexpr int most_links = 40;  // as many as the kernel follows
  std::error_code error;
  fs::path hop = file;
  for (int links = 0; links <= most_links; ++links) {
    if (auto folder = open_folder_above(hop)) return folder;
    hop = fs::weakly_canonical(hop.parent_path(), error) / hop.filename();
    if (auto folder = open_folder_above(hop)) return folder;
    const fs::path target = fs::read_symlink(hop, error);
    if (error) break;
    hop = hop.parent_path() / target;
  }
  if (has_mode(hop, S_IWOTH)) return hop;
  return std::nullopt;
}

}  // namespace hoist
