// Shard indexes and model folders.
#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

namespace fs = std::filesystem;

class Shards : public CheckpointFolder {
 protected:
  static constexpr std::string_view both = R"({"h.10":"one","h.1":"one","h.2":"two"})";
  static constexpr std::string_view everything = "h.1=a;h.2=b;h.10=c;";

  Shards() {
    write_safetensors(folder / "one", {text_tensor("h.1", "a"), text_tensor("h.10", "c")});
    write_safetensors(folder / "two", {text_tensor("h.2", "b")});
  }

  static std::string index_of(std::string_view map) {
    return R"({"metadata":{"total_size":3},"weight_map":)" + std::string(map) + '}';
  }

  testing::AssertionResult refuses(std::string_view map, std::string_view cause) {
    write_file(index, index_of(map));
    return open_fails(index, ErrorCode::bad_file, {cause});
  }

  const fs::path index = folder / "model.safetensors.index.json";
};

TEST_F(Shards, AnIndexJoinsItsShardsIntoOneModel) {
  write_file(index, index_of(both));
  for (const fs::path& path : {index, folder}) {
    const auto checkpoint = Checkpoint::open(path);
    EXPECT_EQ(listing(checkpoint), everything);
    EXPECT_EQ(checkpoint.path(), index);
    EXPECT_TRUE(checkpoint.warnings().empty());
  }
}

TEST_F(Shards, TheIndexDecidesWhichShardOwnsAName) {
  write_safetensors(folder / "two", {text_tensor("h.1", "stale"), text_tensor("h.2", "b"),
                                     text_tensor("stray", "?")});
  write_file(index, index_of(both));
  const auto checkpoint = Checkpoint::open(index);
  EXPECT_EQ(listing(checkpoint), everything);
  ASSERT_EQ(checkpoint.warnings().size(), 1);
  EXPECT_TRUE(says(checkpoint.warnings()[0], {"two: ", "does not list: \"stray\""}));
}

TEST_F(Shards, AnIndexSavedOnWindowsReadsLikeAnyOther) {
  const std::string text = "\r\n" + index_of(both) + "\r\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& bytes : {"\xef\xbb\xbf" + text, utf16, utf16.substr(2)}) {
    write_file(index, bytes);
    EXPECT_EQ(listing(Checkpoint::open(index)), everything);
  }
}

TEST_F(Shards, AnIndexOfVeryManyLinesReads) {
  const std::string gap(60'000, '\n');
  write_file(index,
             index_of(R"({"h.10":"one",)" + gap + R"("h.1":"one",)" + gap + R"("h.2":"two"})"));
  EXPECT_EQ(listing(Checkpoint::open(index)), everything);
}

TEST_F(Shards, AHubCacheOfLinksOpens) {
  const fs::path snapshot = folder / "snapshots" / "abc";
  fs::create_directories(snapshot);
  write_file(folder / "blob", index_of(R"({"h.10":"s1","h.1":"./s1","h.2":"s2"})"));
  fs::create_symlink("../../blob", snapshot / index.filename());
  fs::create_symlink("../../one", snapshot / "s1");
  fs::create_symlink("../../two", snapshot / "s2");
  EXPECT_EQ(listing(Checkpoint::open(snapshot)), everything);
}

TEST_F(Shards, AMissingShardIsNamed) {
  write_file(index, index_of(R"({"h.2":"two","x":"three","y":"four"})"));
  EXPECT_TRUE(open_fails(folder, ErrorCode::not_found,
                         {index.string(), R"(missing 2 of 3 shards: "four", "three")"}));
}

TEST_F(Shards, AShardOutsideTheFolderIsRefusedEvenIfItExists) {
  const std::string detour = "../" + folder.filename().string() + "/two";
  for (const std::string& path : {detour, "sub/../" + detour, (folder / "two").string()}) {
    EXPECT_TRUE(refuses(R"({"h.2":)" + json_string(path) + '}', "outside the model's folder"));
  }
}

TEST_F(Shards, AFaultyShardIsNamed) {
  EXPECT_TRUE(refuses(R"({"h.3":"two"})", "two: lacks tensor \"h.3\""));
  EXPECT_TRUE(refuses(R"({"h.2":"model.safetensors.index.json"})", "where a shard should be"));
  EXPECT_TRUE(refuses(R"({"h.2":"."})", "is a folder"));
  fs::resize_file(folder / "two", fs::file_size(folder / "two") - 1);
  EXPECT_TRUE(refuses(both, "two: is cut short by 1 byte"));
}

TEST_F(Shards, AMalformedIndexIsRefused) {
  EXPECT_TRUE(refuses("[]", "weight_map is an array"));
  EXPECT_TRUE(refuses(R"({"h.2":2})", "gives 2 for tensor \"h.2\""));
  EXPECT_TRUE(refuses(R"({"h.2":""})", "not the name of a file"));
  EXPECT_TRUE(refuses(R"({"h.2":"two\u0000x"})", "not the name of a file"));
  EXPECT_TRUE(refuses(R"({"h.2":"two","h.2":"one"})", "tensor \"h.2\" is listed twice"));
  EXPECT_TRUE(refuses("{\n\"h.2\"}", "the shard index is not valid JSON: parse error at line 2"));
  std::string many;
  for (int i = 0; i < 10'001; ++i)
    many += json_string(std::to_string(i)) + ":\"" + std::to_string(i) + "\",";
  EXPECT_TRUE(refuses('{' + many + R"("x":"x"})", "more than the limit of 10000 shards"));
  fs::resize_file(index, 100'000'001);
  EXPECT_TRUE(open_fails(index, ErrorCode::bad_file, {"over the limit of 100000000"}));
}

class ModelFolder : public CheckpointFolder {
 protected:
  void add(const std::string& name) { write_safetensors(folder / name, {text_tensor("w", name)}); }
};

TEST_F(ModelFolder, ItsOnlyCheckpointIsOpenedWhateverItsName) {
  add("unet.safetensors");
  write_file(folder / "._unet.safetensors", "left by macOS");
  write_file(folder / "config.json", "{}");
  EXPECT_EQ(listing(Checkpoint::open(folder)), "w=unet.safetensors;");
}

TEST_F(ModelFolder, AnIndexOfAnyNameComesBeforeItsShards) {
  add("unet-00001-of-00002.safetensors");
  add("unet-00002-of-00002.safetensors");
  write_file(folder / "unet.safetensors.index.json",
             R"({"weight_map":{"w":"unet-00002-of-00002.safetensors"}})");
  EXPECT_EQ(listing(Checkpoint::open(folder)), "w=unet-00002-of-00002.safetensors;");
}

TEST_F(ModelFolder, TheUsualFileComesFirstAndARivalIndexEarnsAWarning) {
  add("adapter.safetensors");
  add("model.safetensors");
  write_file(folder / "model.safetensors.index.json", "{}");
  const auto checkpoint = Checkpoint::open(folder);
  EXPECT_EQ(checkpoint.path(), model);
  ASSERT_EQ(checkpoint.warnings().size(), 1);
  EXPECT_TRUE(says(checkpoint.warnings()[0], {"not model.safetensors.index.json"}));
}

TEST_F(ModelFolder, SeveralCandidatesAreListed) {
  add("b.safetensors");
  add("a.safetensors");
  EXPECT_TRUE(open_fails(folder, ErrorCode::bad_file, {R"("a.safetensors", "b.safetensors")"}));
}

TEST_F(ModelFolder, AShardWithoutItsIndexIsNotTakenForTheModel) {
  add("model-00001-of-00002.safetensors");
  EXPECT_TRUE(open_fails(folder, ErrorCode::not_found, {"but not their index"}));
  fs::rename(folder / "model-00001-of-00002.safetensors", folder / "m-00001-of-00001.safetensors");
  EXPECT_EQ(Checkpoint::open(folder).tensors().size(), 1);
}

TEST_F(ModelFolder, WithoutACheckpointItSaysWhatIsThere) {
  EXPECT_TRUE(open_fails(folder, ErrorCode::not_found, {folder.string(), "holds no safetensors"}));
  write_file(folder / "pytorch_model.bin", "PK");
  EXPECT_TRUE(open_fails(folder, ErrorCode::not_found, {"only \"pytorch_model.bin\""}));
}

TEST_F(ModelFolder, DiffusersOwnNameComesBeforeItsVariants) {
  add("diffusion_pytorch_model.fp16.safetensors");
  add("diffusion_pytorch_model.safetensors");
  EXPECT_EQ(Checkpoint::open(folder).path().filename(), "diffusion_pytorch_model.safetensors");
}

TEST_F(ModelFolder, WithoutATellingNameContentDecides) {
  add("weights.bin");
  write_file(folder / "config.json", R"({"vocab":{}})");
  EXPECT_EQ(listing(Checkpoint::open(folder)), "w=weights.bin;");
}

TEST_F(ModelFolder, APipelineListsItsComponents) {
  fs::create_directory(folder / "vae");
  fs::create_directory(folder / "unet");
  EXPECT_TRUE(open_fails(folder, ErrorCode::not_found, {R"(its folders ("unet", "vae"))"}));
}

TEST_F(ModelFolder, InAHubCacheTheCurrentSnapshotIsOpened) {
  const auto add_snapshot = [&](const std::string& commit) {
    fs::create_directories(folder / "snapshots" / commit);
    add("blobs/" + commit);
    fs::create_symlink("../../blobs/" + commit, folder / "snapshots" / commit / model.filename());
  };
  fs::create_directory(folder / "blobs");
  fs::create_directory(folder / "refs");
  add_snapshot("a1");
  EXPECT_EQ(listing(Checkpoint::open(folder)), "w=blobs/a1;");
  add_snapshot("b2");
  EXPECT_TRUE(open_fails(folder, ErrorCode::bad_file, {R"(several snapshots ("a1", "b2"))"}));
  write_file(folder / "refs" / "main", "b2\r\n");
  EXPECT_EQ(listing(Checkpoint::open(folder)), "w=blobs/b2;");
  write_file(folder / "refs" / "main", "../snapshots/a1");
  EXPECT_TRUE(open_fails(folder, ErrorCode::not_found, {"which is not there"}));
}

}  // namespace
}  // namespace hoist::testing_support
