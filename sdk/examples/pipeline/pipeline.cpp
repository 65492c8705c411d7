// An image pipeline: a text encoder, a main model that runs for many steps, and a decoder, with an
// adapter that changes between images. It asks for its models by name, and says nothing of devices,
// dtypes or what to evict. The config decides that: try those in this folder.
//
//     hoist-pipeline [CONFIG]
#include <fmt/core.h>
#include <hoist/hoist.hpp>

#include <array>
#include <cstdio>
#include <optional>
#include <span>
#include <string>

#include "made_up.hpp"

namespace {

using namespace hoist;

constexpr int main_layers = 32;
constexpr int steps = 4;

/// Stands in for the application's kernels: it takes some time, and reads one corner of a weight.
float corner_of(const Weight& weight, const Runtime& runtime, const Stream& stream) {
  stream.occupy(Seconds(2e-4));
  std::array<std::byte, sizeof(float)> corner{};
  runtime
      .copy(weight.buffer.slice(0, corner.size()), std::span(corner),
            {.after = {runtime.record(stream)}})
      .wait();
  float value = 0;
  cast(corner.data(), weight.dtype, &value, DType::f32, 1);
  return value;
}

/// One pass. Its result rests on the host, so the next model may be on any device.
float run(const Runtime& runtime, const Model& model, float value) {
  const Stream stream = model.device().stream();
  for (const std::string& group : model.groups()) {
    const Lease lease = model.lease(group, stream);
    value += corner_of(lease["mix.weight"], runtime, stream);
  }
  return value;
}

void print_place(const Model& model) {
  const ModelStats stats = model.stats();
  const std::optional<DType> dtype = model.choice().dtype;
  fmt::print("\n{} on {} in {}: {} of {} resident, {} moved; the device's peak is {}\n", stats.name,
             stats.device, dtype ? name_of(*dtype) : "its stored dtype",
             format_size(stats.resident_bytes), format_size(stats.model_bytes),
             format_size(stats.bytes_moved), format_size(model.device().memory().peak_bytes));
  for (const std::string& reason : model.choice().reasons) fmt::print("  {}\n", printable(reason));
}

void make_images(const Runtime& runtime) {
  const Model encoder = runtime.load("encoder", {.role = Role::text_encoder, .auto_dtype = true});
  const Model base = runtime.load("main", {.role = Role::main, .auto_dtype = true});
  const Model decoder = runtime.load("decoder", {.role = Role::decoder, .auto_dtype = true});

  for (const float style : {1.0F, 2.0F, 3.0F}) {
    float latent = run(runtime, encoder, 0);
    const Model styled = base.with_patches({{pipeline::made_up_style(main_layers, style), 0.5F}});
    for (int step = 0; step < steps; ++step) latent = run(runtime, styled, latent);
    const Buffer image = decoder.device().allocate(4 * mib);  // weights make way for it
    fmt::print("image {}: {}\n", style, run(runtime, decoder, latent));
  }
  for (const Model* model : {&encoder, &base, &decoder}) print_place(*model);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    throw Error(ErrorCode::invalid_argument, "usage: hoist-pipeline [CONFIG]");
  }
  Config config = argc == 2 ? Config::from_environment(argv[1]) : Config::from_environment();
  const pipeline::MadeUpModels files;
  files.provide(config, "encoder", 14);
  files.provide(config, "main", main_layers);
  files.provide(config, "decoder", 6);
  make_images(Runtime(config));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hoist-pipeline: %s\n", error.what());
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr && ours->is_bad_input() ? 2 : 1;
}
