#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <locale>
#include <sstream>
#include <string_view>

namespace hoist::sim {
namespace {

constexpr double gibibyte = 1024.0 * 1024 * 1024;

std::uint64_t size(const plugin::Host& host, std::string_view key, double fallback) {
  const double bytes = host.quantity(key, HOIST_QUANTITY_BYTES, fallback);
  if (bytes < 1 || bytes > 1024 * 1024 * gibibyte) {
    plugin::Host::refuse(key, "must be from 1 byte to 1024 TiB");
  }
  return static_cast<std::uint64_t>(bytes);
}

std::chrono::nanoseconds delay(const plugin::Host& host, std::string_view key) {
  const std::chrono::duration<double> seconds(host.quantity(key, HOIST_QUANTITY_SECONDS, 0));
  if (seconds > std::chrono::minutes(1)) plugin::Host::refuse(key, "must be a minute at most");
  return std::chrono::duration_cast<std::chrono::nanoseconds>(seconds);
}

PeerMode peer_mode(const plugin::Host& host) {
  const std::string_view mode = host.choice("peer", {"off", "on", "corrupt", "false", "true"});
  if (mode == "corrupt") return PeerMode::corrupt;
  return mode == "on" || mode == "true" ? PeerMode::on : PeerMode::off;
}

Failure failure(const plugin::Host& host) {
  const std::string_view kind =
      host.choice("fail_with", {"error", "out_of_memory", "device_lost", "hang"});
  if (kind == "error") return Failure::error;
  if (kind == "hang") return Failure::hang;
  return kind == "device_lost" ? Failure::device_lost : Failure::out_of_memory;
}

std::vector<double> speeds_of(const plugin::Host& host, std::uint32_t devices) {
  std::vector<double> speeds(devices, 1);
  const std::string text = host.text("speeds");
  if (text.empty()) return speeds;
  std::istringstream list(text + ',');
  list.imbue(std::locale::classic());
  char next = 0;
  const auto read = [&](double& speed) {
    return list >> speed >> next && next == ',' && speed >= 1e-3 && speed <= 1e3;
  };
  if (!std::ranges::all_of(speeds, read) || list >> next) {
    plugin::Host::refuse("speeds", '"' + text +
                                       "\" is not one number from 0.001 to 1000 for each " +
                                       "device, with commas between them");
  }
  return speeds;
}

void read_fault(std::string_view text, Options& options) {
  constexpr std::array<std::string_view, 21> hooks{
      "describe", "open", "query",   "allocate", "cache",    "pin",    "stream",
      "mark",     "wait", "follow",  "copy",     "transfer", "peer",   "timestamp",
      "elapsed",  "call", "prepare", "convert",  "low_rank", "decode", "any"};
  const std::string_view hook = text.substr(0, text.find(':'));
  const std::string_view call = text.substr(std::min(hook.size() + 1, text.size()));
  const auto [end, error] = std::from_chars(call.begin(), call.end(), options.fail_call);
  if (std::ranges::find(hooks, hook) == hooks.end() || error != std::errc{} || end != call.end() ||
      options.fail_call == 0) {
    std::string reason =
        '"' + std::string(text) + "\" is not HOOK:N, with N from 1 and HOOK one of";
    for (const std::string_view known : hooks) reason.append(" ").append(known);
    plugin::Host::refuse("fail_at", reason);
  }
  options.fail_hook = hook;
}

}  // namespace

Options::Options(const plugin::Host& host)
    : devices(static_cast<std::uint32_t>(host.integer("devices", 1, 64))),
      memory(size(host, "memory", 8 * gibibyte)),
      max_allocation(std::min(memory, size(host, "max_allocation", static_cast<double>(memory)))),
      bandwidth(host.quantity("bandwidth", HOIST_QUANTITY_BYTES_PER_SECOND, 4e9)),
      latency(delay(host, "latency")),
      jitter(delay(host, "jitter")),
      seed(host.integer("seed", 0)),
      speeds(speeds_of(host, devices)),
      copy(host.flag("copy", true)),
      poison(host.flag("poison", true) && copy),
      taken_file(host.text("taken_file")),
      timing(host.flag("timing", true)),
      convert(host.flag("convert", true)),
      strided(host.flag("strided", true)),
      low_rank(host.flag("low_rank", true)),
      decode(host.flag("decode", true)),
      peer(peer_mode(host)),
      fail_with(failure(host)),
      wake_file(host.text("wake_file")),
      report_file(host.text("report_file")) {
  host.allow_options({"devices",    "memory",     "max_allocation", "bandwidth", "latency",
                      "jitter",     "seed",       "speeds",         "copy",      "poison",
                      "taken_file", "timing",     "convert",        "strided",   "low_rank",
                      "decode",     "peer",       "fail_at",        "fail_with", "fail_device",
                      "wake_file",  "report_file"});
  if (bandwidth < 1e3 || bandwidth > 1e15) {
    plugin::Host::refuse("bandwidth", "must be from 1 KB/s to 1000 TB/s");
  }
  if (const std::string fault = host.text("fail_at"); !fault.empty()) read_fault(fault, *this);
  if (devices > 0 && !host.text("fail_device").empty()) {
    fail_device = static_cast<std::uint32_t>(host.integer("fail_device", 0, devices - 1));
  }
}

}  // namespace hoist::sim
