// What happens to a checkpoint's file while a model streams from it.
#include <sys/stat.h>

#include <fstream>
#include <utility>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

namespace fs = std::filesystem;

class ChangedFile : public testing::TestWithParam<const char*> {
 protected:
  ChangedFile() {
    pass();
    await_a_later_time();
  }

  void pass() const { file.run(model, device.stream()); }

  /// The clock of some file systems steps only every few milliseconds.
  void await_a_later_time() const {
    const auto changed_at = [](const fs::path& path) {
      struct stat status{};
      EXPECT_EQ(::stat(path.c_str(), &status), 0);
      return std::pair(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    };
    const fs::path clock = file.path().parent_path() / "clock";
    do {
      write_file(clock, "now");
    } while (changed_at(clock) <= changed_at(file.path()));
  }

  /// In place, with other weights of the same size.
  void rewrite() const {
    std::fstream(file.path(), std::ios::in | std::ios::out | std::ios::binary)
        << std::ifstream(other.path(), std::ios::binary).rdbuf();
  }

  void rewrite_keeping_its_time() const {
    const auto before = fs::last_write_time(file.path());
    rewrite();
    fs::last_write_time(file.path(), before);
  }

  /// Each kernel that does run checks its bytes.
  void expect_refusal(const char* cause) const {
    EXPECT_TRUE(throws(ErrorCode::io, {"model.safetensors", cause}, [&] { pass(); }));
    try {
      device.stream().synchronize();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::io);
    }
  }

  const LayeredModel file{6, 16 * kib};
  const LayeredModel other{6, 16 * kib, 1};
  const Runtime runtime = make_runtime({"host.memory=16KiB", "devices.cpu.memory=1MiB"});
  const Device device = runtime.device(GetParam());
  const Model model = runtime.load(file.open(), device, {.memory = 32 * kib, .prefetch = false});
};

TEST_P(ChangedFile, ThatIsDeletedIsStillRead) {
  fs::remove(file.path());
  EXPECT_NO_THROW(pass());
}

TEST_P(ChangedFile, ThatAnotherIsRenamedOverIsStillRead) {
  fs::rename(other.path(), file.path());
  EXPECT_NO_THROW(pass());
}

TEST_P(ChangedFile, ThatIsRenamedTwiceIsStillRead) {
  const fs::path aside = file.path().string() + ".old";
  fs::rename(file.path(), aside);
  EXPECT_NO_THROW(pass());
  fs::rename(aside, file.path());
  EXPECT_NO_THROW(pass());
}

TEST_P(ChangedFile, ThatIsTruncatedIsAnError) {
  fs::resize_file(file.path(), 100);
  expect_refusal("byte");
}

TEST_P(ChangedFile, ThatIsRewrittenIsAnError) {
  rewrite();
  expect_refusal("modification time");
}

TEST_P(ChangedFile, ThatIsRewrittenIsAnErrorThoughItsTimeIsPutBack) {
  fs::permissions(file.path(), fs::perms::owner_all);
  EXPECT_NO_THROW(pass());
  await_a_later_time();
  rewrite_keeping_its_time();
  expect_refusal("change time");
  fs::permissions(file.path(), fs::perms::owner_read);
  expect_refusal("change time");
}

INSTANTIATE_TEST_SUITE_P(OnHost, ChangedFile, testing::Values("cpu", "sim"));

}  // namespace
}  // namespace hoist::testing_support
