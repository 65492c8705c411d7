#include "base/cache_file.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "base/cache_folder.hpp"
#include "base/environment.hpp"
#include "base/file_identity.hpp"
#include "base/folder_lock.hpp"
#include "support/safetensors_file.hpp"

namespace hoist {
namespace {

class CacheFileTest : public testing::Test {
 protected:
  [[nodiscard]] CacheFile open() const { return {file, "findings 1", quiet}; }

  const Log quiet{LogLevel::off};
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
  EXPECT_EQ(CacheFile(file, "findings 2", quiet).find("key"), std::nullopt);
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
    CacheFile cache(path, "findings 1", quiet);
    cache.store("a", "1");
    cache.store("b", "2");
    EXPECT_EQ(cache.find("a"), "1");
  }
}

TEST_F(CacheFileTest, WarnsOnceOfAllThatCannotBeWritten) {
  std::ofstream(file.parent_path()) << "a file where the folder should be";
  std::vector<std::string> lines;
  const Log log(LogLevel::info, [&](LogLevel, std::string_view text) { lines.emplace_back(text); });
  for (const char* name : {"findings", "others"}) {
    CacheFile cache(file.parent_path() / name, "findings 1", log);
    cache.store("a", "1");
    cache.store("b", "2");
  }
  log.flush();
  ASSERT_EQ(lines.size(), 1);
  EXPECT_TRUE(lines[0].starts_with("cannot write the cache " + file.string() + ": ")) << lines[0];
}

// Each has a descriptor of its own for the lock, as a process would.
TEST_F(CacheFileTest, LosesNothingToUsersThatStoreAtTheSameTime) {
  constexpr int each = 10;
  {
    std::vector<std::jthread> users;
    users.reserve(3);
    for (const char* user : {"a", "b", "c"}) {
      users.emplace_back([&, user] {
        CacheFile cache = open();
        for (int i = 0; i < each; ++i) cache.store(user + std::to_string(i), user);
      });
    }
  }
  const CacheFile cache = open();
  for (const char* user : {"a", "b", "c"}) {
    for (int i = 0; i < each; ++i) EXPECT_EQ(cache.find(user + std::to_string(i)), user);
  }
}

TEST_F(CacheFileTest, DoesNotWaitForEverForAUserThatKeepsTheLock) {
  open().store("a", "1");
  const FolderLock kept(file.parent_path());
  open().store("b", "2");
  EXPECT_EQ(open().find("b"), "2");
}

TEST_F(CacheFileTest, DropsTheOldestWhenFull) {
  std::string lines;
  for (std::size_t i = 0; i < CacheFile::capacity; ++i) lines += std::to_string(i) + "\tx\n";
  save_in_cache(file, "findings 1 " + sha256_of_text(lines) + "\n" + lines, quiet);
  open().store("new", "y");
  EXPECT_EQ(open().find("0"), std::nullopt);
  EXPECT_EQ(open().find("1"), "x");
  EXPECT_EQ(open().find("new"), "y");
}

}  // namespace
}  // namespace hoist
