// An application of someone else's: host MODEL DEVICE BUDGET prints the byte sum of each tensor, as
// a kernel on the device finds it.
#include <hoist/hoist.hpp>

#include <cstdio>
#include <numeric>

int main(int count, char** words) try {
  if (count != 4) throw hoist::Error(hoist::ErrorCode::invalid_argument, "MODEL DEVICE BUDGET");
  const hoist::Runtime runtime;
  const hoist::Device device = runtime.device(words[2]);
  const hoist::Stream stream = device.stream();
  const hoist::Model model = runtime.load(hoist::Checkpoint::open(words[1]), device,
                                          {.memory = hoist::parse_size(words[3])});
  for (std::size_t group = 0; group < model.groups().size(); ++group) {
    const hoist::Lease lease = model.lease(group, stream);
    for (const hoist::Weight& weight : lease.weights()) {
      stream.run([name = std::string(weight.name), bytes = weight.data<unsigned char>(),
                  size = weight.buffer.bytes()] {
        std::printf("%s %llu\n", name.c_str(), std::accumulate(bytes, bytes + size, 0ULL));
      });
    }
  }
  stream.synchronize();
  return 0;
} catch (const hoist::Error& error) {
  std::fprintf(stderr, "host: %s\n", error.what());
  return 1;
}
