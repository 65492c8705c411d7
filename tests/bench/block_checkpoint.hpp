#pragma once

#include <fmt/core.h>
#include <hoist/checkpoint.hpp>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace hoist::bench {

/// A temporary safetensors file with one layer, "h.N", for each of the given sizes in bytes.
class BlockCheckpoint {
 public:
  explicit BlockCheckpoint(const std::vector<std::uint64_t>& sizes)
      : path_(std::filesystem::temp_directory_path() /
              fmt::format("hoist-bench-{}.safetensors", getpid())) {
    std::string header;
    std::uint64_t offset = 0;
    for (std::size_t block = 0; block < sizes.size(); offset += sizes[block++]) {
      header +=
          fmt::format(R"({}"h.{}.weight":{{"dtype":"U8","shape":[{}],"data_offsets":[{},{}]}})",
                      block == 0 ? '{' : ',', block, sizes[block], offset, offset + sizes[block]);
    }
    header += '}';
    header.append(-header.size() % 8, ' ');  // as the format's own writer aligns the data

    std::ofstream file(path_, std::ios::binary);
    for (int shift = 0; shift < 64; shift += 8) file.put(static_cast<char>(header.size() >> shift));
    file << header;
    for (const std::uint64_t size : sizes) file << std::string(size, 'w');
    if (!file.flush()) {
      remove();
      throw std::runtime_error(fmt::format("cannot write {} bytes to {}", offset, path_.string()));
    }
  }
  BlockCheckpoint(const BlockCheckpoint&) = delete;
  BlockCheckpoint& operator=(const BlockCheckpoint&) = delete;
  ~BlockCheckpoint() { remove(); }

  [[nodiscard]] Checkpoint open() const { return Checkpoint::open(path_); }

 private:
  void remove() const noexcept {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  std::filesystem::path path_;
};

}  // namespace hoist::bench
