#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hoist {

/// The folder that holds libhoist.
std::filesystem::path library_folder();

/// Loads a shared object for good, with its symbols local and all bound now, and finds one of
/// them. Null if it lacks that symbol. Throws, in the loader's own words, if it does not load.
void* load_symbol(const std::filesystem::path& file, const char* symbol);

/// The files of the shared objects that this process has loaded.
std::vector<std::filesystem::path> loaded_libraries();

/// Text that changes whenever a library's name may lead to another file than before.
std::string loader_state();

}  // namespace hoist
