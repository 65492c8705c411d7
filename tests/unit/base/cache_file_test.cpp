#include "base/cache_file.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "base/environment.hpp"
#include "base/file_identity.hpp"
#include "support/safetensors_file.hpp"

namespace hoist {
namespace {

class CacheFileTest : public testing::Test {
 protected:
  [[nodiscard]] CacheFile open() const { return {file, "findings 1"}; }

  const testing_support::TempDir folder;
  const std::filesystem::path file = folder.path() / "new" / "findings";
};

TEST_F(CacheFileTest, KeepsWhatEachOfTwoUsersStored) {
  CacheFile first = open();
  CacheFile second = open();
  EXPECT_EQ(second.find("a"), std::nullopt);
  first.store("a", "old");
  first.store("a", "1");
  second.store("a\tkey\nof lines", "2");
  EXPECT_EQ(open().find("a"), "1");
  EXPECT_EQ(open().find("a\tkey\nof lines"), "2");
}

TEST_F(CacheFileTest, IsEmptyAfterAnyDamageAndInAnotherVersion) {
  open().store("key", "12345");
  EXPECT_EQ(CacheFile(file, "findings 2").find("key"), std::nullopt);
  const std::string sound = read_small_file(file, 1000);
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, sound.substr(0, at)}) {
      std::ofstream(file) << damaged;
      EXPECT_EQ(open().find("key"), std::nullopt) << damaged;
    }
  }
  open().store("key", "6");
  EXPECT_EQ(open().find("key"), "6");
}

TEST_F(CacheFileTest, RemembersInMemoryWhatItCannotWrite) {
  std::ofstream(file.parent_path()) << "a file where the folder should be";
  for (const auto& path : {file, std::filesystem::path()}) {
    CacheFile cache(path, "findings 1");
    cache.store("a", "1");
    cache.store("b", "2");
    EXPECT_EQ(cache.find("a"), "1");
  }
}

TEST_F(CacheFileTest, DropsTheOldestWhenFull) {
  std::string lines;
  for (std::size_t i = 0; i < CacheFile::capacity; ++i) lines += std::to_string(i) + "\tx\n";
  ASSERT_TRUE(replace_file(file, "findings 1 " + sha256_of_text(lines) + "\n" + lines));
  open().store("new", "y");
  EXPECT_EQ(open().find("0"), std::nullopt);
  EXPECT_EQ(open().find("1"), "x");
  EXPECT_EQ(open().find("new"), "y");
}

}  // namespace
}  // namespace hoist
