// The names that the manual's C++ fragments take for granted. Each fragment is a member function of
// a class derived from the Surroundings of its page. The files come from surroundings.py.
#pragma once

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <hoist/asio.hpp>
#include <hoist/hoist.hpp>
#include <hoist/plugin.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

using Bytes = std::vector<std::byte>;

/// The test looks in the output for each stand-in that an example names.
inline void called(const char* stand_in) { std::puts(stand_in); }

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// What every page has.
struct Scene {
  explicit Scene(hoist::Config settings = hoist::Config::from_environment())
      : config(settings.set("backends.sim.devices", "2")) {}

  /// Uses what an example has only set up, or checks its result.
  void afterwards() const {}

  [[nodiscard]] hoist::Tensor zeros(hoist::DType dtype, const hoist::Shape& shape,
                                    const hoist::Device& on) const {
    hoist::Tensor tensor = hoist::Tensor::empty(dtype, shape, on);
    runtime.copy(Bytes(tensor.bytes()), tensor.buffer()).wait();
    return tensor;
  }

  static void queue_my_kernel(const hoist::Stream&, const hoist::Buffer&, const hoist::Buffer&) {
    called(__func__);
  }
  static void queue_my_kernels(hoist::Native, const std::vector<hoist::Weight>&) {
    called(__func__);
  }

  hoist::Config config;
  hoist::Runtime runtime{config};
  hoist::Device device = runtime.device("sim:0");
  hoist::Device other = runtime.device("sim:1");
  hoist::Stream stream = device.stream();
  std::string path = "model.safetensors";
  hoist::Checkpoint checkpoint = hoist::Checkpoint::open(path);
};

template <std::size_t Size>
struct PageName {
  constexpr PageName(const char (&name)[Size]) { std::ranges::copy(name, letters.begin()); }
  std::array<char, Size> letters{};
};

template <PageName>
struct Surroundings : Scene {};

template <class Example>
void perform() {
  Example scene;
  if constexpr (std::is_void_v<decltype(scene.example())>) {
    scene.example();
  } else {
    boost::asio::io_context context;
    co_spawn(context, scene.example(), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
    context.run();
  }
  scene.afterwards();
  scene.stream.synchronize();
}

template <>
struct Surroundings<"formats"> : Scene {
  static constexpr std::size_t count = 16;
  std::uint8_t from[count]{};
  std::uint16_t to[count]{};
};

template <>
struct Surroundings<"kernels"> : Scene {
  hoist::Device device = runtime.device("opencl");
  hoist::Stream stream = device.stream();
  std::string ptx = "// This device does not load PTX.";
  std::string source = R"(
    kernel void scale(global float* values, uint count, float factor) {
      for (size_t i = get_global_id(0); i < count; i += get_global_size(0)) values[i] *= factor;
    })";
  std::uint32_t count = 1000;
  std::vector<float> numbers = std::vector(count, 8.0F);
  hoist::Buffer values = device.allocate(count * sizeof(float));

  Surroundings() { runtime.copy(std::as_bytes(std::span(numbers)), values).wait(); }
  void afterwards() {
    runtime.copy(values, std::as_writable_bytes(std::span(numbers))).wait();
    require(numbers == std::vector(count, 2.0F), "each value is halved twice");
  }
};

template <>
struct Surroundings<"memory"> : Scene {
  struct {
    void trim(std::uint64_t) {}
  } my_cache;
  std::uint64_t bytes = hoist::mib;
  Bytes my_range = Bytes(bytes);
};

template <>
struct Surroundings<"mpi"> : Scene {
  static void queue_my_stage(const hoist::Turn&) { called(__func__); }

  std::uint64_t bytes = 256;
  Bytes input = Bytes(bytes);
  Bytes output = Bytes(bytes);
  hoist::RunOptions::Move feed = [this](auto, auto& to) { return runtime.copy(input, to); };
  hoist::RunOptions::Move drain = [this](auto, auto& from) { return runtime.copy(from, output); };
};

template <>
struct Surroundings<"observing"> : Scene {
  struct {
    void write(hoist::LogLevel, std::string_view) {}
  } my_log;

  void queue_my_passes(const hoist::Stream& on) const {
    const hoist::Model model = runtime.load(checkpoint, device);
    for (const std::string& group : model.groups()) model.lease(group, on).release();
    called(__func__);
  }
};

template <>
struct Surroundings<"patches"> : Scene {
  static void warn(const std::string& key) { throw std::logic_error(key + " matches no weight"); }

  hoist::Model model = runtime.load(checkpoint, device);
  hoist::Adapter adapter = hoist::Adapter::open("style.safetensors");
};

template <>
struct Surroundings<"policy"> : Scene {
  Surroundings()
      : Scene(hoist::Config::from_environment().set("models.unet.file", "model.safetensors")) {}
};

template <>
struct Surroundings<"quantization"> : Scene {
  static void queue_my_fp8_product(hoist::Native, const hoist::Operand&,
                                   const hoist::QuantizedTensor&, const hoist::Tensor&) {
    called(__func__);
  }

  hoist::Device cpu = runtime.device("cpu");
  hoist::Buffer buffer = zeros(hoist::DType::bf16, {4096, 1024}, cpu).buffer();
  hoist::Tensor x = zeros(hoist::DType::f32, {8, 1024}, cpu);
  hoist::Tensor bias = zeros(hoist::DType::f32, {4096}, cpu);

  /// A handler for the call below, unless the example adds a later one.
  Surroundings() {
    runtime.add_handler({"linear", "float8", "cuda"}, [](const hoist::Call&) { return true; });
  }
  void afterwards() const {
    const hoist::Device card = runtime.device("cuda");
    const auto square = [&] { return zeros(hoist::DType::f32, {16, 16}, card); };
    const hoist::QuantizedTensor weight = runtime.quantize(square(), "float8_e4m3fn", card);
    runtime.dispatch(card.stream(), "linear", {square(), weight}, square());
  }
};

template <>
struct Surroundings<"scaling"> : Scene {
  static void queue_my_layer(const hoist::Stream&, const hoist::Lease&, const hoist::Buffer&) {
    called(__func__);
  }
  static void queue_my_copy(const hoist::Stream&, const hoist::Buffer&, const hoist::Buffer&) {
    called(__func__);
  }
  hoist::Tensor queue_my_product(const hoist::Stream&, const hoist::Tensor& input,
                                 const hoist::Weight& weight) const {
    called(__func__);
    return zeros(hoist::DType::f32, {1, weight.shape[0]}, &input == &x[0] ? device : other);
  }
  [[nodiscard]] std::vector<hoist::Tensor> row_on_each(std::uint64_t width) const {
    return {zeros(hoist::DType::f32, {1, width}, device),
            zeros(hoist::DType::f32, {1, width}, other)};
  }

  std::uint64_t bytes = 256;
  std::vector<Bytes> inputs = std::vector(32, Bytes(bytes));
  std::vector<Bytes> outputs = inputs;

  hoist::SplitModel model =
      runtime.load_split(checkpoint, {device, other}, {}, {.split = hoist::Split::tensor});
  hoist::Shape matrix = checkpoint.find("h.0.mlp.up.weight")->shape;
  std::vector<hoist::Tensor> x = row_on_each(matrix[1]);
  std::vector<hoist::Tensor> y = row_on_each(matrix[0]);
};

template <>
struct Surroundings<"scheduling"> : Scene {
  Bytes bytes = Bytes(256);
  Bytes result = Bytes(256);
  hoist::Buffer input = device.allocate(bytes.size());
  hoist::Buffer output = device.allocate(result.size());

  bool running = true;
  void draw_frame() { running = false; }

  void afterwards() { runtime.copy(output, std::span(result)).wait(); }
};

template <>
struct Surroundings<"sharding"> : Scene {
  static auto my_kernel_on(const hoist::Buffer&) {
    return [](const hoist::Stream&) {};
  }

  std::vector<hoist::Device> devices{device, other};
  std::vector<float> whole{1, 2, 3, 4, 5, 6};
  std::vector<float> gathered = std::vector(whole.size(), 0.0F);
  hoist::TensorView input{whole, hoist::DType::f32, {3, 2}};
  hoist::TensorView output{gathered, hoist::DType::f32, {3, 2}};

  void afterwards() const { require(gathered == whole, "what was split is gathered"); }
};

inline std::uint32_t count_my_cards() {
  called(__func__);
  return 1;
}
inline void describe_my_card(std::uint32_t, hoist_device_info&) { called(__func__); }
inline std::unique_ptr<hoist::plugin::Device> open_my_card(std::uint32_t) {
  called(__func__);
  throw hoist::plugin::Error(HOIST_UNAVAILABLE, "there is no such card");
}

template <>
struct Surroundings<"writing-a-backend"> : Scene {
  static void afterwards() {
    const hoist_plugin& table = *hoist_plugin_entry(HOIST_ABI_MAJOR, HOIST_ABI_MINOR);
    hoist_host host{};
    host.struct_size = sizeof host;
    hoist_device_info info{};
    info.struct_size = sizeof info;
    hoist_message message{};
    hoist_backend* backend = nullptr;
    hoist_device* card = nullptr;
    std::uint32_t cards = 0;

    require(table.backend_start(&host, &backend, &cards, &message) == HOIST_OK, message.text);
    require(table.device_describe(backend, 0, &info, &message) == HOIST_OK, message.text);
    require(table.device_open(backend, 0, &card, &message) == HOIST_UNAVAILABLE,
            "an exception becomes a status");
    table.backend_shutdown(backend);
  }
};
