// Random splits and gathers over any devices, checked without any of the code that cuts tensors.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {

class ShardTrials {
 public:
  ShardTrials(const Runtime& runtime, std::vector<Device> devices)
      : runtime_(&runtime), devices_(std::move(devices)) {}

  void plain(unsigned seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    random_.seed(seed);
    const auto dtype = static_cast<DType>(below(below(2) == 0 ? dtypes : plain_dtypes));
    const Shape shape = shape_for(block_of(dtype).elements, 0);
    const Bytes bytes = random_bytes(bytes_of(dtype, shape), seed);
    const TensorView from = somewhere(bytes, dtype, shape, "from");
    const auto sharded = split(from, block_of(dtype), shape);
    if (!sharded) return;
    for (std::size_t i = 0; i < sharded->pieces.size(); ++i) {
      EXPECT_EQ(sharded->pieces[i].shape(), sharded->plan.shape_of(i));
      EXPECT_TRUE(read(sharded->pieces[i].view()) ==
                  slice(bytes, block_of(dtype), sharded->plan, i))
          << "piece " << i;
    }
    const TensorView to = somewhere(random_bytes(bytes.size(), seed + 1), dtype, shape, "to");
    runtime_->gather(*sharded, to).wait();
    EXPECT_TRUE(read(to) == bytes);
  }

  /// A piece is right if it decodes to a slice of what the whole decodes to.
  void quantized(unsigned seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    random_.seed(seed);
    const auto [whole, block] = packed(seed);
    SCOPED_TRACE(whole.form().layout + (whole.is_transposed() ? ", transposed" : ""));
    const auto sharded = split(whole, {block, 1}, whole.shape());
    if (!sharded) return;
    const Bytes values = decode(whole);
    for (std::size_t i = 0; i < sharded->pieces.size(); ++i) {
      EXPECT_EQ(sharded->pieces[i].shape(), sharded->plan.shape_of(i));
      EXPECT_TRUE(decode(sharded->pieces[i]) == slice(values, {1, 4}, sharded->plan, i))
          << "piece " << i;
    }
    NamedTensors others = whole.parts();
    const std::optional<Device> home = anywhere();
    for (auto& [name, part] : others) {
      part = hold(random_bytes(part.bytes(), seed + 99), part.dtype(), part.shape(), home);
    }
    runtime_->gather(*sharded, whole.with_parts(others)).wait();
    for (const auto& [name, part] : whole.parts()) {
      EXPECT_TRUE(read(others.at(name).view()) == read(part.view())) << name;
    }
  }

  /// Runs both kinds, and checks that chance has not left out what they are for.
  void run(unsigned count) {
    for (const auto trial : {&ShardTrials::plain, &ShardTrials::quantized}) {
      cut_.clear();
      for (unsigned seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
        (this->*trial)(seed);
      }
      EXPECT_EQ(cut_.size(), 4U) << "not every strategy has made several pieces";
    }
  }

 private:
  static constexpr auto plain_dtypes = static_cast<unsigned>(DType::q4_0);
  static constexpr auto dtypes = static_cast<unsigned>(DType::gguf_nvfp4) + 1;

  std::uint64_t below(std::uint64_t end) { return random_() % end; }

  /// One extent is a multiple of the block. Unless it is the last, blocks span rows.
  Shape shape_for(unsigned block, unsigned least_rank) {
    Shape shape(std::max<std::uint64_t>({below(6), least_rank, block > 1}));
    for (std::uint64_t& extent : shape) {
      extent = below(40) == 0 ? 0 : 1 + below(shape.size() > 2 ? 4 : block > 32 ? 9 : 40);
    }
    if (block > 1) shape[below(4) == 0 ? below(shape.size()) : shape.size() - 1] *= block;
    return shape;
  }

  std::optional<Device> anywhere() {
    return below(3) == 0 ? std::nullopt : std::optional(devices_[below(devices_.size())]);
  }

  [[nodiscard]] Tensor hold(const Bytes& bytes, DType dtype, const Shape& shape,
                            const std::optional<Device>& home) const {
    const Tensor tensor = home ? Tensor::empty(dtype, shape, *home)
                               : Tensor(dtype, shape, devices_[0].allocate_host(bytes.size()));
    runtime_->copy(TensorView(bytes, dtype, shape), tensor.view()).wait();
    return tensor;
  }

  /// In a file, on the host or on a device; in memory, perhaps with gaps between its elements.
  TensorView somewhere(const Bytes& bytes, DType dtype, const Shape& shape, const char* name) {
    const TensorView view = [&] {
      if (below(4) == 0) {
        return TensorView::in_file(folder_.path() / name, 3, dtype, shape, FileAccess::update);
      }
      const bool has_gaps = !shape.empty() && block_of(dtype).elements == 1 && below(3) == 0;
      const std::size_t gaps = has_gaps ? below(shape.size()) : 0;
      Shape room = shape;
      if (has_gaps) room[gaps] *= 2;
      const TensorView all = hold(Bytes(bytes_of(dtype, room)), dtype, room, anywhere()).view();
      return has_gaps ? all.sliced(gaps, 0, shape[gaps], 2) : all;
    }();
    runtime_->copy(TensorView(bytes, dtype, shape), view).wait();
    return view;
  }

  /// Random bits in any form that a file may have, and the elements that a block may span.
  std::pair<QuantizedTensor, unsigned> packed(unsigned seed) {
    const LayoutRegistry layouts = runtime_->layouts();
    const auto layout = layouts.all()[below(below(2) == 0 ? layouts.all().size() : 5)];
    const std::string family = layout->info().parents.front();
    const unsigned block = family == "gguf" ? block_of(parse_dtype(layout->name())).elements : 1;
    const Shape shape =
        family == "microscaled" ? Shape{below(400), below(300)} : shape_for(block, 1);

    std::vector<PartInfo> stored = layout->parts(shape);
    if (below(2) == 0) {
      if (family == "gguf") {
        stored[0] = {"weight", DType::u8, {stored[0].bytes}};
      } else if (family == "microscaled") {
        stored[0].shape[0] = shape[0];
        stored[1] = {"weight_scale", DType::u8, {stored[1].bytes}};
      } else {
        stored[1].shape = below(2) == 0 ? Shape{shape[0]} : Shape{shape[0], 1};
      }
      stored.push_back({input_scale_part, DType::f32});
    }
    NamedTensors parts;
    const std::optional<Device> home = anywhere();
    for (const PartInfo& part : stored) {
      Bytes bytes = random_bytes(bytes_of(part.dtype, part.shape), seed++);
      for (std::size_t i = 3; part.dtype == DType::f32 && i < bytes.size(); i += 4) {
        bytes[i] = std::byte{0x3f};  // finite, and near 1
      }
      parts.emplace(part.name, hold(bytes, part.dtype, part.shape, home));
    }
    const QuantizedTensor whole(layout, shape, DType::f32, parts);
    const bool turns = shape.size() == 2 && block == 1 && below(3) == 0;
    return {turns ? whole.transposed() : whole, block};
  }

  /// Empty if it was refused, as it must be exactly where no such split exists.
  template <class From>
  auto split(const From& from, DTypeBlock block, const Shape& shape)
      -> std::optional<decltype(std::declval<Runtime>().split(from, {}))> {
    std::vector<Device> devices = devices_;
    std::ranges::shuffle(devices, random_);
    devices.resize(1 + below(std::min<std::size_t>(devices.size(), 5)), devices[0]);
    ShardOptions how{.by = static_cast<ShardBy>(below(5)), .by_capacity = below(4) == 0};
    if (how.by == ShardBy::feature && !shape.empty()) how.dimension = below(shape.size());
    for (std::size_t i = 0, n = !how.by_capacity && below(3) == 0 ? devices.size() : 0; i < n;
         ++i) {
      how.weights.push_back(static_cast<double>(below(4) + (i == 0)));
    }

    const std::size_t cut = how.dimension.value_or(how.by == ShardBy::pipeline ? 1 : 0);
    if (how.by != ShardBy::automatic && how.by != ShardBy::replicate) {
      const bool exists = cut < shape.size();
      if (!exists || (elements_of(shape) > 0 && from_on(shape, cut) % block.elements != 0)) {
        EXPECT_TRUE(throws(exists ? ErrorCode::unsupported : ErrorCode::invalid_argument,
                           {"cannot"}, [&] { return runtime_->split(from, devices, how); }));
        return std::nullopt;
      }
    }
    auto sharded = runtime_->split(from, devices, how);
    EXPECT_EQ(sharded.pieces.size(), devices.size());
    if (how.by != ShardBy::automatic) {
      EXPECT_EQ(std::pair(sharded.plan.by, sharded.plan.dimension), std::pair(how.by, cut));
    }
    if (devices.size() > 1 && sharded.pieces[0].bytes() > 4 && sharded.pieces[1].bytes() > 4) {
      cut_.insert(sharded.plan.by);
    }
    if (below(2) == 0) sharded.ready.wait();  // or else what follows has to
    return sharded;
  }

  static std::uint64_t from_on(const Shape& shape, std::size_t dimension) {
    return elements_of({shape.begin() + static_cast<std::ptrdiff_t>(dimension), shape.end()});
  }

  /// The blocks that begin inside the piece's run. They must end inside it too.
  static Bytes slice(const Bytes& whole, DTypeBlock block, const ShardPlan& plan,
                     std::size_t piece) {
    if (plan.by == ShardBy::replicate || whole.empty()) return whole;
    const Interval run = plan.runs[piece];
    const std::uint64_t step = from_on(plan.shape, plan.dimension + 1);
    const std::uint64_t extent = plan.shape[plan.dimension];
    const auto is_inside = [&](std::uint64_t element) {
      return element / step % extent - run.first < run.count;
    };
    Bytes kept(whole.size());
    std::byte* next = kept.data();
    const std::byte* first = whole.data();
    for (std::uint64_t i = 0, count = whole.size() / block.bytes; i < count; ++i) {
      if (!is_inside(i * block.elements)) continue;
      if (!is_inside((i + 1) * block.elements - 1)) ADD_FAILURE() << "block " << i << " is cut";
      std::memcpy(next, first + i * block.bytes, block.bytes);
      next += block.bytes;
    }
    kept.resize(next - kept.data());
    return kept;
  }

  [[nodiscard]] Bytes read(const TensorView& view) const {
    Bytes bytes(bytes_of(view.dtype(), view.shape()));
    runtime_->copy(view, TensorView(bytes, view.dtype(), view.shape())).wait();
    return bytes;
  }

  /// As f32, in the order of QuantizedTensor::shape.
  [[nodiscard]] Bytes decode(const QuantizedTensor& tensor) const {
    const Shape& shape = tensor.form().shape;
    Bytes values(4 * elements_of(shape));
    if (values.empty()) return values;
    const Bytes data = read(tensor.data().view());
    std::vector<Bytes> scales;
    for (const Tensor& part : tensor.companions()) scales.push_back(read(part.view()));
    tensor.layout()->decode({shape,
                             0,
                             tensor.layout()->granules(shape).count,
                             data.data(),
                             {scales.begin(), scales.end()}},
                            values.data(), DType::f32, {.threads = 1});
    return tensor.is_transposed() ? read(TensorView(values, DType::f32, shape).transposed())
                                  : values;
  }

  const Runtime* runtime_;
  std::vector<Device> devices_;
  TempDir folder_;
  std::mt19937 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): each trial seeds it
  std::set<ShardBy> cut_;
};

}  // namespace hoist::testing_support
