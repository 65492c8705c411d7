#include "backend/builtin.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "backend/stream.hpp"
#include "base/access.hpp"
#include "support/rig.hpp"

namespace hoist::backend {
namespace {

using testing::ElementsAre;
using testing_support::make_runtime;
using testing_support::throws;

class Builtin : public testing::TestWithParam<const char*> {
 protected:
  template <class T>
  Buffer upload(const std::vector<T>& values) {
    Buffer buffer = device.allocate(values.size() * sizeof(T));
    runtime.copy(std::as_bytes(std::span(values)), buffer).wait();
    return buffer;
  }

  template <class T>
  std::vector<T> download(const Buffer& buffer) {
    stream->synchronize();
    std::vector<T> values(buffer.bytes() / sizeof(T));
    runtime.copy(buffer, std::as_writable_bytes(std::span(values))).wait();
    return values;
  }

  Runtime runtime = make_runtime();
  hoist::Device device = runtime.device(GetParam());
  std::shared_ptr<Stream> stream = Access::stream(device.stream());
};

TEST_P(Builtin, AddsFactorsThatNobodyElseHolds) {
  ASSERT_TRUE(stream->device().can_add_low_rank(DType::bf16));
  const Buffer weight = upload<std::uint16_t>({0x3f80, 0x4000, 0x4040, 0x4080});  // 1, 2, 3, 4
  LowRankUpdate update{DType::bf16, weight, upload<float>({1, 2}), upload<float>({3, 4}), 2, 2, 1};
  testing_support::Gate gate;
  stream->run(gate.waiter());
  stream->add_low_rank(update);
  update = {};
  gate.open();
  EXPECT_THAT(download<std::uint16_t>(weight),
              ElementsAre(0x4080, 0x40c0, 0x4110, 0x4140));  // 4, 6, 9, 12
}

TEST_P(Builtin, DecodesWithNoScaleOneScaleOrOneForEachRow) {
  ASSERT_TRUE(stream->device().can_decode("int8_tensorwise", DType::f32));
  Decoding decoding{.layout = "int8_tensorwise",
                    .to = device.allocate(16),
                    .data = upload<std::int8_t>({1, -2, 3, 100}),
                    .rows = 2,
                    .columns = 2};
  stream->decode(decoding);
  EXPECT_THAT(download<float>(decoding.to), ElementsAre(1, -2, 3, 100));
  decoding.scales[0] = upload<float>({0.5F});
  stream->decode(decoding);
  EXPECT_THAT(download<float>(decoding.to), ElementsAre(0.5, -1, 1.5, 50));
  decoding.scales[0] = upload<float>({2, 0.25F});
  stream->decode(decoding);
  EXPECT_THAT(download<float>(decoding.to), ElementsAre(2, -4, 0.75, 25));
}

TEST_P(Builtin, RefusesWhatDoesNotFit) {
  EXPECT_FALSE(stream->device().can_decode("awq_w4a16", DType::f16));
  EXPECT_FALSE(stream->device().can_decode("q8_0", DType::f8_e5m2));
  EXPECT_FALSE(stream->device().can_add_low_rank(DType::i8));

  const Buffer small = device.allocate(33);
  const Buffer large = device.allocate(128);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"q8_0 needs 34 bytes of data, not 33"},
                     [&] { stream->decode({"q8_0", DType::f32, large, small, {}, 1, 32}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"the target has 33 bytes", "needs 128"},
                     [&] { stream->decode({"q8_0", DType::f32, small, large, {}, 1, 32}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"the down factor has 33 bytes"},
                     [&] { stream->add_low_rank({DType::f32, large, large, small, 1, 32, 1}); }));
}

INSTANTIATE_TEST_SUITE_P(OnHost, Builtin, testing::Values("cpu", "sim"));

TEST(Sim, WithholdsGroupsWhenToldTo) {
  const Runtime runtime = make_runtime(
      {"backends.sim.low_rank=false", "backends.sim.decode=false", "backends.sim.strided=false"});
  const auto stream = Access::stream(runtime.device("sim").stream());
  EXPECT_FALSE(stream->device().can_decode("q8_0", DType::f16));
  EXPECT_FALSE(stream->device().can_add_low_rank(DType::f16));
  EXPECT_FALSE(stream->device().capabilities().strided_copy);
}

TEST(Sim, SharesItsMemoryWithAnotherProcess) {
  const std::string file = testing::TempDir() + "hoist-taken-" + std::to_string(getpid());
  const Runtime runtime =
      make_runtime({"backends.sim.memory=64MiB", "backends.sim.taken_file=" + file});
  const hoist::Device device = runtime.device("sim");
  EXPECT_EQ(device.memory().free_bytes, 64U << 20);

  std::ofstream(file) << (60U << 20);
  device.empty_cache();  // so that the driver is asked again
  EXPECT_EQ(device.memory().free_bytes, 4U << 20);
  EXPECT_TRUE(
      throws(ErrorCode::out_of_memory, {}, [&] { std::ignore = device.allocate(8U << 20); }));

  std::filesystem::remove(file);
  EXPECT_EQ(device.allocate(8U << 20).bytes(), 8U << 20);
}

TEST(Sim, MayBeLargerThanTheMachineIfItMovesNothing) {
  const Runtime runtime = make_runtime({"backends.sim.memory=1TiB", "backends.sim.copy=false"});
  EXPECT_EQ(runtime.device("sim").allocate(256ULL << 30).bytes(), 256ULL << 30);
}

}  // namespace
}  // namespace hoist::backend
