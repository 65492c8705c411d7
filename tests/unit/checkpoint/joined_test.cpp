// Tensors that are put together from others.
#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

class Joined : public CheckpointFolder {
 protected:
  [[nodiscard]] Checkpoint with(const JoinedTensor& tensor) const {
    write_safetensors(model, {text_tensor("a", "abcd"),
                              text_tensor("b", "wxyz"),
                              {"q.weight", "I8", {1}, {std::byte{7}}},
                              scalar_tensor("q.weight_scale", 2),
                              marker_tensor("q", "int8_tensorwise")});
    return Checkpoint::open(model).with_joined({tensor});
  }
};

TEST_F(Joined, EveryRangeReadsAcrossThePieces) {
  const Checkpoint checkpoint = with({"j", {7}, {{"b", 1, 3}, {"a", 2, 0}, {"a", 0, 4}}});
  const std::string expected = "xyzabcd";
  for (const Checkpoint& each : {checkpoint, checkpoint.load()}) {
    for (std::size_t first = 0; first <= expected.size(); ++first) {
      for (std::size_t count = 0; first + count <= expected.size(); ++count) {
        std::string text(count, '?');
        each.read(*each.find("j"), first, std::as_writable_bytes(std::span(text)));
        EXPECT_EQ(text, expected.substr(first, count));
      }
    }
  }
  EXPECT_EQ(checkpoint.quantization_of(*checkpoint.find("q.weight"))->layout, "int8_tensorwise");
}

TEST_F(Joined, PiecesThatDoNotFitAreNamed) {
  const auto fails = [&](const JoinedTensor& tensor, ErrorCode code, std::string_view cause) {
    return throws([&] { return with(tensor); }, code, {cause});
  };
  using enum ErrorCode;
  EXPECT_TRUE(fails({"j", {5}, {{"a", 0, 4}}}, invalid_argument, "its pieces have 4 elements"));
  EXPECT_TRUE(fails({"j", {4}, {{"a", 1, 4}}}, invalid_argument, "of \"a\", which has 4"));
  EXPECT_TRUE(fails({"j", {2}, {{"a", 0, 1}, {"q.weight_scale", 0, 1}}}, invalid_argument, "f32"));
  EXPECT_TRUE(fails({"b", {4}, {{"a", 0, 4}}}, invalid_argument, "\"b\" already"));
  EXPECT_TRUE(fails({"j", {1}, {{"c", 0, 1}}}, not_found, "\"c\""));
  EXPECT_TRUE(fails({"j", {1}, {{"q.weight", 0, 1}}}, unsupported, "quantized"));
}

}  // namespace
}  // namespace hoist::testing_support
