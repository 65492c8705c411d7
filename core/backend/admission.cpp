#include "backend/admission.hpp"

#include <algorithm>
#include <system_error>

#include "base/fail.hpp"
#include "base/file_identity.hpp"
#include "hoist/text.hpp"

namespace hoist::backend {

void require_admissible(const PluginInfo& plugin, const config::PluginSettings& settings) {
  if (std::ranges::count(settings.disabled, plugin.name) > 0) {
    fail(ErrorCode::bad_file, "it is in plugins.disabled");
  }
  if (settings.allowed && std::ranges::count(*settings.allowed, plugin.name) == 0) {
    fail(ErrorCode::bad_file, "it is not in plugins.allowed");
  }
  if (std::error_code ignored; !std::filesystem::is_regular_file(plugin.path, ignored)) {
    fail(ErrorCode::bad_file, "it is not a regular file");
  }
  if (const auto open = open_to_all(plugin.path)) {
    fail(ErrorCode::bad_file, "any user could replace it, since {} is writable by all (chmod o-w)",
         printable(open->native()));
  }
  if (const auto pin = settings.sha256.find(plugin.name); pin != settings.sha256.end()) {
    if (const std::string actual = sha256_of_file(plugin.path); actual != pin->second) {
      fail(ErrorCode::bad_file, "its SHA-256 is {}, but plugins.sha256.{} is {}", actual,
           plugin.name, pin->second);
    }
  }
}

}  // namespace hoist::backend
