#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "commands.hpp"
#include "hoist/hoist.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {
namespace {

/// One end of the route, with what a real copy needs there.
class RouteEnd {
 public:
  RouteEnd(const Runtime& runtime, std::string name, DType dtype)
      : runtime_(runtime), name_(std::move(name)), place_{HostMemory::pageable, dtype} {
    std::ranges::transform(name_, name_.begin(), [](unsigned char c) { return std::tolower(c); });
    if (name_ == "pinned") {
      place_.where = HostMemory::pinned;
    } else if (name_ == "file") {
      place_.where = temporary_file();
    } else if (name_ != "host") {
      place_.where = runtime.device(name_);
      name_ = device()->info().id;
    }
  }
  RouteEnd(const RouteEnd&) = delete;
  RouteEnd& operator=(const RouteEnd&) = delete;
  ~RouteEnd() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] const Device* device() const { return std::get_if<Device>(&place_.where); }
  [[nodiscard]] bool is_simulated() const {
    return device() != nullptr && device()->info().simulated;
  }

  /// Gives a file that many bytes to be read.
  void fill_file(std::uint64_t bytes) const {
    if (file() == nullptr) return;
    require_room(bytes, std::filesystem::space(*file()).available + file_size(*file()));
    const std::byte filler{0x3c};
    runtime_
        .copy(TensorView(std::span(&filler, 1), DType::u8, {bytes}, {0}),
              TensorView::in_file(*file(), 0, DType::u8, {bytes}, FileAccess::update))
        .wait();
  }

  TensorView allocate(std::uint64_t elements, const RouteEnd& other) {
    const std::uint64_t bytes = bytes_of(place_.dtype, {elements});
    if (file() != nullptr) {
      fill_file(bytes);
      return TensorView::in_file(*file(), 0, place_.dtype, {elements}, FileAccess::update);
    }
    if (device() != nullptr) {
      require_room(bytes, device()->memory().budget_bytes);
      return {device()->allocate(bytes), place_.dtype, {elements}};
    }
    require_room(bytes, runtime_.host_memory().budget_bytes / 2);
    if (name_ == "pinned" && other.device() != nullptr) {
      return {other.device()->allocate_host(bytes), place_.dtype, {elements}};
    }
    pageable_.resize(bytes);
    return {pageable_, place_.dtype, {elements}};
  }

 private:
  /// It has no name, so nothing is left behind however the command ends.
  std::filesystem::path temporary_file() {
    std::string name = (std::filesystem::temp_directory_path() / "hoist-route-XXXXXX").string();
    descriptor_ = ::mkstemp(name.data());
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), name);
    ::unlink(name.c_str());
    return fmt::format("/proc/self/fd/{}", descriptor_);
  }

  [[nodiscard]] const std::filesystem::path* file() const {
    return std::get_if<std::filesystem::path>(&place_.where);
  }

  void require_room(std::uint64_t bytes, std::uint64_t room) const {
    if (bytes <= room) return;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{}: --measure needs {} there, but may take only {}; lower --size",
                            name_, format_size(bytes), format_size(room)));
  }

  const Runtime& runtime_;
  std::string name_;
  Place place_;
  std::vector<std::byte> pageable_;
  int descriptor_ = -1;
};

/// The best of three copies, since the first also sets up staging memory; of fewer if they are
/// slow.
Seconds time_copy(const Runtime& runtime, const TensorView& from, const TensorView& to) {
  Seconds best = Seconds::max();
  Seconds spent{};
  for (int run = 0; run < 3 && spent < Seconds(1); ++run) {
    const auto start = std::chrono::steady_clock::now();
    runtime.copy(from, to).wait();
    const Seconds time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time);
    spent += time;
  }
  return best;
}

std::string text_of(const RouteReport& report) {
  const Route& route = report.route;
  Table legs("<>>><");
  legs.add({"LEG", "BYTES", "LATENCY", "BANDWIDTH", ""});
  for (const Route::Leg& leg : route.legs) {
    legs.add({leg.name, format_size(leg.bytes), format_duration(leg.latency),
              format_bandwidth(leg.bandwidth), leg.is_measured ? "" : "not measured"});
  }
  Table summary("<<");
  summary.add({"Copy", fmt::format("{} from {} to {}{}", format_size(report.bytes), report.from,
                                   report.to, report.simulated ? " (simulated)" : "")});
  summary.add({"Strategy", route.legs.empty() ? "none"
                                              : fmt::format("{}, in {}", name_of(route.strategy),
                                                            count_of(route.chunks, "chunk"))});
  summary.add({"Reason", route.reason});
  summary.add({"Predicted", format_duration(route.predicted)});
  if (report.measured) summary.add({"Measured", format_duration(*report.measured)});
  return route.legs.empty() ? summary.text() : legs.text() + '\n' + summary.text();
}

}  // namespace

std::string route(const Arguments& arguments, const Config& config) {
  const RouteArguments& asked = arguments.route;
  const DType from_dtype = asked.from_dtype.value_or(asked.to_dtype.value_or(DType::u8));
  const DType to_dtype = asked.to_dtype.value_or(from_dtype);
  const DTypeBlock block = block_of(from_dtype);
  if (asked.bytes % block.bytes != 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("--size: {} bytes are not a whole number of {} elements", asked.bytes,
                            name_of(from_dtype)));
  }
  const std::uint64_t elements = asked.bytes / block.bytes * block.elements;

  const Runtime runtime(config);
  RouteEnd from(runtime, asked.ends.at(0), from_dtype);
  RouteEnd to(runtime, asked.ends.at(1), to_dtype);
  from.fill_file(16 * mib);  // to time the reading
  RouteReport report{from.name(), to.name(), asked.bytes, from.is_simulated() || to.is_simulated(),
                     runtime.route(from.place(), to.place(), elements)};
  if (asked.measure) {
    report.measured =
        report.route.strategy == Strategy::none
            ? Seconds{}
            : time_copy(runtime, from.allocate(elements, to), to.allocate(elements, from));
  }
  return arguments.json ? json_of(report) : text_of(report);
}

}  // namespace hoist::cli
