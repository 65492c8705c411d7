// Checkpoints in memory, and tied weights.
#include <algorithm>
#include <random>

#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

using InMemory = CheckpointFolder;

TEST_F(InMemory, ALoadedCheckpointIsAlignedAndOutlivesItsFile) {
  std::string large;
  large.resize(9'000'001);  // more than one thread takes at a time
  std::ranges::generate(
      large, [random = std::minstd_rand(7)]() mutable { return static_cast<char>(random()); });
  write_safetensors(model,
                    {text_tensor("a", "odd"), text_tensor("b", large), text_tensor("c", ""),
                     text_tensor("d", "end")},
                    3);
  const Checkpoint loaded = Checkpoint::open(model).load(2);
  std::filesystem::resize_file(model, 0);
  EXPECT_TRUE(listing(loaded) == "a=odd;b=" + large + ";c=;d=end;");
  for (const TensorInfo& tensor : loaded.tensors()) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(loaded.address_of(tensor)) % 64, 0);
  }
}

TEST_F(InMemory, TensorsAtOneAddressAreTied) {
  const std::vector<std::byte> bytes = text_tensor("", "same").data;
  const auto checkpoint = Checkpoint::from_memory({{"wte", DType::u8, {4}, bytes},
                                                   {"head", DType::u8, {4}, bytes},
                                                   {"x", DType::i8, {4}, bytes}},
                                                  nullptr);
  EXPECT_EQ(checkpoint.address_of(*checkpoint.find("wte")), bytes.data());
  for (const Checkpoint& each : {checkpoint, checkpoint.load()}) {
    EXPECT_EQ(each.original_of(*each.find("wte")).name, "head");
    EXPECT_EQ(each.original_of(*each.find("x")).name, "x");
  }
}

TEST_F(InMemory, ATensorThatDoesNotFitItsBytesOrRepeatsANameIsRefused) {
  const MemoryTensor empty{"w", DType::f32, {0}, {}};
  EXPECT_TRUE(throws([&] { Checkpoint::from_memory({empty, empty}, nullptr); },
                     ErrorCode::invalid_argument, {"\"w\" is listed twice"}));
  EXPECT_TRUE(throws([] { Checkpoint::from_memory({{"w", DType::f32, {2}, {}}}, nullptr); },
                     ErrorCode::invalid_argument, {"takes 8 bytes, but was given 0"}));
}

TEST_F(InMemory, ANameThatSaveModelDroppedIsFoundWithItsQuantization) {
  write_safetensors(model,
                    {{"wte.weight", "I8", {1}, {std::byte{7}}},
                     scalar_tensor("wte.weight_scale", 2),
                     marker_tensor("wte", "int8_tensorwise")},
                    0, {{"head.weight", "wte.weight"}});
  const auto checkpoint = Checkpoint::open(model);
  EXPECT_EQ(checkpoint.tensors().size(), 3);
  const TensorInfo& head = *checkpoint.find("head.weight");
  EXPECT_EQ(checkpoint.original_of(head).name, "wte.weight");
  EXPECT_EQ(checkpoint.quantization_of(head)->layout, "int8_tensorwise");
}

}  // namespace
}  // namespace hoist::testing_support
