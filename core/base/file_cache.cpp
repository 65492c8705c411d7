// The members of File that deal with the page cache.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "base/file.hpp"
#include "base/pages.hpp"
#include "base/trace/host_span.hpp"
#include "hoist/units.hpp"

namespace hoist {
namespace {

/// What O_DIRECT asks of offsets, sizes and addresses on any common disk.
constexpr std::uint64_t sector = 4 * kib;
/// The unit in which a read is found to be cached or not.
constexpr std::uint64_t direct_piece = 4 * mib;

/// Reads through a descriptor with O_DIRECT, at any alignment.
class DirectReader {
 public:
  explicit DirectReader(int descriptor) : descriptor_(descriptor) {}

  /// False if the system refuses or the file has shrunk. At most `direct_piece` bytes.
  bool read(std::uint64_t offset, std::span<std::byte> into) {
    const auto address = reinterpret_cast<std::uintptr_t>(into.data());
    if ((offset | address | into.size()) % sector == 0) return fill(offset, into, into.size());

    if (!bounce) bounce = allocate_pages(direct_piece + 2 * sector);
    const std::uint64_t lead = offset % sector;
    const std::uint64_t needed = lead + into.size();
    const std::span whole(bounce.get(), (needed + sector - 1) / sector * sector);
    if (!fill(offset - lead, whole, needed)) return false;
    std::memcpy(into.data(), whole.data() + lead, into.size());
    return true;
  }

 private:
  [[nodiscard]] bool fill(std::uint64_t offset, std::span<std::byte> into,
                          std::uint64_t needed) const {
    return ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset)) >=
           static_cast<ssize_t>(needed);
  }

  int descriptor_;
  /// Kept for the thread, since faulting in new pages would cost as much as the read.
  static inline thread_local std::shared_ptr<std::byte> bounce;
};

}  // namespace

bool File::is_cached(std::uint64_t offset, std::uint64_t bytes) const {
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  const std::uint64_t lead = offset % page;
  const std::uint64_t length = lead + bytes;
  std::vector<unsigned char> present((length + page - 1) / page);
  // The mapping is never touched, so a file that shrinks does no harm.
  void* view = ::mmap(nullptr, length, PROT_NONE, MAP_SHARED, descriptor_,
                      static_cast<off_t>(offset - lead));
  if (view == MAP_FAILED) return true;
  const bool known = ::mincore(view, length, present.data()) == 0;
  ::munmap(view, length);
  return !known || std::ranges::all_of(present, [](unsigned char bits) { return (bits & 1) != 0; });
}

int File::direct_descriptor() const {
  int known = direct_;
  if (known != unopened) return known;
  // By now the path may lead to another file.
  const int opened =
      ::open(fmt::format("/proc/self/fd/{}", descriptor_).c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT);
  if (direct_.compare_exchange_strong(known, opened)) return opened;
  if (opened >= 0) ::close(opened);
  return known;
}

void File::read_around_cache(std::uint64_t offset, std::span<std::byte> into) const {
  const trace::HostSpan::Read traced(into.size());
  while (!into.empty()) {
    const auto piece = into.first(std::min<std::uint64_t>(into.size(), direct_piece));
    const int direct = is_cached(offset, piece.size()) ? -1 : direct_descriptor();
    if (direct < 0 || !DirectReader(direct).read(offset, piece)) read(offset, piece);
    offset += piece.size();
    into = into.subspan(piece.size());
  }
}

void File::read_ahead(std::uint64_t offset, std::uint64_t bytes) const noexcept {
  // Linux cuts each request down to the disk's own read-ahead window.
  constexpr std::uint64_t window = 128 * kib;
  for (std::uint64_t done = 0; done < bytes; done += window) {
    ::posix_fadvise(descriptor_, static_cast<off_t>(offset + done),
                    static_cast<off_t>(std::min(window, bytes - done)), POSIX_FADV_WILLNEED);
  }
}

}  // namespace hoist
