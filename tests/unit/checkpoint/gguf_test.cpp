#include <random>

#include "support/gguf_file.hpp"
#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

class Gguf : public CheckpointFolder {
 protected:
  static GgufTensor letters(const std::string& name, std::string_view text) {
    return {name, ggml::i8, {text.size()}, text_tensor(name, text).data};
  }

  static GgufKey number(const std::string& name, std::uint32_t value) {
    return {name, GgufKey::u32, packed_number(value)};
  }

  static GgufKey original_shape(const std::string& name, std::initializer_list<int> shape) {
    std::vector<std::string> extents;
    for (const int extent : shape) extents.push_back(packed_number(extent));
    return {"comfy.gguf.orig_shape." + name, GgufKey::array, gguf_array(GgufKey::i32, extents)};
  }

  static std::string patched(std::string bytes, std::size_t at, const std::string& patch) {
    return bytes.replace(at, patch.size(), patch);
  }

  [[nodiscard]] std::filesystem::path part(unsigned index) const {
    return folder / ("m-0000" + std::to_string(index + 1) + "-of-00003.gguf");
  }

  void write_part(unsigned index, const std::vector<GgufTensor>& tensors, unsigned total = 2) {
    write_gguf(part(index), tensors,
               {number("split.no", index), number("split.count", 3),
                number("split.tensors.count", total), number("from", index)});
  }

  void write_parts() {
    write_part(0, {});
    write_part(1, {letters("b", "2")});
    write_part(2, {letters("a", "1")});
  }

  // Where the fields of the only tensor lie, if it is called "w" and there is no metadata.
  static constexpr std::size_t rank_at = 33, extent_at = 37, type_at = 45, offset_at = 49;
  const std::string simple = gguf_bytes({letters("w", "data")});
};

TEST_F(Gguf, IsKnownByItsContentInBothVersions) {
  EXPECT_EQ(listing(open(simple)), "w=data;");
  EXPECT_EQ(listing(open(patched(simple, 4, packed_number(2U)))), "w=data;");
  EXPECT_TRUE(refuses(patched(simple, 4, packed_number(1U)), "is GGUF version 1"));
  EXPECT_TRUE(refuses(patched(simple, 4, packed_number(3U << 24)), "big-endian"));
}

TEST_F(Gguf, BlockTypesAreQuantizedEvenIfTheyCannotBeDecoded) {
  const auto checkpoint =
      open(gguf_bytes({{"a", ggml::q8_0, {3, 64}, std::vector<std::byte>(204)},
                       {"b", ggml::iq4_nl, {32}, std::vector<std::byte>(18)},
                       {"c", ggml::f16, {1, 2, 1, 3, 1}, std::vector<std::byte>(12)}}));
  const auto tensors = checkpoint.tensors();
  EXPECT_EQ(tensors[0].bytes, 204);
  EXPECT_EQ(checkpoint.quantization_of(tensors[0])->layout, "q8_0");
  EXPECT_EQ(checkpoint.quantization_of(tensors[0])->shape, (Shape{3, 64}));
  EXPECT_EQ(checkpoint.quantization_of(tensors[1])->layout, "iq4_nl");
  EXPECT_EQ(checkpoint.quantization_of(tensors[2]), nullptr);
  EXPECT_EQ(tensors[2].shape, (Shape{1, 2, 1, 3, 1}));
}

TEST_F(Gguf, PaddingToAnyAlignmentEarnsNoWarning) {
  for (const unsigned alignment : {1, 8, 48, 4096}) {
    const auto checkpoint =
        open(gguf_bytes({letters("b", "two"), letters("a", "1"), letters("c", "")},
                        {number("general.alignment", alignment)}, alignment));
    EXPECT_EQ(listing(checkpoint), "a=1;b=two;c=;");
    EXPECT_TRUE(checkpoint.warnings().empty());
  }
  EXPECT_TRUE(open(gguf_bytes({}, {}, 1)).tensors().empty());
  EXPECT_TRUE(says(open(simple + std::string(60, '\0')).warnings()[0], {"60 trailing bytes"}));
  EXPECT_TRUE(refuses(gguf_bytes({}, {number("general.alignment", 0)}), "alignment of 0"));
}

TEST_F(Gguf, MetadataIsSpelledAsJsonAndARepeatedKeyEarnsAWarning) {
  const std::string words = gguf_array(GgufKey::string, {gguf_string("a\"\n"), gguf_string("é")});
  const auto checkpoint = open(gguf_bytes(
      {}, {{"text", GgufKey::string, gguf_string("first")},
           {"text", GgufKey::string, gguf_string("second")},
           {"real", GgufKey::f32, packed_number(0.1F)},
           {"signed", GgufKey::i32, packed_number(-7)},
           {"flag", GgufKey::boolean, "\1"},
           {"nested", GgufKey::array, gguf_array(GgufKey::array, {words, gguf_array(0, {})})}}));
  EXPECT_EQ(checkpoint.metadata(), (Metadata{{"text", "first"},
                                             {"real", "0.1"},
                                             {"signed", "-7"},
                                             {"flag", "true"},
                                             {"nested", R"([["a\"\n","é"],[]])"}}));
  ASSERT_EQ(checkpoint.warnings().size(), 1);
  EXPECT_TRUE(says(checkpoint.warnings()[0], {"repeated metadata key: \"text\""}));
}

TEST_F(Gguf, ARecordedShapeIsRestoredIfItFits) {
  const std::string name(100, 'n');
  const GgufTensor flat{name, ggml::q8_0, {3, 32}, std::vector<std::byte>(102)};
  EXPECT_EQ(open(gguf_bytes({flat}, {original_shape(name, {8, 3, 1, 2, 2})})).find(name)->shape,
            (Shape{8, 3, 1, 2, 2}));
  EXPECT_TRUE(
      refuses(gguf_bytes({flat}, {original_shape(name, {8, 8})}), "cannot have been [8, 8]"));
  EXPECT_TRUE(refuses(gguf_bytes({flat}, {original_shape(name, {-1, 96})}), "not a shape"));
}

TEST_F(Gguf, AFileCutAnywhereIsSaidToBeCutShort) {
  const std::string whole = gguf_bytes({letters("w", "data")}, {original_shape("w", {2, 2})});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses(whole.substr(0, size), "is cut short")) << size;
  }
}

TEST_F(Gguf, AFaultyTensorIsNamed) {
  EXPECT_TRUE(
      refuses(patched(simple, type_at, packed_number(4U)), "\"w\" has the unknown GGUF type 4"));
  EXPECT_TRUE(refuses(patched(simple, type_at, packed_number(ggml::q4_0)), "end inside a block"));
  EXPECT_TRUE(refuses(patched(simple, extent_at, length_prefix(UINT64_MAX)), "size overflows"));
  EXPECT_TRUE(refuses(patched(simple, offset_at, length_prefix(UINT64_MAX - 9)), "overflows"));
  EXPECT_TRUE(refuses(gguf_bytes({letters("w", "1"), letters("w", "2")}), "listed twice"));
  const std::string two = gguf_bytes({letters("w", "data"), letters("x", "data")});
  EXPECT_TRUE(refuses(patched(two, offset_at, length_prefix(30)), "overlap by 2 bytes"));
}

TEST_F(Gguf, LimitsAreStatedWhenPassed) {
  const std::string huge = length_prefix(1ULL << 62);
  EXPECT_TRUE(refuses(patched(simple, 8, huge), "tensors, over the limit of 1000000"));
  EXPECT_TRUE(refuses(patched(simple, 16, huge), "metadata keys, over the limit of 1000000"));
  EXPECT_TRUE(refuses(patched(simple, 24, huge), "over the limit of 100000000 bytes"));
  EXPECT_TRUE(refuses(patched(simple, rank_at, packed_number(33U)), "over the limit of 32"));
  EXPECT_TRUE(refuses(gguf_bytes({}, {{"k", GgufKey::array, packed_number(GgufKey::u32) + huge}}),
                      "over the limit of 100000000 bytes"));
  EXPECT_TRUE(refuses(gguf_bytes({}, {{"k", 13, ""}}), "\"k\" has the unknown type 13"));
  EXPECT_TRUE(refuses(gguf_bytes({}, {number("split.count", 10'001)}), "over the limit of 10000"));
  std::string nested = gguf_array(0, {});
  for (int i = 0; i < 32; ++i) nested = gguf_array(GgufKey::array, {nested});
  EXPECT_TRUE(refuses(gguf_bytes({}, {{"k", GgufKey::array, nested}}), "limit of 32 levels"));
}

TEST_F(Gguf, ADamagedFileIsEitherRefusedOrReadable) {
  const std::string whole =
      gguf_bytes({letters("a", "0123"), letters("b", "4567")},
                 {original_shape("a", {2, 2}), number("general.alignment", 32)});
  std::mt19937 random(5);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 256 : 12));
    try {
      listing(open(bytes));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::bad_file) << error.what();
    }
  }
}

TEST_F(Gguf, AnyPartOfASplitModelOpensAllOfIt) {
  write_parts();
  write_gguf(folder / "mmproj-f16.gguf", {});
  for (const auto& path : {part(0), part(2), folder}) {
    const auto checkpoint = Checkpoint::open(path);
    EXPECT_EQ(listing(checkpoint), "a=1;b=2;");
    EXPECT_EQ(checkpoint.metadata(), (Metadata{{"from", "0"}}));
    EXPECT_EQ(checkpoint.files().size(), 3);
  }
}

TEST_F(Gguf, AMissingOrRenamedPartIsNamed) {
  write_parts();
  std::filesystem::rename(part(0), model);
  EXPECT_TRUE(open_fails(part(1), ErrorCode::not_found,
                         {"missing 1 of 3 shards: \"m-00001-of-00003.gguf\""}));
  EXPECT_TRUE(open_fails(model, ErrorCode::bad_file, {"is part 1 of 3", "-00001-of-00003.gguf"}));
}

TEST_F(Gguf, PartsThatDoNotBelongTogetherAreRefused) {
  write_parts();
  write_part(2, {letters("a", "1")}, 7);
  EXPECT_TRUE(open_fails(folder, ErrorCode::bad_file, {part(2).string(), "is not part 3"}));
  write_part(2, {letters("b", "1")});
  EXPECT_TRUE(open_fails(folder, ErrorCode::bad_file, {"\"b\" is in an earlier part too"}));
  write_part(2, {});
  EXPECT_TRUE(open_fails(folder, ErrorCode::bad_file, {"should hold 2 tensors, but hold 1"}));
}

}  // namespace
}  // namespace hoist::testing_support
