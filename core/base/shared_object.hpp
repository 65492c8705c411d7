#pragma once

#include <filesystem>

namespace hoist {

/// The folder that holds libhoist.
std::filesystem::path library_folder();

/// Loads a shared object for good, with its symbols local and all bound now, and finds one of
/// them. Null if it lacks that symbol. Throws, in the loader's own words, if it does not load.
void* load_symbol(const std::filesystem::path& file, const char* symbol);

}  // namespace hoist
