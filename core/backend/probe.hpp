// A plugin is first tried in a child process, so that a crash or a hang costs only that plugin.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "backend/services.hpp"
#include "config/settings.hpp"

namespace hoist::backend {

class Probe {
 public:
  /// `program` is hoist-probe.
  Probe(std::filesystem::path program, const config::PluginSettings& settings, Log log)
      : program_(std::move(program)), settings_(settings), log_(std::move(log)) {}

  /// Throws ErrorCode::bad_file unless a child comes through loading the plugin and opening its
  /// devices. A plugin that worked is not tried again until something about it changes.
  void require_survival(const std::filesystem::path& plugin,
                        const config::BackendOptions& options) const;

  /// The child's side. Its arguments are the plugin's file, and then keys and values in turn.
  [[noreturn]] static void run_as_child(std::span<char* const> arguments);

 private:
  [[nodiscard]] std::string circumstances(const std::vector<std::string>& arguments) const;

  std::filesystem::path program_;
  const config::PluginSettings& settings_;
  Log log_;
};

}  // namespace hoist::backend
