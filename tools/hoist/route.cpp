#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "commands.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "hoist/hoist.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {
namespace {

struct RouteRequest {
  std::string from;
  std::string to;
  std::uint64_t bytes = 0;
  std::optional<DType> from_dtype;
  std::optional<DType> to_dtype;
  bool measure = false;
};

struct RouteReport {
  std::string from;
  std::string to;
  std::uint64_t bytes = 0;
  bool simulated = false;
  Route route;
  std::optional<Seconds> measured{};
};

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

Json json_of(const RouteReport& report) {
  const Route& route = report.route;
  Json legs = Json::array();
  for (const Route::Leg& leg : route.legs) {
    legs.push({{"name", leg.name},
               {"bytes", leg.bytes},
               {"latency_seconds", leg.latency.count()},
               {"bytes_per_second", leg.bandwidth},
               {"measured", leg.is_measured}});
  }
  return {{"from", report.from},
          {"to", report.to},
          {"bytes", report.bytes},
          {"simulated", report.simulated},
          {"strategy", name_of(route.strategy)},
          {"reason", route.reason},
          {"predicted_seconds", route.predicted.count()},
          {"measured_seconds", report.measured ? Json(report.measured->count()) : Json()},
          {"chunks", route.chunks},
          {"legs", legs}};
}

std::string explain_route(const RouteRequest& asked, const Context& context) {
  const DType from_dtype = asked.from_dtype.value_or(asked.to_dtype.value_or(DType::u8));
  const DType to_dtype = asked.to_dtype.value_or(from_dtype);
  const DTypeBlock block = block_of(from_dtype);
  if (asked.bytes % block.bytes != 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("--size: {} bytes are not a whole number of {} elements", asked.bytes,
                            name_of(from_dtype)));
  }
  const std::uint64_t elements = asked.bytes / block.bytes * block.elements;

  const Runtime runtime(context.config);
  RouteEnd from(runtime, asked.from, from_dtype);
  RouteEnd to(runtime, asked.to, to_dtype);
  from.fill_file(16 * mib);  // to time the reading
  RouteReport report{from.name(), to.name(), asked.bytes, from.is_simulated() || to.is_simulated(),
                     runtime.route(from.place(), to.place(), elements)};
  if (asked.measure) {
    report.measured =
        report.route.strategy == Strategy::none
            ? Seconds{}
            : time_copy(runtime, from.allocate(elements, to), to.allocate(elements, from));
  }
  return context.json ? json_of(report).document() : text_of(report);
}

}  // namespace

Command route_command() {
  const auto asked = std::make_shared<RouteRequest>();
  const auto end = [](const char* name, std::string& target) {
    return Flag{.name = name,
                .help = "A device, or host, pinned or file",
                .take = store_name(target),
                .required = true,
                .offer = Offer::devices,
                .choices = {"host", "pinned", "file"}};
  };
  const auto dtype = [](const char* name, const char* help, std::optional<DType>& target) {
    return Flag{.name = name,
                .value = "TYPE",
                .help = help,
                .take = store_parsed(target, parse_dtype),
                .choices = {"f32", "f16", "bf16", "f8_e4m3fn", "f8_e5m2", "u8"}};
  };
  const auto size = [](const std::string& text) { return parse_size(text); };
  return {.name = "route",
          .summary = "Explain how a copy would go, and how long it takes",
          .examples = {{"Time the way from a file to a card",
                        "hoist route file cuda:0 --size 256MiB --measure"},
                       {"See where a cast would be done",
                        "hoist route host cuda:0 --size 1GiB --from-dtype bf16 --to-dtype f32"}},
          .flags = {end("FROM", asked->from),
                    end("TO", asked->to),
                    {.name = "--size",
                     .value = "SIZE",
                     .help = "Of the source, such as 256MiB",
                     .take = store_parsed(asked->bytes, size),
                     .required = true},
                    dtype("--from-dtype", "What the source holds (default: as the target)",
                          asked->from_dtype),
                    dtype("--to-dtype", "What the target holds (default: as the source)",
                          asked->to_dtype),
                    {.name = "--measure",
                     .help = "Make such a copy too, and time it",
                     .take = turn_on(asked->measure)}},
          .run = [asked](const Context& context) { return explain_route(*asked, context); }};
}

}  // namespace hoist::cli
