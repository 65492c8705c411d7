// Streams a checkpoint under the name given, beside a namesake, and prints the metrics and the log.
//
//   hoist-observe CHECKPOINT NAME BUDGET PASSES
#include <hoist/hoist.hpp>

#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  const hoist::Runtime runtime(
      hoist::Config::from_environment(),
      [](hoist::LogLevel, std::string_view message) { std::cerr << "sink: " << message << '\n'; });
  const hoist::Device device = runtime.device("sim");
  const hoist::Stream stream = device.stream();
  const auto checkpoint = hoist::Checkpoint::open(argv[1]);
  const hoist::ModelOptions options{.name = argv[2], .memory = hoist::parse_size(argv[3])};
  const std::vector models{runtime.load(checkpoint, device, options),
                           runtime.load(checkpoint, device, options)};
  for (std::size_t step = 0; step < std::stoul(argv[4]) * models[0].groups().size(); ++step) {
    const hoist::Lease lease = models[0].lease(step % models[0].groups().size(), stream);
    stream.occupy(hoist::Seconds(1e-4));
  }
  stream.synchronize();
  std::cout << hoist::to_prometheus(runtime.metrics());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
