// read-patched MODEL DEVICE BUDGET OUT [ADAPTER STRENGTH]...
// Writes each weight of a patched model, as the device holds it in a second pass, to OUT/NAME.
#include <cstddef>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "hoist/hoist.hpp"

namespace {

void read_patched(const std::vector<std::string>& words) {
  const hoist::Runtime runtime;
  const hoist::Device device = runtime.device(words.at(1));
  device.set_budget(hoist::parse_size(words.at(2)));
  std::vector<hoist::Patch> patches;
  for (std::size_t i = 4; i < words.size(); i += 2) {
    patches.push_back({hoist::Adapter::open(words[i]), std::stof(words.at(i + 1))});
  }
  const hoist::Model model =
      runtime.load(hoist::Checkpoint::open(words[0]), device).with_patches(patches);

  const hoist::Stream stream = device.stream();
  for (const std::string& group : model.groups()) (void)model.lease(group, stream);
  for (const std::string& group : model.groups()) {
    const hoist::Lease lease = model.lease(group, stream);
    stream.synchronize();
    for (const hoist::Weight& weight : lease.weights()) {
      std::string bytes(weight.buffer.bytes(), '\0');
      runtime.copy(weight.buffer, std::as_writable_bytes(std::span(bytes))).wait();
      std::ofstream(std::filesystem::path(words.at(3)) / weight.name, std::ios::binary) << bytes;
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    read_patched({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
