// What only the library can show; tests/integration compares the values with other libraries'.
#include "hoist/convert.hpp"

#include <sys/resource.h>

#include <csignal>
#include <iterator>
#include <limits>
#include <sstream>

#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

/// Stores how far each element lies below the largest.
class OffsetLayout final : public Layout {
 public:
  OffsetLayout() : Layout({.name = "offset", .encodes = true, .needs_amax = true}) {}

  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    return {{"weight", DType::u8, shape, elements_of(shape)}, {"weight_top", DType::u8, {}, 1}};
  }
  [[nodiscard]] Granules granules(const Shape& shape) const override {
    return {.count = elements_of(shape)};
  }

 private:
  void set_scales(float amax, const std::vector<std::span<std::byte>>& companions) const override {
    companions[0][0] = static_cast<std::byte>(amax);
  }
  void pack(const float* from, const MutablePackedRange& to) const override {
    for (std::size_t i = 0; i < to.count; ++i) {
      to.data[i] = static_cast<std::byte>(static_cast<float>(to.companions[0][0]) - from[i]);
    }
  }
  void unpack(const PackedRange& from, void* to, DType /*dtype*/,
              const CodingOptions& /*options*/) const override {
    for (std::size_t i = 0; i < from.count; ++i) {
      static_cast<float*>(to)[i] =
          static_cast<float>(from.companions[0][0]) - static_cast<float>(from.data[i]);
    }
  }
};

class Convert : public CheckpointFolder {
 protected:
  Convert() { write_file(out, "precious"); }

  Checkpoint source(const std::vector<float>& values = {1, 2, 3, 9}) {
    write_safetensors(
        model, {{"l.weight", "F32", {2, 2}, bytes_from(values)}, text_tensor("note", "as it was")});
    return Checkpoint::open(model);
  }

  [[nodiscard]] testing::AssertionResult is_untouched() const {
    std::ostringstream text;
    text << std::ifstream(out).rdbuf();
    if (text.str() != "precious") return testing::AssertionFailure() << "the old file changed";
    if (std::distance(std::filesystem::directory_iterator(folder), {}) != 2) {
      return testing::AssertionFailure() << "a draft is left";
    }
    return testing::AssertionSuccess();
  }

  const std::filesystem::path out = folder / "out.safetensors";
};

using ConvertDeathTest = Convert;

TEST_F(Convert, AnApplicationsOwnLayoutIsWrittenAndReadBack) {
  ConvertOptions options;
  options.layouts.add(std::make_shared<OffsetLayout>());
  const Checkpoint original = source();
  EXPECT_EQ(convert(original.load(), out, "offset", options).converted, 1);
  const auto packed = Checkpoint::open(out);
  EXPECT_TRUE(says(listing(packed), {{"l.weight=\x08\x07\x06\0;l.weight_top=\x09;", 29}}));

  const auto back = folder / "back";
  EXPECT_TRUE(throws([&] { convert(packed, back, "f32"); }, ErrorCode::unsupported,
                     {"\"l.weight\" has the layout \"offset\""}));
  const ConvertResult result = convert(packed, back, "f32", options);
  EXPECT_EQ(listing(Checkpoint::open(back)), listing(original));
  EXPECT_EQ(result.file_bytes, std::filesystem::file_size(back));
}

TEST_F(Convert, ProgressRisesToOneWhileTheOldFileStays) {
  std::vector<double> shares;
  const auto watch = [&](const Progress& progress) {
    EXPECT_TRUE(is_untouched());
    shares.push_back(progress.share());
    return true;
  };
  std::filesystem::permissions(out, std::filesystem::perms::owner_all);
  convert(source(), out, "f16", {.on_progress = watch});
  EXPECT_EQ(shares, (std::vector{0.0, 8.0 / 17, 1.0}));
  EXPECT_EQ(std::filesystem::status(out).permissions(), std::filesystem::perms::owner_all);
}

TEST_F(Convert, CancellingHalfwayLeavesTheOldFile) {
  const auto checkpoint = source();
  const auto until_begun = [](const Progress& progress) { return progress.done_bytes == 0; };
  EXPECT_TRUE(throws([&] { convert(checkpoint, out, "f16", {.on_progress = until_begun}); },
                     ErrorCode::cancelled, {"converting was cancelled"}));
  EXPECT_TRUE(is_untouched());
}

TEST_F(Convert, AValueThatCannotBeQuantizedIsBlamedOnItsTensor) {
  for (const char* layout : {"nvfp4", "mxfp8"}) {
    const auto checkpoint = source({1, std::numeric_limits<float>::quiet_NaN(), 3, 4});
    EXPECT_TRUE(throws([&] { convert(checkpoint, out, layout); }, ErrorCode::bad_file,
                       {"tensor \"l.weight\"", "only finite values"}));
    EXPECT_TRUE(is_untouched());
  }
}

TEST_F(Convert, ASourceThatShrinksLeavesTheOldFile) {
  const auto checkpoint = source();
  std::filesystem::resize_file(model, std::filesystem::file_size(model) - 1);
  EXPECT_TRUE(throws([&] { convert(checkpoint, out, "f16"); }, ErrorCode::io, {model.string()}));
  EXPECT_TRUE(is_untouched());
}

TEST_F(Convert, RunningOutOfRoomHalfwayLeavesTheOldFile) {
  const auto checkpoint = source();
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const auto take_the_room = [&](const Progress& progress) {
    const rlimit none{0, usual.rlim_max};
    if (progress.done_bytes > 0) ::setrlimit(RLIMIT_FSIZE, &none);
    return true;
  };
  const auto failed =
      throws([&] { convert(checkpoint, out, "f16", {.on_progress = take_the_room}); },
             ErrorCode::io, {out.string(), "nothing was changed"});
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(failed);
  EXPECT_TRUE(is_untouched());
}

TEST_F(ConvertDeathTest, AKillHalfwayLeavesTheOldFileAndNoDraft) {
  const auto checkpoint = source();
  const ConvertOptions fatal{.on_progress = [](const Progress& progress) {
    return progress.done_bytes == 0 || std::raise(SIGKILL) != 0;
  }};
  EXPECT_EXIT(convert(checkpoint, out, "f16", fatal), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(is_untouched());
}

TEST_F(Convert, ANameThatSafetensorsCannotHoldIsRefused) {
  for (const char* name : {"__metadata__", "caf\xe9"}) {
    const auto checkpoint = Checkpoint::from_memory({{name, DType::u8, {0}, {}}}, nullptr);
    EXPECT_TRUE(throws([&] { convert(checkpoint, out, "f16"); }, ErrorCode::unsupported,
                       {"cannot name a tensor"}));
  }
}

}  // namespace
}  // namespace hoist::testing_support
