// All errors at once, and values on their way back to text.
#include <array>
#include <fstream>
#include <set>
#include <sstream>

#include "config/keys.hpp"
#include "config/sources.hpp"
#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {
namespace {

using Numbers = std::vector<unsigned>;

std::vector<ConfigProblem> problems_in(std::string_view toml) {
  try {
    Config().read_text(toml);
  } catch (const ConfigError& error) {
    return {error.problems().begin(), error.problems().end()};
  }
  return {};
}

Numbers lines_with_problems(std::string_view toml) {
  Numbers lines;
  for (const ConfigProblem& problem : problems_in(toml)) lines.push_back(problem.origin.line);
  return lines;
}

std::string shown(const Config& config, std::string_view key) {
  for (const Setting& setting : config.show()) {
    if (setting.key == key) return setting.value;
  }
  return "unset";
}

TEST(ConfigProblems, ASyntaxErrorHidesNoOtherAndCausesNone) {
  EXPECT_EQ(lines_with_problems("[host]\npinned = 8GiB\nthreads = -1\nsimd = avx2\nnuma = true"),
            (Numbers{2, 3, 4}));
  EXPECT_EQ(lines_with_problems("[host]\n[devices.cuda:0]\nstreams = 2\n[scheduler]\ndepth = 0"),
            (Numbers{2, 5}));
  EXPECT_EQ(lines_with_problems("[plugins]\nprefer = [\n  cuda,\n  'cpu',\n]\nprobe = 7"),
            (Numbers{3, 6}));
  EXPECT_EQ(lines_with_problems("[plugins]\nprefer = ['cpu'\nprobe = true\nprob = 1"),
            (Numbers{3, 4}));
  EXPECT_EQ(lines_with_problems("[host]\nthreads = 1\nthreads = 2\nnuma = 2020-01-01\nx = 1"),
            (Numbers{3, 4, 5}));
  EXPECT_EQ(lines_with_problems("host.threads = 0\nplugins.prefer = ["), Numbers{2});
}

TEST(ConfigProblems, ALetterBeyondAsciiIsNotTakenForWhiteSpace) {
  EXPECT_EQ(lines_with_problems("ключ = 1\n[host]\nthreads é= 1\nmemory = 8§\nnuma = 、"),
            (Numbers{1, 3, 4, 5}));
  Config config;
  config.read_text("plugins.paths = [\"\"\"/a/\\\n  é\"\"\"]");
  EXPECT_EQ(shown(config, "plugins.paths"), R"(["/a/é"])");
}

TEST(ConfigProblems, AFenceThatWasPastedAlongIsNamed) {
  const auto problems = problems_in("```toml\n[host]\nthreads = 1\n```");
  ASSERT_EQ(problems.size(), 2);
  for (const ConfigProblem& problem : problems)
    EXPECT_TRUE(problem.message.ends_with("remove the line"));
}

TEST(ConfigProblems, AFileThatIsNoConfigIsGivenUpAfterAHundred) {
  for (const std::string line : {"not toml ", "key"}) {
    std::string text;
    for (int i = 0; i < 500; ++i) text += line + std::to_string(i) + " = 1\n";
    const auto problems = problems_in(text);
    ASSERT_EQ(problems.size(), 101);
    EXPECT_EQ(problems.back().message, "stopped after 100 errors");
  }
}

TEST(ConfigProblems, TheSuggestionIsTheKeyThatWasMeant) {
  for (const auto& [written, meant] : std::initializer_list<std::pair<std::string, const char*>>{
           {"models.unet.priorty", "models.unet.priority"},
           {"models.unet.devices", "models.unet.device"},
           {"devices.cuda.pool-size", "devices.cuda.pool_size"},
           {"Host.Pinned", "host.pinned"},
           {"pinned", "host.pinned"},
           {"devices.streams", "devices.DEVICE.streams"},
           {"scheduler.colour", ""}}) {
    const auto problems = problems_in(written + " = 1");
    ASSERT_EQ(problems.size(), 1) << written;
    EXPECT_EQ(problems[0].key, written);
    EXPECT_EQ(problems[0].suggestion, meant);
  }
}

TEST(ConfigProblems, AModelsWrongValueIsRefusedByName) {
  for (const auto& [line, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"priority = 256", "from 0 to 255"},
           {"file = ''", "a path is empty"},
           {"device = ['cuda', 'CUDA:0']", "cuda:0 is named twice"},
           {"device = ['auto', 'cpu']", "auto stands alone"},
           {"dtype = 'f64'", "not one of auto, stored"},
           {"patches = [{ file = 'a', strength = '0,8' }]", "not a strength"},
           {"patches = [{ file = 'a', strength = nan }]", "not a strength"},
           {"patches = [{ file = 'a', weight = 1 }]", "unknown key \"weight\""},
           {"patches = [{ strength = 1 }]", "no file"},
           {"cut = [{ a = 1 }]", "takes no tables"},
           {R"(file = "C:\models\a")", "in single quotes"}}) {
    EXPECT_TRUE(throws(ErrorCode::bad_config, {"config text:2:", cause},
                       [&, text = "[models.m]\n" + line] { Config().read_text(text); }));
  }
}

TEST(ConfigProblems, ANumberWithAPointIsReadAsItWasWritten) {
  const Config config = Config().read_text(
      "backends.acme = { name = 'caf\u00e9 1.5', version = 2.10, rate = 1.5e3, gain = +1_0.50 }\n"
      "models.m.cut = [\n\t1.10,1.20]");
  const auto options = config.backend_options("acme");
  EXPECT_EQ(options.at("version"), "2.10");
  EXPECT_EQ(options.at("rate"), "1500");
  EXPECT_EQ(options.at("gain"), "10.50");
  EXPECT_EQ(shown(config, "models.m.cut"), R"(["1.10", "1.20"])");
  EXPECT_EQ(lines_with_problems("[host]\nmemory = 8.0\npinned = 1.000\nweights = 8e9"),
            (Numbers{2, 3}));
}

TEST(ConfigProblems, AFileMayNotSetOneKeyUnderTwoSpellings) {
  const TempDir folder;
  const auto file = [&](const char* toml) {
    std::ofstream(folder.path() / "a.toml") << toml;
    return folder.path() / "a.toml";
  };
  for (const char* toml : {"devices.hip.streams = 1\ndevices.rocm.streams = 2",
                           "models.Unet.file = 'a'\nmodels.unet.file = 'b'"}) {
    EXPECT_TRUE(throws(ErrorCode::bad_config, {"a.toml:2:", "line 1 sets it already"},
                       [&] { Config().read_file(file(toml)); }));
  }
  Config config = Config().read_file(file("devices.hip.streams = 1\ndevices.ROCM.mode = 'low'"));
  config.read_file(file("devices.rocm.streams = 2"));
  config.read_text("devices.hip.mode = 'high'").read_text("\ndevices.rocm.mode = 'none'");
  EXPECT_EQ(shown(config, "devices.rocm.streams"), "2");
  EXPECT_EQ(shown(config, "devices.rocm.mode"), R"("none")");
}

TEST(ConfigShow, AValueHasOneSpellingThatReadsBackTheSame) {
  for (const auto& [key, written, normal] : std::initializer_list<std::array<const char*, 3>>{
           {"host.pinned", "8 gb", R"("8GB")"},
           {"host.pinned", "1536 mib", R"("1536MiB")"},
           {"host.pinned", "18446744073709551615", R"("18446744073709551615B")"},
           {"devices.cuda.memory", "33.3333333 %", R"("33.3333333%")"},
           {"devices.cuda.memory", "0.00001%", R"("0.00001%")"},
           {"residency.idle_timeout", "0.5h", R"("30min")"},
           {"scheduler.ageing", "1.5ms", R"("1500us")"},
           {"host.threads", " +4", "4"},
           {"host.numa", "No", "false"},
           {"models.m.role", "Text-Encoder", R"("text_encoder")"},
           {"models.m.device", "HIP", R"("rocm:0")"},
           {"models.m.device", "cuda:1, cpu", R"(["cuda:1", "cpu:0"])"},
           {"models.m.file", "/a\"\\\x1b\xc2\x9b", R"("/a\"\\\u001b\u009b")"},
           {"models.m.patches", "['/a', {file = '/b', strength = -0.1}]",
            R"([{ file = "/a", strength = 1 }, { file = "/b", strength = -0.1 }])"}}) {
    EXPECT_EQ(shown(Config().set(key, written), key), normal);
    EXPECT_EQ(shown(Config().set(key, normal), key), normal);
  }
}

TEST(ConfigKeys, TheCommentedDefaultsNameEveryKeyAndAreSoundWithoutTheirCommentSigns) {
  std::string text;
  std::istringstream lines{std::string(config::defaults_toml())};
  for (std::string line; std::getline(lines, line);) {
    const bool is_setting = line.starts_with("# [") || line.find(" = ") == line.find(' ', 2);
    if (line.starts_with("# ") && is_setting) line.erase(0, 2);
    if (const auto at = line.find("<64"); at != std::string::npos)
      line = line.substr(0, at) + std::string(64, '0') + '"';
    text += line + '\n';
  }
  EXPECT_NO_THROW(Config().read_text(text));
  std::set<const config::Key*> named;
  for (const config::Entry& entry : config::entries_of_toml(text, ""))
    named.insert(config::find_key(entry.key));
  for (const config::Key& key : config::keys()) EXPECT_TRUE(named.contains(&key)) << key.name;
}

}  // namespace
}  // namespace hoist::testing_support
