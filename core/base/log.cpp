#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "base/courier.hpp"
#include "hoist/text.hpp"

namespace hoist {
namespace {

// The logger is in no registry, so an application's own use of spdlog is not disturbed.
LogSink standard_error() {
  const auto logger =
      std::make_shared<spdlog::logger>("hoist", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("%n: %l: %v");
  logger->set_level(spdlog::level::debug);
  return [logger](LogLevel level, std::string_view text) {
    constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                spdlog::level::err, spdlog::level::off};
    logger->log(levels[static_cast<std::size_t>(level)],
                spdlog::string_view_t(text.data(), text.size()));
  };
}

}  // namespace

struct Log::State {
  std::atomic<LogLevel> threshold;
  const LogSink fallback = standard_error();
  std::optional<Courier> courier;
  std::mutex mutex;  // guards topics
  std::set<std::string> topics;
};

Log::Log(LogLevel threshold, LogSink sink) : state_(std::make_shared<State>()) {
  set_level(threshold);
  if (sink) state_->courier.emplace(std::move(sink), state_->fallback);
}

void Log::set_level(LogLevel threshold) const noexcept { state_->threshold = threshold; }

bool Log::takes(LogLevel level) const noexcept { return level >= state_->threshold; }

void Log::write(LogLevel level, std::string_view text) const noexcept try {
  if (!takes(level)) return;
  const std::string line = printable(text);
  if (!state_->courier || !state_->courier->post(level, line)) state_->fallback(level, line);
} catch (const std::exception&) {
  return;  // a line that cannot be logged has nowhere else to go
}

bool Log::is_first(std::string_view topic) const {
  const std::lock_guard lock(state_->mutex);
  return state_->topics.emplace(topic).second;
}

void Log::flush() const {
  if (state_->courier) state_->courier->flush();
}

void Log::close() const noexcept {
  if (state_->courier) state_->courier->close();
}

std::uint64_t Log::dropped() const { return state_->courier ? state_->courier->dropped() : 0; }

}  // namespace hoist
