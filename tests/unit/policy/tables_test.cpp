// A deployment's own tables.
#include <fstream>
#include <sstream>

#include "devices.hpp"
#include "policy/vocabulary.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {
namespace {

constexpr std::string_view no_f16_on_t4 = R"(version = 1
[rule.black-images]
when = { backend = "CUDA", name = "t4" }
why = "our images came out black"
f16 = false
)";

Policy with_rule(const std::string& lines) {
  return Policy().read_text("version = 1\n[rule.mine]\n" + lines);
}

TEST(PolicyTables, ALaterRuleWinsAndIsCitedByFileAndLine) {
  const TempDir folder;
  std::ofstream(folder.path() / "ours.toml") << no_f16_on_t4;
  std::ofstream(folder.path() / "hoist.toml") << "policy.tables = ['ours.toml']";
  const Policy policy(Config().read_file(folder.path() / "hoist.toml"));
  EXPECT_EQ(held(t4(), {}, policy), "f32/f32");
  EXPECT_THAT(policy.dtypes(t4(), {}).reasons, mentions("our images came out black [black-images"));
  EXPECT_THAT(policy.dtypes(t4(), {}).reasons, mentions("ours.toml:3"));
  EXPECT_EQ(held(a100(), {}, policy), "f16/f16");
  EXPECT_EQ(held(t4()), "f16/f16");
}

TEST(PolicyTables, TheOperatorsTablesComeAfterTheHosts) {
  const TempDir folder;
  std::ofstream(folder.path() / "ours.toml") << no_f16_on_t4;
  const Policy host = with_rule("f16 = true");
  const Policy policy(Config().set("policy.tables", (folder.path() / "ours.toml").string()), host);
  EXPECT_EQ(held(t4(), {}, policy), "f32/f32");
  EXPECT_EQ(held(gtx_1650(), {}, policy), "f16/f16");
}

TEST(PolicyTables, ANewVendorNeedsOnlyData) {
  const Policy policy = Policy().read_text(R"(version = 1
    aliases.ascend = "npu"
    [rule.npu]
    when = { backend = "ascend", from = "2.0" }
    bf16 = true
    attention.fused = true)");
  EXPECT_EQ(held({"npu", "", "2.1"}, {}, policy), "bf16/bf16");
  EXPECT_EQ(held({"ascend", "", "1.9"}, {}, policy), "f32/f32");
  EXPECT_THAT(policy.attention({"npu", "", "3"}, {{"fused", ""}, {"xformers", ""}}).kernels,
              testing::ElementsAre("xformers", "fused"));
}

TEST(PolicyTables, StatingWeightsAloneHoldsForTightMemoryToo) {
  const ModelProfile large{.parameters = 12'000'000'000};
  EXPECT_EQ(held(gtx_1650(), large, with_rule("weights = 'f32'")), "f32/f32");
  EXPECT_EQ(held(gtx_1650(), large, with_rule("tight_weights = 'bf16'\nweights = 'f32'")),
            "bf16/f32");
}

TEST(PolicyTables, AVersionNeedsNoQuotes) {
  const Policy policy = with_rule("compile_from = 2.10");
  ExecutionRequest request{
      .backend = "cuda", .family = "bs_roformer", .compile = true, .framework_version = "2.9"};
  EXPECT_FALSE(policy.execution(request).compiled);
  request.framework_version = "2.10.0";
  EXPECT_TRUE(policy.execution(request).compiled);
}

TEST(PolicyTables, AFileFromWindowsReadsLikeACleanOne) {
  std::string utf16 = "\xff\xfe";
  for (const char c : no_f16_on_t4) {
    utf16 += c == '\n' ? std::string("\r\0\n\0", 4) : std::string{c, '\0'};
  }
  EXPECT_EQ(held(t4(), {}, Policy().read_text(utf16)), "f32/f32");
  const Policy lenient = with_rule("driver_reserve = '1 gb'\ntransfer_streams = '3'");
  EXPECT_EQ(lenient.memory(t4(), {}).driver_reserve_bytes, 1'000'000'000);
  EXPECT_EQ(lenient.memory(t4(), {}).transfer_streams, 3);
}

TEST(PolicyTables, ABadRuleIsRefusedWithItsLineAndCause) {
  const std::pair<const char*, const char*> cases[]{
      {"wieghts = 'f16'", "did you mean weights?"},
      {"when.bakend = 'cuda'", "did you mean when.backend?"},
      {"weights = 'int4'", "not one of f16, bf16, f32, preferred"},
      {"decoder = ['u8']", "not one of f16, bf16, f32"},
      {"decoder = []", "at least one"},
      {"decoder = [{ a = 1 }]", "not tables"},
      {"tf32 = [true]", "one value"},
      {"tf32 = 'maybe'", "not one of false, true"},
      {"driver_reserve = '1,5GB'", "1,5GB"},
      {"driver_reserve = -1", "-1"},
      {"tight_share = nan", "from 0 to 1"},
      {"transfer_streams = 0", "from 1 to"},
      {"transfer_streams = 1.5", "whole"},
      {"when.role = 'main'", "states nothing"},
      {"when.from = '8.0'\nf16 = true", "needs when.backend"},
      {"when.backend = 'cuda:0'\nf16 = true", "is a device"},
      {"when.name = ''\nf16 = true", "empty"},
      {"f16 = true\nwhen.family = 'flux'", "cannot depend on when.family"},
      {"f16 = yes", "not TOML"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(throws(ErrorCode::bad_config, {"(text):3:", one.second}, [&] {
      with_rule(one.first);
    })) << one.first;
  }
}

TEST(PolicyTables, ABadTableChangesNothing) {
  Policy policy;
  const auto refuses = [&](const std::string& text, std::string_view words) {
    return throws(ErrorCode::bad_config, {words}, [&] { policy.read_text(text); });
  };
  EXPECT_TRUE(refuses("", "begins with version = 1"));
  EXPECT_TRUE(refuses("version = 2\nfrom_the_future = 1", "reads tables of version 1 only"));
  EXPECT_TRUE(refuses("version = 1\n[[rule]]\nf16 = true", "[rule.NAME]"));
  EXPECT_TRUE(refuses(std::string(no_f16_on_t4) + "[rule.next]\nf16 = 2", ":7:"));
  EXPECT_TRUE(
      throws(ErrorCode::bad_config, {"absent.toml"}, [&] { policy.read_file("absent.toml"); }));
  EXPECT_EQ(held(t4(), {}, policy), "f16/f16");
}

TEST(PolicyTables, TheManualHasEveryKey) {
  std::stringstream manual;
  manual << std::ifstream(SOURCE_FOLDER "/docs/policy.md").rdbuf();
  for (const auto terms : {policy::condition_terms(), policy::trait_terms()}) {
    for (const policy::Term& term : terms) {
      const std::string key = std::string(term.key) + (term.key.ends_with('.') ? "KERNEL" : "");
      EXPECT_NE(manual.str().find('`' + key + '`'), std::string::npos) << key;
    }
  }
}

}  // namespace
}  // namespace hoist::testing_support
