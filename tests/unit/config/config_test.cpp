#include "hoist/config.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <random>

#include "base/environment.hpp"
#include "config/resolve.hpp"
#include "config/sources.hpp"
#include "hoist/error.hpp"

namespace hoist::config {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Paths = std::vector<fs::path>;

constexpr std::string_view example = R"(# Café
[plugins]
paths = ["/opt/vendor"]
prefer = ["HIP", "cpu"]

[backends.sim]
devices = 2
jitter = "1ms"
poison = false
scale = 0.5

[devices.cuda]
memory = "75%"
streams = "3"

[devices."CUDA:1"]
memory = "8 gb"

[host]
memory = 1073741824
pinned = "10%"
threads = 5
simd = "AVX2"

[scheduler]
depth = 4

[transfers]
chunk = "1MB"
staging_chunks = 6

[logging]
level = "debug"
)";

Settings read(std::string_view toml) {
  return resolve(defaults(), entries_of_toml(toml, "a.toml"));
}

Settings assigned(std::string_view key, std::string_view value) {
  return resolve(defaults(), {entry_of_assignment(key, value, "--set")});
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::bad_config) << error.what();
    return error.what();
  }
  return "no error";
}

std::string error_in(std::string_view toml) {
  return error_of([&] { read(toml); });
}

testing::AssertionResult says(const std::string& message, std::string_view part) {
  if (message.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << message << "\ndoes not say\n" << part;
}

void expect_example(const Settings& settings) {
  EXPECT_EQ(settings.plugins.paths, Paths{"/opt/vendor"});
  EXPECT_EQ(settings.plugins.prefer, (Names{"rocm", "cpu"}));
  EXPECT_EQ(
      settings.backends.at("sim"),
      (BackendOptions{{"devices", "2"}, {"jitter", "1ms"}, {"poison", "false"}, {"scale", "0.5"}}));
  EXPECT_EQ(settings.device("cuda", 0, "").memory->of(1000), 750U);
  EXPECT_EQ(settings.device("cuda", 1, "").memory->of(1000), 8'000'000'000U);
  EXPECT_EQ(settings.device("cuda", 1, "").streams, 3U);
  EXPECT_EQ(settings.host.memory->of(0), gib);
  EXPECT_EQ(settings.host.pinned->of(1000), 100U);
  EXPECT_EQ(settings.host.threads, 5U);
  EXPECT_EQ(settings.host.simd, Simd::avx2);
  EXPECT_EQ(settings.scheduler.depth, 4U);
  EXPECT_EQ(settings.transfers.chunk, 244U * 4096);
  EXPECT_EQ(settings.transfers.staging_chunks, 6U);
  EXPECT_EQ(settings.log_level, LogLevel::debug);
}

TEST(Config, NeedsNoFile) {
  const Settings& settings = defaults();
  EXPECT_EQ(settings.plugins.prefer, (Names{"cuda", "rocm", "xpu", "webgpu", "opencl", "cpu"}));
  EXPECT_EQ(settings.scheduler.depth, 2U);
  EXPECT_EQ(settings.transfers.chunk, 2 * mib);
  EXPECT_EQ(settings.transfers.staging_chunks, 8U);
  EXPECT_EQ(settings.host.simd, Simd::avx512);
  EXPECT_EQ(settings.log_level, LogLevel::warning);
  EXPECT_FALSE(settings.host.memory || settings.host.pinned);
  EXPECT_FALSE(settings.device("cuda", 0, "").memory);
}

TEST(Config, EveryKeyReachesItsField) { expect_example(read(example)); }

TEST(Config, AFileFromWindowsOrAWebPageReadsLikeACleanOne) {
  std::string crlf = "\xef\xbb\xbf";
  std::string utf16 = "\xff\xfe";
  std::string pasted;
  const std::string_view body = example.substr(example.find('['));
  for (const char c : body) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
    pasted += c == ' ' ? "\u00a0" : std::string(1, c);
  }
  for (const std::string& saved : {crlf, utf16, pasted, "# Caf\xe9\n" + std::string(body)}) {
    expect_example(read(saved));
  }
  EXPECT_EQ(read("# it's\nplugins.paths\u00a0= [\"/a\\\"\u00a0b\"]").plugins.paths,
            Paths{"/a\"\u00a0b"});
}

TEST(Config, ADeviceTakesItsBackendsTableThenItsIndexThenItsUuid) {
  const Settings settings = read(R"(
    devices."hip:GPU-00112233-4455-6677-8899-AABBCCDDEEFF".memory = 3
    devices."HIP:01" = { memory = 2, streams = 2 }
    devices.hip = { memory = 1, streams = 1 })");
  const auto* uuid = "00112233445566778899aabbccddeeff";
  EXPECT_EQ(settings.device("rocm", 0, "").memory->bytes, 1U);
  EXPECT_EQ(settings.device("rocm", 1, "").memory->bytes, 2U);
  EXPECT_EQ(settings.device("rocm", 1, uuid).memory->bytes, 3U);
  EXPECT_EQ(settings.device("rocm", 1, uuid).streams, 2U);
  EXPECT_FALSE(settings.device("cuda", 1, uuid).memory);
}

TEST(Config, AnAliasAppliesToWhatCameBeforeIt) {
  const Settings settings = resolve(read("backends.fake.devices = 2"),
                                    {entry_of_assignment("plugins.aliases.fake", "sim", "--set")});
  EXPECT_EQ(settings.backends.at("sim").at("devices"), "2");
  EXPECT_FALSE(settings.backends.contains("fake"));
}

TEST(Config, DeviceNamesHaveOneNormalForm) {
  const PluginSettings plugins = defaults().plugins;
  EXPECT_EQ(parse_device_name(" HIP:02 ", plugins).backend, "rocm");
  EXPECT_EQ(parse_device_name(" HIP:02 ", plugins).selector, "2");
  EXPECT_EQ(parse_device_name("cpu", plugins).selector, "");
  EXPECT_EQ(parse_device_name("cuda:GPU-00112233445566778899AABBCCDDEEFF", plugins).selector,
            "00112233-4455-6677-8899-aabbccddeeff");
  for (const char* text :
       {"", ":0", "cuda:", "cuda:-1", "cuda:one", "a:0:0", "cuda:4294967296", "../x"}) {
    EXPECT_THROW(parse_device_name(text, plugins), Error) << text;
  }
}

TEST(Config, AnAssignmentIsPlainTextOrToml) {
  EXPECT_EQ(assigned("plugins.prefer", "sim, cpu").plugins.prefer, (Names{"sim", "cpu"}));
  EXPECT_EQ(assigned("plugins.prefer", R"(["sim"])").plugins.prefer, Names{"sim"});
  EXPECT_EQ(assigned("devices.sim:1.memory", "1K").devices.at("sim:1").memory->bytes, 1024U);
  EXPECT_EQ(assigned(R"(devices."sim:1".memory)", "'1K'").devices.at("sim:1").memory->bytes, 1024U);
  EXPECT_TRUE(
      says(error_of([] { Config().set("plugins.prefer=[sim"); }), "--set: plugins.prefer: "));
  EXPECT_TRUE(says(error_of([] { Config().set("host.pinned"); }), "is not KEY=VALUE"));
}

TEST(Config, AWrongValueIsNamedWithItsPlaceAndCause) {
  EXPECT_EQ(error_in("[scheduler]\n  depth = -1"),
            R"(a.toml:2:3: scheduler.depth: "-1" is not a whole number from 1 to 1024)");
  EXPECT_TRUE(says(error_in("host.memory = '1,5GB'"), "ambiguous"));
  EXPECT_TRUE(says(error_in("host.memory = '0%'"), "too small"));
  EXPECT_TRUE(says(error_in("transfers.chunk = 4095"), "the least is 4.0 KiB"));
  EXPECT_TRUE(says(error_in("transfers.chunk = '2GiB'"), "the most is 1.0 GiB"));
  EXPECT_TRUE(says(error_in("transfers.chunk = '5%'"), "no total"));
  EXPECT_TRUE(says(error_in("host.threads = 2.5"), "whole number"));
  EXPECT_TRUE(says(error_in("host.simd = 'sse'"), "portable, avx2, avx512"));
  EXPECT_TRUE(says(error_in("backends.sim.devices = [1]"), "not a list"));
  EXPECT_TRUE(says(error_in("host.memory = {}"), "not a table"));
  EXPECT_TRUE(says(error_in("backends.sim.seed = 2020-01-01"), "a value is text"));
  EXPECT_TRUE(says(error_in("devices.'cuda:one'.streams = 1"), "not a device's name"));
  EXPECT_TRUE(says(error_in("plugins.paths = ['caf\xe9']"), "save the file as UTF-8"));
  EXPECT_TRUE(says(error_in(R"(plugins.paths = ["a\u0000b"])"), "NUL"));
}

TEST(Config, AnUnknownKeyIsRefusedWithTheNearestOne) {
  EXPECT_EQ(error_in("[host]\npined = 1"),
            "a.toml:2:1: unknown key host.pined; did you mean host.pinned?");
  EXPECT_TRUE(says(error_in("[device.'sim:0']\nMemory = 1"), R"(mean devices."sim:0".memory?)"));
  EXPECT_TRUE(says(error_in("[hots]"), "did you mean host?"));
  EXPECT_TRUE(says(error_in("scheduler.colour = 1"), "the keys are scheduler.depth"));
  EXPECT_TRUE(says(error_in("devices.memory = 1"), "devices.DEVICE.memory"));
  EXPECT_TRUE(says(error_in("host = 1"), "host.pinned"));
  EXPECT_EQ(error_in("[host]\n[devices.cuda]"), "no error");
}

TEST(Config, ASyntaxErrorShowsItsLineAndTheLikelyFix) {
  EXPECT_TRUE(says(error_in("[host]\nmemory = 8GiB"), "a.toml:2:"));
  EXPECT_TRUE(says(error_in("[host]\nmemory = 8GiB"), R"(as in memory = "8GiB")"));
  EXPECT_TRUE(says(error_in("[devices.cuda:0]"), "id goes in quotes"));
}

TEST(Config, InputPastTheLimitsIsRefused) {
  EXPECT_TRUE(says(error_in(std::string(mib + 1, '\n')), "limit of 1.0 MiB"));
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "a.";
  EXPECT_TRUE(says(error_in(deep + "a = 1"), "limit of 2000 dots"));
}

TEST(Config, ADamagedFileIsReadOrRefusedWithItsLine) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string text(example);
    for (int i = 0; i < 3; ++i)
      text[2 + random() % (text.size() - 2)] = static_cast<char>(random());
    const std::string message = error_in(text);
    EXPECT_TRUE(message == "no error" || message.starts_with("a.toml:")) << message;
  }
}

/// A machine of its own: system and home folders, and none of the caller's variables.
class ConfigSources : public testing::Test {
 protected:
  ConfigSources() {
    std::string name = fs::temp_directory_path() / "hoist-config-XXXXXX";
    root = mkdtemp(name.data());
    for (const auto& [variable, value] : environment_variables("HOIST_")) set(variable, "");
    set("HOIST_SYSTEM_DIR", root / "etc");
    set("HOME", root / "home");
    set("XDG_CONFIG_HOME", "");
  }

  ~ConfigSources() override {
    for (const auto& [name, value] : saved_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
    std::error_code ignored;
    fs::remove_all(root, ignored);
  }

  void set(const std::string& name, const std::string& value) {
    saved_.emplace(name, environment_variable(name.c_str()));
    setenv(name.c_str(), value.c_str(), 1);
  }

  fs::path write(const fs::path& name, std::string_view text) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
    return root / name;
  }

  static Settings load(const std::optional<fs::path>& file = std::nullopt) {
    return resolve(defaults(), entries_of_environment(file));
  }

  fs::path root;

 private:
  std::map<std::string, std::optional<std::string>> saved_;
};

TEST_F(ConfigSources, EachLayerOverridesTheOnesBefore) {
  write("etc/hoist.toml", "scheduler.depth = 3\nhost.threads = 7");
  EXPECT_EQ(load().scheduler.depth, 3U);
  write("etc/conf.d/20.toml", "scheduler.depth = 5");
  write("etc/conf.d/10.toml", "scheduler.depth = 4");
  write("etc/conf.d/30.toml.bak", "not TOML");
  EXPECT_EQ(load().scheduler.depth, 5U);
  write("home/.config/hoist/hoist.toml", "scheduler.depth = 6");
  EXPECT_EQ(load().scheduler.depth, 6U);
  write("xdg/hoist/hoist.toml", "scheduler.depth = 7");
  set("XDG_CONFIG_HOME", root / "xdg");
  EXPECT_EQ(load().scheduler.depth, 7U);
  set("HOIST_CONFIG", write("named.toml", "scheduler.depth = 8"));
  EXPECT_EQ(load().scheduler.depth, 8U);
  const fs::path chosen = write("chosen.toml", "scheduler.depth = 9");
  EXPECT_EQ(load(chosen).scheduler.depth, 9U);
  set("HOIST_SCHEDULER__DEPTH", "10");
  EXPECT_EQ(load(chosen).scheduler.depth, 10U);
  EXPECT_EQ(load(chosen).host.threads, 7U);
}

TEST_F(ConfigSources, OnlyVariablesWithADoubleUnderscoreAreKeys) {
  set("HOIST_BUILD_DIR", "build");
  set("HOIST_TRANSFERS__STAGING_CHUNKS", "3");
  EXPECT_EQ(load().transfers.staging_chunks, 3U);
  set("HOIST_HOST__PINED", "1G");
  EXPECT_EQ(error_of([] { Config::from_environment(); }),
            "HOIST_HOST__PINED: unknown key host.pined; did you mean host.pinned?");
  EXPECT_NO_THROW(Config());
}

TEST_F(ConfigSources, PluginPathsAreRelativeToTheirFileAndTheVariableAddsToThem) {
  const fs::path file = write("site/a.toml", "plugins.paths = ['lib', '~/mine']");
  set("HOIST_PLUGIN_PATH", ":/x::/y:");
  EXPECT_EQ(load(file).plugins.paths, (Paths{root / "site/lib", root / "home/mine", "/x", "/y"}));
  EXPECT_EQ(
      resolve(load(file), {entry_of_assignment("plugins.paths", "/z", "--set")}).plugins.paths,
      (Paths{"/z", "/x", "/y"}));
}

TEST_F(ConfigSources, WhatIsNotASmallFileIsRefusedWithoutWaiting) {
  const auto error_reading = [](const fs::path& file) {
    return error_of([&] { Config().read_file(file); });
  };
  ASSERT_EQ(mkfifo((root / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(says(error_reading(root / "pipe"), "is a pipe"));
  EXPECT_TRUE(says(error_reading(root), "is a folder"));
  EXPECT_TRUE(says(error_reading(root / "gone.toml"), "gone.toml: cannot read it: No such file"));
  EXPECT_TRUE(says(error_reading("/dev/zero"), "limit of 1.0 MiB"));
  EXPECT_EQ(error_reading("/dev/null"), "no error");
}

}  // namespace
}  // namespace hoist::config
