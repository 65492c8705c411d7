// Starting, describing, opening and shutting down.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "session.hpp"

namespace hoist::conformance {
namespace {

/// Diverts standard output and standard error for as long as it lives.
class Capture {
 public:
  Capture() { divert(file_, file_); }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    divert(out_, error_);
    for (const int file : {file_, out_, error_}) close(file);
  }

  [[nodiscard]] std::string text() const {
    std::fflush(nullptr);
    std::string start(200, '\0');
    start.resize(std::max<ssize_t>(pread(file_, start.data(), start.size(), 0), 0));
    return start;
  }

 private:
  static void divert(int out, int error) {
    std::fflush(nullptr);
    dup2(out, STDOUT_FILENO);
    dup2(error, STDERR_FILENO);
  }

  int file_ = memfd_create("output", MFD_CLOEXEC);
  int out_ = dup(STDOUT_FILENO);
  int error_ = dup(STDERR_FILENO);
};

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

template <std::size_t size>
bool is_terminated(const char (&text)[size]) {
  return std::memchr(text, 0, size) != nullptr;
}

void start_gives_a_complete_table(const Target& target) {
  Session session(target);
  const std::string_view name = target.plugin->name;
  require(!name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") ==
                               std::string_view::npos,
          "start", "the name is not of lower-case letters, digits and '_'");
  Device& device = session.device();
  for (std::uint32_t id = HOIST_GROUP_PINNING; id <= HOIST_GROUP_DECODE; ++id) {
    static_cast<void>(device.group(id));
  }
  require(device.group(0) == nullptr && device.group(0x7fffffff) == nullptr, "growth",
          "device_group returned a table for an unknown id");
}

void start_refuses_an_unknown_option(const Target& target) {
  const Session available(target);
  hoist_host host = *target.host;
  std::vector<hoist_option> options(host.options, host.options + host.option_count);
  options.push_back({"no_such_option", "1"});
  host.options = options.data();
  ++host.option_count;
  hoist_backend* backend = nullptr;
  std::uint32_t count = 0;
  const Reply reply = ask(target.plugin->backend_start, &host, &backend, &count);
  if (reply.status == HOIST_OK) target.plugin->backend_shutdown(backend);
  reply.is(HOIST_INVALID_ARGUMENT, "start", "backend_start with the option no_such_option");
}

void start_prints_nothing(const Target& target) {
  const Capture capture;
  std::optional<Result> ending;
  try {
    Session(target).device().check_usable("start", "in a new instance");
  } catch (const Result& result) {
    ending = result;
  }
  require(capture.text().empty(), "start", "the plugin printed: " + capture.text());
  if (ending) throw Result(*ending);
}

void start_makes_independent_instances(const Target& target) {
  std::optional<Session> first(std::in_place, target);
  first->device().check_usable("start", "in the first instance");
  Session second(target);
  const Block block = second.device().allocate(kibibyte);
  first->device().check_usable("start", "with a second instance");
  first.reset();
  second.device().check_block(block, kibibyte, "start", "after another instance shut down");
}

// A driver may keep threads and files of its own, so only growth with every restart is a leak.
void start_after_shutdown_leaks_nothing(const Target& target) {
  constexpr int restarts = 4;
  const auto cycle = [&] { Session(target).device().check_usable("start", "after a restart"); };
  cycle();
  const std::ptrdiff_t threads = entries_in("/proc/self/task");
  const std::ptrdiff_t files = entries_in("/proc/self/fd");
  for (int restart = 0; restart < restarts; ++restart) cycle();
  require(entries_in("/proc/self/fd") < files + restarts, "start",
          "each instance leaves a file open after backend_shutdown");
  const auto end = std::chrono::steady_clock::now() + deadline / 4;
  while (entries_in("/proc/self/task") >= threads + restarts) {
    require(std::chrono::steady_clock::now() < end, "start",
            "each instance leaves a thread running after backend_shutdown");
    std::this_thread::yield();
  }
}

void describe_is_plausible(const Target& target) {
  const hoist_device_info info = Session(target).describe(target.device);
  const auto check = [](bool holds, const char* fault) { require(holds, "describe", fault); };
  check(is_terminated(info.name) && is_terminated(info.architecture) &&
            is_terminated(info.pci_address),
        "a text field lacks its NUL");
  check(std::has_single_bit(info.alignment), "alignment is not a power of two");
  check(info.max_allocation_bytes > 0 && info.max_binding_bytes > 0,
        "max_allocation_bytes or max_binding_bytes is 0");
  check(info.max_allocation_bytes <= info.total_bytes, "max_allocation_bytes exceeds total_bytes");
  const std::string_view address = info.pci_address;
  check(address.empty() || (address.size() >= 12 && address[address.size() - 2] == '.' &&
                            address[address.size() - 5] == ':'),
        "pci_address is not like 0000:01:00.0");
}

void lifetime_lets_a_device_open_again(const Target& target) {
  Session session(target);
  session.device().check_usable("copy", "on a new device");
  session.close_devices();
  session.device().check_usable("lifetime", "after opening the device again");
}

void growth_keeps_within_a_shorter_or_longer_description(const Target& target) {
  const hoist_device_info whole = Session(target).describe(target.device);
  // Not in a Session, where a blocking plugin would see its adapter's struct instead of these.
  hoist_backend* backend = nullptr;
  std::uint32_t count = 0;
  ask(target.plugin->backend_start, target.host, &backend, &count).ok("start", "backend_start");
  const std::shared_ptr<hoist_backend> owner(backend, target.plugin->backend_shutdown);

  constexpr std::size_t shorter = offsetof(hoist_device_info, alignment);
  for (const std::size_t size : {shorter, sizeof whole + 64}) {
    alignas(hoist_device_info) std::array<std::uint8_t, sizeof whole + 128> storage{};
    std::fill(storage.begin() + static_cast<std::ptrdiff_t>(size), storage.end(), 0xA5);
    auto* info = reinterpret_cast<hoist_device_info*>(storage.data());
    info->struct_size = static_cast<std::uint32_t>(size);
    const auto before = storage;
    const std::string what = "device_describe with struct_size " + std::to_string(size);
    ask(target.plugin->device_describe, backend, target.device, info).ok("growth", what);
    require(std::memcmp(&storage[size], &before[size], storage.size() - size) == 0, "growth",
            what + " wrote past it");
    require(info->total_bytes == whole.total_bytes, "growth", what + " gave another total_bytes");
  }
}

void growth_accepts_a_longer_host(const Target& target) {
  struct {
    hoist_host host;
    std::array<std::uint64_t, 8> later_fields;
  } longer{*target.host, {1, 2, 3, 4, 5, 6, 7, 8}};
  longer.host.struct_size = sizeof longer;
  const Session available(target);
  Target changed = target;
  changed.host = &longer.host;
  try {
    Session(changed).device().check_usable("growth", "in the new instance");
  } catch (const Result& result) {
    fail("growth", "with a longer hoist_host, " + result.reason);
  }
}

}  // namespace

std::span<const Case> instance_cases() {
  static constexpr std::array all{HOIST_CASE(start_gives_a_complete_table),
                                  HOIST_CASE(start_refuses_an_unknown_option),
                                  HOIST_CASE(start_prints_nothing),
                                  HOIST_CASE(start_makes_independent_instances),
                                  HOIST_CASE(start_after_shutdown_leaks_nothing),
                                  HOIST_CASE(describe_is_plausible),
                                  HOIST_CASE(lifetime_lets_a_device_open_again),
                                  HOIST_CASE(growth_keeps_within_a_shorter_or_longer_description),
                                  HOIST_CASE(growth_accepts_a_longer_host)};
  return all;
}

}  // namespace hoist::conformance
