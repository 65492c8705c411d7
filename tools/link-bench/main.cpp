// hoist-link-bench: what tools/hardware-check learns of one device's driver and link.
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <vector>

#include "conformance/suite/session.hpp"
#include "hoist/checkpoint.hpp"
#include "measure.hpp"

namespace hoist::link_bench {
namespace {

constexpr const char* usage =
    R"(usage: hoist-link-bench describe PLUGIN_FILE INDEX [KEY=VALUE]...
       hoist-link-bench measure PLUGIN_FILE INDEX CHECKPOINT [KEY=VALUE]...
`describe` prints the device's kind, then the libraries that its plugin loaded, one a line.
`measure` takes a checkpoint of equal layers, and prints a JSON list with one case a line.
KEY=VALUE is an option for the bare plugin; Hoist takes its own from the environment.)";

std::set<std::string> loaded_libraries() {
  std::set<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        static_cast<std::set<std::string>*>(found)->insert(info->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

/// The project's driver doubles, and no real driver, export this function.
bool is_double(const std::string& file) {
  void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const bool found = dlsym(library, "double_take_violations") != nullptr;
  dlclose(library);
  return found;
}

void describe(const conformance::Target& target) {
  const std::set<std::string> before = loaded_libraries();
  const conformance::Session session(target);
  const std::uint32_t flags = session.describe(target.device).flags;
  std::set<std::string> driver = loaded_libraries();
  std::erase_if(driver, [&](const std::string& file) { return before.contains(file); });

  const char* kind = "hardware";
  if ((flags & HOIST_DEVICE_HOST_ADDRESSABLE) != 0 && driver.empty()) kind = "host";
  if ((flags & HOIST_DEVICE_SOFTWARE) != 0) kind = "software";
  if (std::ranges::any_of(driver, is_double)) kind = "double";
  std::puts(kind);
  // Behind its links, a driver's file name usually has its version.
  for (const std::string& file : driver) std::puts(std::filesystem::weakly_canonical(file).c_str());
}

void measure(const conformance::Target& target, const std::string& file) {
  const Checkpoint checkpoint = Checkpoint::open(file);
  if (checkpoint.tensors().size() < 8) throw std::invalid_argument(file + " has under 8 layers");
  const Workload work{file, checkpoint.tensors().size(), checkpoint.tensors().front().bytes};
  Compute compute;
  const Times bare = measure_bare(target, work, compute);
  const Times ours = measure_hoist(
      std::string(target.plugin->name) + ':' + std::to_string(target.device), work, compute);

  const char* separator = "[";
  const auto row = [&](const std::string& name, Seconds Times::* time, const char* peer) {
    std::printf(
        "%s\n{\"case\": \"%s\", \"unit\": \"ms\", \"hoist\": %.3f, \"peer\": %.3f, "
        "\"peer_name\": \"%s\"}",
        separator, name.c_str(), (ours.*time).count() * 1e3, (bare.*time).count() * 1e3, peer);
    separator = ",";
  };
  const std::string half = format_size(work.half());
  row("upload " + half + " of pageable memory", &Times::upload, "pinned copy_to_device");
  row("download " + half + " to pageable memory", &Times::download, "pinned copy_to_host");
  row("pass at half size, alone", &Times::pass, "pinned copy of the other half");
  if (compute.exists()) {
    row(compute.launches > 0 ? "compute (a kernel), alone" : "compute (occupy), alone",
        &Times::compute, "the same on a bare stream");
    row("pass and compute together", &Times::together, "both on two independent streams");
  }
  std::puts("\n]");
}

void run(const std::vector<std::string>& words) {
  const bool measures = words.size() >= 4 && words[0] == "measure";
  if (!measures && (words.size() < 3 || words[0] != "describe")) throw std::invalid_argument(usage);
  conformance::Host::Options options;
  for (const std::string& word : std::span(words).subspan(measures ? 4 : 3)) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) throw std::invalid_argument(usage);
    options.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  const conformance::Host host(options);
  conformance::Target target;
  target.plugin = conformance::load_plugin(words[1]);
  target.host = host.get();
  target.device = static_cast<std::uint32_t>(std::stoul(words[2]));
  measures ? measure(target, words[3]) : describe(target);
}

}  // namespace
}  // namespace hoist::link_bench

int main(int count, char** words) {
  try {
    hoist::link_bench::run({words + 1, words + count});
    return 0;
  } catch (const hoist::conformance::Result& result) {
    std::fprintf(stderr, "hoist-link-bench: %s\n", result.reason.c_str());
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hoist-link-bench: %s\n", error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
  }
}
