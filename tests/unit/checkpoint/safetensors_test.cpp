#include <sys/stat.h>

#include <random>

#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

using namespace std::string_literals;

class Safetensors : public CheckpointFolder {
 protected:
  static std::string framed(const std::string& header, const std::string& data = "") {
    return length_prefix(header.size()) + header + data;
  }

  /// A header with one tensor, "w".
  static std::string only(const std::string& dtype, const std::string& shape,
                          const std::string& offsets) {
    return R"({"w":{"dtype":)" + dtype + R"(,"shape":)" + shape + R"(,"data_offsets":)" + offsets +
           "}}";
  }

  static std::string u8_at(const std::string& name, int begin, int end) {
    return '"' + name + R"(":{"dtype":"U8","shape":[)" + std::to_string(end - begin) +
           R"(],"data_offsets":[)" + std::to_string(begin) + ',' + std::to_string(end) + "]}";
  }

  testing::AssertionResult refuses_header(const std::string& header, std::string_view cause) {
    return refuses(framed(header, "12345678"), cause);
  }
};

TEST_F(Safetensors, ReadsEveryDtypeAtItsWidth) {
  struct Case {
    const char* stored;
    const char* name;
    std::size_t bits;
  };
  const std::vector<Case> cases{{"BOOL", "bool", 8},
                                {"U8", "u8", 8},
                                {"I8", "i8", 8},
                                {"U16", "u16", 16},
                                {"I16", "i16", 16},
                                {"U32", "u32", 32},
                                {"I32", "i32", 32},
                                {"U64", "u64", 64},
                                {"I64", "i64", 64},
                                {"F16", "f16", 16},
                                {"BF16", "bf16", 16},
                                {"F32", "f32", 32},
                                {"F64", "f64", 64},
                                {"C64", "c64", 64},
                                {"F8_E4M3", "f8_e4m3fn", 8},
                                {"F8_E5M2", "f8_e5m2", 8},
                                {"F8_E4M3FNUZ", "f8_e4m3fnuz", 8},
                                {"F8_E5M2FNUZ", "f8_e5m2fnuz", 8},
                                {"F8_E8M0", "f8_e8m0", 8},
                                {"F6_E2M3", "f6_e2m3", 6},
                                {"F6_E3M2", "f6_e3m2", 6},
                                {"F4", "f4", 4}};
  for (const auto& [stored, name, bits] : cases) {
    write_safetensors(model, {{"w", stored, {2, 4}, std::vector<std::byte>(bits)}});
    const TensorInfo tensor = Checkpoint::open(model).tensors().front();
    EXPECT_EQ(name_of(tensor.dtype), name);
    EXPECT_EQ(tensor.shape, (Shape{2, 4}));
    EXPECT_EQ(tensor.bytes, bits);
  }
}

TEST_F(Safetensors, ListsTensorsInNaturalOrderWhereverTheirDataBegins) {
  for (std::size_t offset = 0; offset < 8; ++offset) {
    write_safetensors(
        model, {text_tensor("h.10", "ten"), text_tensor("h.2", "two"), text_tensor("h.02", "!")},
        offset);
    const auto checkpoint = Checkpoint::open(model);
    EXPECT_EQ(listing(checkpoint), "h.02=!;h.2=two;h.10=ten;");
    EXPECT_EQ(checkpoint.find("h.2"), &checkpoint.tensors()[1]);
    EXPECT_EQ(checkpoint.find("h.3"), nullptr);
    EXPECT_TRUE(checkpoint.warnings().empty());
  }
}

TEST_F(Safetensors, ReadsScalarsEmptyTensorsAndAnyName) {
  write_safetensors(model, {{"größe/重み", "I8", {}, {std::byte{'s'}}},
                            {"", "F32", {3, 0}, {}},
                            text_tensor("a\"\n\0b"s, "x")});
  EXPECT_EQ(listing(Checkpoint::open(model)), "=;a\"\n\0b=x;größe/重み=s;"s);
  EXPECT_TRUE(open(framed("{}")).tensors().empty());
}

TEST_F(Safetensors, AcceptsHeadersAsVariousWritersSpellThem) {
  const std::string tensor = u8_at("w", 0, 2);
  for (const std::string& header : {
           R"({"__metadata__":{"format":"pt","shape":"x"},)" + tensor + '}',
           '{' + tensor + R"(,"__metadata__":null})",
           " \n{ " + tensor + " }\0\0\0"s,
           R"({"\u0077":{"data_offsets":[0,2],"note":{"shape":[[9]]},"shape":[2],"dtype":"U8"}})"s,
       }) {
    EXPECT_EQ(listing(open(framed(header, "ok"))), "w=ok;") << header;
  }
}

TEST_F(Safetensors, IsKnownEvenIfItsLengthSpellsAnotherFormatsMark) {
  for (const std::size_t length : {0x7b, 0x3c, 0x280, 0xfeff}) {
    std::string header = '{' + u8_at("w", 0, 2) + '}';
    header.resize(length, ' ');
    EXPECT_EQ(listing(open(framed(header, "ok"))), "w=ok;") << length;
  }
}

TEST_F(Safetensors, WarnsOfBytesThatBelongToNoTensor) {
  const auto checkpoint =
      open(framed('{' + u8_at("b", 3, 4) + ',' + u8_at("a", 0, 1) + '}', "a--b+++"));
  EXPECT_EQ(listing(checkpoint), "a=a;b=b;");
  ASSERT_EQ(checkpoint.warnings().size(), 2);
  EXPECT_TRUE(says(checkpoint.warnings()[0], {model.string(), "2 unused bytes"}));
  EXPECT_TRUE(says(checkpoint.warnings()[1], {model.string(), "3 trailing bytes"}));
}

TEST_F(Safetensors, ReadsPartOfATensorButNothingBeyondIt) {
  write_safetensors(model, {text_tensor("a", "012345"), text_tensor("b", "next")});
  const auto checkpoint = Checkpoint::open(model);
  std::string part = "...";
  const auto into = std::as_writable_bytes(std::span(part));
  checkpoint.read(*checkpoint.find("a"), 3, into);
  EXPECT_EQ(part, "345");
  for (const std::uint64_t offset : {std::uint64_t{4}, UINT64_MAX}) {
    EXPECT_TRUE(throws([&] { checkpoint.read(*checkpoint.find("a"), offset, into); },
                       ErrorCode::invalid_argument, {"tensor \"a\", which has 6"}));
  }
  EXPECT_TRUE(throws([&] { checkpoint.read({"c", DType::u8, {3}, 3}, 0, into); },
                     ErrorCode::not_found, {"no tensor \"c\""}));
}

TEST_F(Safetensors, ReadsDataBeyondFourGibibytes) {
  const std::string start = framed(only("\"U8\"", "[3]", "[5000000000,5000000003]"));
  write_file(model, start);
  std::filesystem::resize_file(model, start.size() + 5'000'000'000);  // a hole
  std::ofstream(model, std::ios::app) << "far";
  EXPECT_EQ(listing(Checkpoint::open(model)), "w=far;");
}

TEST_F(Safetensors, AModelLargerThanMemoryOpensButDoesNotLoad) {
  const std::string start = framed(only("\"U8\"", "[8000000000000]", "[0,8000000000000]"));
  write_file(model, start);
  std::filesystem::resize_file(model, start.size() + 8'000'000'000'000);  // a hole
  const auto checkpoint = Checkpoint::open(model);
  EXPECT_TRUE(throws([&] { return checkpoint.load(); }, ErrorCode::out_of_memory, {"no room"}));
}

TEST_F(Safetensors, AFileThatShrinksAfterOpeningFailsTheRead) {
  write_safetensors(model, {text_tensor("w", "0123")});
  const auto checkpoint = Checkpoint::open(model);
  std::filesystem::resize_file(model, std::filesystem::file_size(model) - 1);
  EXPECT_TRUE(
      throws([&] { listing(checkpoint); }, ErrorCode::io, {model.string(), "when it was opened"}));
}

TEST_F(Safetensors, AFileOneByteShortIsRefusedAtOpenNamingTheFileAndTheShortfall) {
  write_safetensors(model, {text_tensor("a", "0123"), text_tensor("b", "4567")});
  const auto size = std::filesystem::file_size(model);
  std::filesystem::resize_file(model, size - 1);
  EXPECT_TRUE(open_fails(
      model, ErrorCode::bad_file,
      {model.string(), "cut short by 1 byte:", std::to_string(size), std::to_string(size - 1)}));
}

TEST_F(Safetensors, AFileCutAnywhereIsSaidToBeCutShort) {
  std::string header = '{' + u8_at("w", 0, 4) + '}';
  header.resize(64, ' ');
  const std::string whole = framed(header, "0123");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses(whole.substr(0, size), "is cut short")) << size;
  }
}

TEST_F(Safetensors, AnotherKindOfFileIsCalledWhatItIs) {
  EXPECT_TRUE(refuses("", "is empty"));
  EXPECT_TRUE(refuses("\xef\xbb\xbf\r\n<!DOCTYPE html><title>Log in</title>", "is a web page"));
  EXPECT_TRUE(refuses("PK\x03\x04\0\0\x08\x08\0\0archive/data.pkl"s, "never runs a pickle"));
  EXPECT_TRUE(refuses("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9", "is a Python pickle"));
  EXPECT_TRUE(refuses("tjgg\x03\0\0\0\0}\0\0\0\x10\0\0"s, "a GGML format that came before GGUF"));
  EXPECT_TRUE(refuses(std::string(5000, '\0'), "nothing but zeros"));
  EXPECT_TRUE(refuses(R"({"error":"Invalid username"})", "is JSON without a \"weight_map\""));
  EXPECT_TRUE(refuses("```json\n{}", "is not a safetensors file, a GGUF file or a shard index"));
  EXPECT_TRUE(refuses("Entry not found", "it begins \"Entry not found\""));
}

TEST_F(Safetensors, AGitLfsPointerIsCalledOneWithWhatToDo) {
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n";
  EXPECT_TRUE(
      refuses(pointer, "is a Git LFS pointer, not the file it stands for; run \"git lfs pull\""));
  EXPECT_TRUE(open_fails(folder, ErrorCode::bad_file, {model.string(), "Git LFS pointer"}));
}

TEST_F(Safetensors, WhatIsNoRegularFileIsRefusedWithoutWaiting) {
  EXPECT_TRUE(open_fails(model, ErrorCode::not_found, {model.string(), "no such file"}));
  std::filesystem::create_symlink("gone", folder / "link");
  EXPECT_TRUE(open_fails(folder / "link", ErrorCode::not_found, {"is a link to gone"}));
  ASSERT_EQ(::mkfifo(model.c_str(), 0600), 0);
  EXPECT_TRUE(open_fails(model, ErrorCode::bad_file, {"is a pipe"}));
  EXPECT_TRUE(open_fails("/dev/zero", ErrorCode::bad_file, {"is a device"}));
}

TEST_F(Safetensors, AHeaderThatIsNotAnObjectOfObjectsIsRefused) {
  EXPECT_TRUE(refuses_header(R"({"w":{"dtype":"U8",)", "the header is not valid JSON"));
  EXPECT_TRUE(refuses_header("{} {}", "the header is not valid JSON"));
  EXPECT_TRUE(refuses_header("{\"\xff\":{}}", "ill-formed UTF-8"));
  EXPECT_TRUE(refuses_header("[]", "the header is an array, not a JSON object"));
  EXPECT_TRUE(refuses_header(R"({"w":7})", "tensor \"w\" is 7, not a JSON object"));
  EXPECT_TRUE(refuses_header(R"({"__metadata__":"pt"})", "__metadata__ is \"pt\""));
}

TEST_F(Safetensors, AFieldThatIsMissingRepeatedOrOfTheWrongTypeIsNamed) {
  EXPECT_TRUE(refuses_header(R"({"w":{}})", "tensor \"w\" has no dtype"));
  EXPECT_TRUE(refuses_header(R"({"w":{"dtype":"U8"}})", "has no shape"));
  EXPECT_TRUE(refuses_header(R"({"w":{"dtype":"U8","dtype":"I8"}})", "has two dtypes"));
  EXPECT_TRUE(refuses_header(R"({"w":{"shape":[],"shape":[]}})", "has shape twice"));
  EXPECT_TRUE(refuses_header(only("4", "[8]", "[0,8]"), "has 4 for its dtype"));
  EXPECT_TRUE(refuses_header(only("\"F128\"", "[8]", "[0,8]"), "unknown dtype \"F128\""));
  EXPECT_TRUE(refuses_header(only("\"U8\"", "8", "[0,8]"), "has 8 for its shape"));
  EXPECT_TRUE(refuses_header(only("\"U8\"", "[8]", "[0]"), "needs two data_offsets"));
  EXPECT_TRUE(refuses_header(only("\"U8\"", "[8]", "[0,8,8]"), "more than two data_offsets"));
  for (const std::string bad : {"-8", "8.5", "\"8\"", "null", "18446744073709551616"}) {
    EXPECT_TRUE(refuses_header(only("\"U8\"", '[' + bad + ']', "[0,8]"), bad + " in its shape"));
  }
}

TEST_F(Safetensors, SizesThatDisagreeOrOverflowAreRefusedWithTheFigures) {
  EXPECT_TRUE(refuses_header(only("\"F32\"", "[2,3]", "[0,8]"),
                             "is f32 [2, 3], which takes 24 bytes, but its data_offsets [0, 8]"));
  EXPECT_TRUE(refuses_header(only("\"F4\"", "[3]", "[0,2]"), "ends inside a byte"));
  EXPECT_TRUE(refuses_header(only("\"U8\"", "[8]", "[8,0]"), "run backwards"));
  EXPECT_TRUE(refuses_header(only("\"U8\"", "[4294967296,4294967296]", "[0,0]"), "overflows"));
  EXPECT_TRUE(refuses_header(only("\"U8\"", "[8]", "[18446744073709551607,18446744073709551615]"),
                             "overflow"));
}

TEST_F(Safetensors, TensorsMayShareNeitherANameNorBytes) {
  EXPECT_TRUE(refuses_header('{' + u8_at("a", 0, 4) + ',' + u8_at("a", 4, 8) + '}',
                             "tensor \"a\" is listed twice"));
  EXPECT_TRUE(refuses_header(
      '{' + u8_at("b", 3, 8) + ',' + u8_at("none", 1, 1) + ',' + u8_at("a", 0, 5) + '}',
      "tensors \"a\" and \"b\" overlap by 2 bytes"));
}

TEST_F(Safetensors, LimitsAreStatedWhenPassed) {
  EXPECT_TRUE(refuses(length_prefix(100'000'001) + "{}", "over the limit of 100000000"));
  EXPECT_TRUE(refuses(length_prefix(UINT64_MAX) + "{}", "claims 18446744073709551615 bytes"));
  EXPECT_TRUE(refuses_header(R"({"__metadata__":{"a":)" + std::string(100'000, '['),
                             "deeper than the limit of 32 levels"));
  EXPECT_TRUE(refuses(length_prefix(1ULL << 37) + "{}", "claims 137438953472 bytes"));
  EXPECT_TRUE(refuses_header('{' + std::string(200'000, '\n') + '?', "100000 line breaks"));
  std::string shape = "[1";
  for (int i = 1; i < 32; ++i) shape += ",1";
  EXPECT_EQ(listing(open(framed(only("\"U8\"", shape + ']', "[0,1]"), "x"))), "w=x;");
  EXPECT_TRUE(refuses_header(only("\"U8\"", shape + ",1]", "[0,1]"), "limit of 32 dimensions"));
}

TEST_F(Safetensors, ANameInAMessageIsEscapedAndShortened) {
  EXPECT_TRUE(refuses_header(R"({"\u001b[2J":1})", R"(tensor "\x1b[2J")"));
  EXPECT_TRUE(refuses_header("{\"" + std::string(9000, 'n') + "\":1}", "n...\" is 1"));
}

TEST_F(Safetensors, AHeaderOfManyBlocksIsReadWhole) {
  std::vector<StoredTensor> tensors;
  std::string expected;
  for (int i = 0; i < 2000; ++i) {
    tensors.push_back(text_tensor("h." + std::to_string(i), std::to_string(7 * i)));
    expected += "h." + std::to_string(i) + '=' + std::to_string(7 * i) + ';';
  }
  write_safetensors(model, {tensors.rbegin(), tensors.rend()});
  EXPECT_EQ(listing(Checkpoint::open(model)), expected);
}

TEST_F(Safetensors, ADamagedFileIsEitherRefusedOrReadable) {
  const std::string whole =
      framed('{' + u8_at("a", 0, 4) + ',' + u8_at("b", 4, 8) + '}', "01234567");
  constexpr std::string_view marks = "0189-,:\"[]{}e \xff";
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = marks[random() % marks.size()];
    try {
      listing(open(bytes));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::bad_file) << error.what();
    }
  }
}

}  // namespace
}  // namespace hoist::testing_support
