#include "base/shared_object.hpp"

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <dlfcn.h>
#include <link.h>

#include <string_view>
#include <system_error>

#include "base/environment.hpp"
#include "base/fail.hpp"
#include "base/file_identity.hpp"

namespace hoist {
namespace {

// Resolved as the library loads, since its path may be relative to a folder that is left later.
const std::filesystem::path& own_folder() {
  static const std::filesystem::path folder = [] {
    std::error_code ignored;
    const auto file = boost::dll::symbol_location(own_folder, ignored);
    return std::filesystem::weakly_canonical(file, ignored).parent_path();
  }();
  return folder;
}
[[maybe_unused]] const auto& resolved_early = own_folder();

}  // namespace

std::filesystem::path library_folder() { return own_folder(); }

void* load_symbol(const std::filesystem::path& file, const char* symbol) {
  namespace mode = boost::dll::load_mode;
  // Never unmapped: drivers leave threads and exit handlers behind.
  const auto flags = mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE);
  try {
    const boost::dll::shared_library library(std::filesystem::absolute(file), flags);
    return library.has(symbol) ? &library.get<char>(symbol) : nullptr;
  } catch (const std::system_error& error) {
    // Only this text has the loader's message; the error code is always the same.
    constexpr std::string_view opening = "(dlerror system message: ";
    std::string_view text = error.what();
    if (const std::size_t start = text.find(opening); start != std::string_view::npos) {
      text = text.substr(0, text.rfind(')')).substr(start + opening.size());
    }
    fail(ErrorCode::bad_file, "{}", text);
  }
}

std::vector<std::filesystem::path> loaded_libraries() {
  std::vector<std::filesystem::path> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        if (std::string_view(object->dlpi_name).find('/') != std::string_view::npos) {
          static_cast<decltype(files)*>(found)->push_back(
              std::filesystem::absolute(object->dlpi_name));
        }
        return 0;
      },
      &files);
  return files;
}

std::string loader_state() {
  std::string state = identity_of("/etc/ld.so.cache");
  for (const auto& [name, value] : environment_variables("LD_")) {
    state += fmt::format(" {}={}", name, value);
  }
  return state;
}

}  // namespace hoist
