#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace hoist {

// The logger is in no registry, so an application's own use of spdlog is not disturbed.
Log::Log(LogLevel threshold)
    : threshold_(threshold),
      logger_(std::make_shared<spdlog::logger>("hoist",
                                               std::make_shared<spdlog::sinks::stderr_sink_mt>())) {
  logger_->set_pattern("%n: %l: %v");
  logger_->set_level(spdlog::level::debug);
}

void Log::write(LogLevel level, std::string_view text) const noexcept {
  if (level < threshold_) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err, spdlog::level::off};
  logger_->log(levels[static_cast<std::size_t>(level)],
               spdlog::string_view_t(text.data(), text.size()));
}

}  // namespace hoist
