// What repeated reads leave in the page cache.
#include "checkpoint/stored_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

using StoredFiles = CheckpointFolder;

TEST_F(StoredFiles, ARangeThatTheCacheLostIsReadAroundItForAWhile) {
  const std::string bytes(2 * checkpoint::StoredFile::least_watched, 'x');
  write_file(model, bytes);
  const checkpoint::StoredFile stored{File(model)};
  const auto drop = [&] {
    const int descriptor = ::open(model.c_str(), O_RDONLY | O_CLOEXEC);
    ::fsync(descriptor);
    ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    ::close(descriptor);
  };
  const auto is_cached_after = [&](Caching caching) {
    std::string seen(bytes.size() - 1, '?');
    stored.read(1, std::as_writable_bytes(std::span(seen)), caching);
    EXPECT_TRUE(seen == bytes.substr(1));
    return stored.file().is_cached(1, seen.size());
  };

  drop();
  if (is_cached_after(Caching::bypass)) GTEST_SKIP() << "this file system caches every read";
  EXPECT_TRUE(is_cached_after(Caching::keep));
  drop();
  for (unsigned i = 1; i < checkpoint::StoredFile::patience; ++i) {
    EXPECT_FALSE(is_cached_after(Caching::keep));
  }
  EXPECT_TRUE(is_cached_after(Caching::keep));
}

}  // namespace
}  // namespace hoist::testing_support
