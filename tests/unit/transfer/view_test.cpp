#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <random>
#include <set>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {
namespace {

/// A number from 1 to 127 in a dtype, as the formats define it.
std::uint32_t encoded(unsigned number, DType dtype) {
  const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(number));
  if (dtype == DType::bf16) return single >> 16;
  if (dtype == DType::f16) return (single - ((127U - 15) << 23)) >> 13;
  return dtype == DType::f32 ? single : number;
}

/// The byte offset of every element, in row-major order.
std::vector<std::uint64_t> offsets_of(const TensorView& view, std::uint64_t start) {
  std::vector<std::uint64_t> offsets{start};
  for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
    std::vector<std::uint64_t> next;
    for (const std::uint64_t offset : offsets) {
      for (std::uint64_t i = 0; i < view.shape()[axis]; ++i) {
        next.push_back(offset + i * view.strides()[axis] * bits_of(view.dtype()) / 8);
      }
    }
    offsets = std::move(next);
  }
  return offsets;
}

/// A randomly padded and permuted view, in memory of any kind, with a model of that memory.
class Specimen {
 public:
  Specimen(const Runtime& runtime, std::string place, std::filesystem::path file, DType dtype,
           const Shape& shape, std::mt19937& random)
      : runtime_(runtime),
        place_(std::move(place)),
        file_(std::move(file)),
        start_(random() % 2 * 3) {
    const std::size_t one = random() % shape.size();
    const std::size_t other = random() % 2 == 0 ? one : random() % shape.size();
    Shape whole = shape;
    std::swap(whole[one], whole[other]);
    const Shape wanted = whole;
    const std::size_t padded = random() % shape.size();
    const std::uint64_t step = random() % 4 == 0 ? 2 : 1;
    whole[padded] = whole[padded] * step + random() % 2 * 5;

    expected = random_bytes(start_ + bytes_of(dtype, whole), static_cast<unsigned>(random()));
    view = over_memory(dtype, whole).sliced(padded, 0, wanted[padded], step).transposed(one, other);
    offsets = offsets_of(*view, start_);
  }

  void put(std::size_t element, unsigned number) {
    const std::uint32_t bits = encoded(number, view->dtype());
    std::memcpy(&expected[offsets[element]], &bits, bits_of(view->dtype()) / 8);
  }

  void store() {
    if (buffer_.bytes() > 0) return runtime_.copy(expected, buffer_).wait();
    if (place_ != "file") return void(std::ranges::copy(expected, host_.begin()));
    write_file(file_, {reinterpret_cast<const char*>(expected.data()), expected.size()});
  }

  [[nodiscard]] Bytes seen() const {
    if (buffer_.bytes() > 0) return read_back(runtime_, buffer_);
    if (place_ != "file") return {host_.begin(), host_.end()};
    Bytes bytes(file_size(file_));
    std::ifstream(file_).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
    return bytes;
  }

  Bytes expected;
  std::optional<TensorView> view;
  std::vector<std::uint64_t> offsets;

 private:
  TensorView over_memory(DType dtype, const Shape& shape) {
    if (place_ == "file")
      return TensorView::in_file(file_, start_, dtype, shape, FileAccess::update);
    if (place_ == "host") {
      pageable_.resize(expected.size());
      host_ = pageable_;
    } else if (place_ == "pinned") {
      pinned_ = runtime_.device("sim").allocate_host(expected.size());
      host_ = pinned_.span();
    } else {
      buffer_ = runtime_.device(place_).allocate(expected.size());
      return {buffer_.slice(start_, expected.size() - start_), dtype, shape};
    }
    return {host_.subspan(start_), dtype, shape};
  }

  const Runtime& runtime_;
  std::string place_;
  std::filesystem::path file_;
  std::uint64_t start_;
  Buffer buffer_;
  Bytes pageable_;
  HostBuffer pinned_;
  std::span<std::byte> host_;
};

TEST(View, AnyPlaceCopiesToAnyOtherWithAnyStridesAndDtype) {
  const TempDir folder;
  const std::vector<std::string> places{"file", "host", "pinned", "cpu", "sim:0", "sim:1"};
  const std::vector<std::pair<DType, DType>> dtypes{
      {DType::u8, DType::u8},   {DType::f32, DType::f32},  {DType::f32, DType::f16},
      {DType::f16, DType::f32}, {DType::bf16, DType::f16}, {DType::f16, DType::f16}};
  const std::vector<Shape> shapes{{3001}, {9, 300}, {3, 1, 7, 65}};
  std::mt19937 random(5);
  for (const char* setting : {"peer=off", "peer=on", "convert=false", "strided=false"}) {
    // On a slow link the devices convert wherever that saves bytes.
    const Runtime runtime = make_runtime(
        {"backends.sim.devices=2", "transfers.chunk=4KiB", "backends.sim.bandwidth=10MB/s",
         "backends.sim.latency=0s", std::string("backends.sim.") + setting});
    for (std::size_t round = 0; round < places.size() * places.size(); ++round) {
      const std::string& source = places[round % places.size()];
      const std::string& target = places[round / places.size() % places.size()];
      const auto [from_dtype, to_dtype] = dtypes[random() % dtypes.size()];
      const Shape& shape = shapes[random() % shapes.size()];
      Specimen from(runtime, source, folder.path() / "from", from_dtype, shape, random);
      Specimen to(runtime, target, folder.path() / "to", to_dtype, shape, random);
      to.store();
      for (std::size_t element = 0; element < from.offsets.size(); ++element) {
        const auto number = static_cast<unsigned>(1 + random() % 127);
        from.put(element, number);
        to.put(element, number);
      }
      from.store();
      runtime.copy(*from.view, *to.view).wait();
      ASSERT_TRUE(to.seen() == to.expected)
          << setting << ", round " << round << ": " << source << " to " << target;
    }
  }
}

TEST(View, RepeatsElementsAndSlicesACheckpoint) {
  const TempDir folder;
  const Bytes stored = random_bytes(12, 1);
  write_safetensors(folder.path() / "a.safetensors", {{"a", "U8", {3, 4}, stored}});
  const TensorView tensor(Checkpoint::open(folder.path() / "a.safetensors"), "a");
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");

  const Arrival columns = runtime.bring(tensor.sliced(1, 1, 2, 2), {sim});
  EXPECT_EQ(read_back(runtime, columns.view.buffer(), {.after = {columns.ready}}),
            (Bytes{stored[1], stored[3], stored[5], stored[7], stored[9], stored[11]}));
  const Arrival twice =
      runtime.bring({columns.view.buffer(), DType::u8, {2, 2}, {0, 1}}, {sim, {}, true});
  EXPECT_EQ(read_back(runtime, twice.view.buffer(), {.after = {twice.ready}}),
            (Bytes{stored[1], stored[3], stored[1], stored[3]}));
}

TEST(View, NothingMovesWhenPlaceAndDtypeMatchUnlessACopyIsAskedFor) {
  const Runtime runtime = make_runtime({"backends.sim.fail_at=copy:1"});
  const Device sim = runtime.device("sim");
  const TensorView view(sim.allocate(64), DType::f16, {4, 8});
  const Arrival same = runtime.bring(view.transposed(), {sim, DType::f16});
  same.ready.wait();
  EXPECT_EQ(same.view.buffer().data(), view.buffer().data());
  runtime.copy(view, view).wait();
  EXPECT_EQ(runtime.route(view, view).strategy, Strategy::none);

  EXPECT_NE(runtime.bring(view, {sim, DType::f32}).view.buffer().data(), view.buffer().data());
  EXPECT_TRUE(throws(ErrorCode::failed, {"injected fault at copy"},
                     [&] { runtime.bring(view, {.device = sim, .copy = true}).ready.wait(); }));
}

TEST(View, InterleavedViewsAreRefusedExactlyWhenTheyShareAByte) {
  const Runtime runtime = make_runtime();
  Bytes memory(400);
  const auto at = [&](std::size_t start) {
    return TensorView(std::span(memory).subspan(start), DType::u16, {3, 2, 2}, {20, 7, 1});
  };
  std::set<std::uint64_t> taken;
  for (const std::uint64_t offset : offsets_of(at(0), 0)) taken.insert({offset, offset + 1});
  for (std::size_t shift = 1; shift < 120; ++shift) {
    const bool shares =
        std::ranges::any_of(taken, [&](auto byte) { return taken.contains(byte + shift); });
    EXPECT_EQ(bool{throws(ErrorCode::invalid_argument, {"overlap"},
                          [&] { runtime.copy(at(0), at(shift)).wait(); })},
              shares)
        << shift;
  }
}

TEST(View, RefusesWhatMakesNoSense) {
  const Runtime runtime = make_runtime();
  const TempDir folder;
  write_file(folder.path() / "short", "abc");
  Bytes memory(136);
  const Bytes constant(136);
  const TensorView matrix(memory, DType::f32, {4, 8});
  const TensorView other(constant, DType::f32, {4, 8});
  const auto refused = [](std::string_view words, const auto& body,
                          ErrorCode code = ErrorCode::invalid_argument) {
    EXPECT_TRUE(throws(code, {words}, [&] { std::ignore = body(); })) << words;
  };
  refused("runs past the 136 bytes",
          [&] { return TensorView(memory, DType::f32, {4, 8}, {9, 1}); });
  refused("runs past", [&] { return TensorView(memory, DType::f32, {3}, {UINT64_MAX / 2 + 1}); });
  refused("cannot have the strides", [&] { return TensorView(memory, DType::u8, {4, 8}, {1}); });
  refused("cannot be strided",
          [&] { return TensorView(memory, DType::q8_0, {2, 32}).transposed(); });
  refused("no dimension 2", [&] { return matrix.transposed(0, 2); });
  refused("out of 8", [&] { return matrix.sliced(1, 2, 3, 3); });
  refused("[8, 4] into [4, 8]", [&] { return runtime.copy(other.transposed(), matrix); });
  refused("read-only", [&] { return runtime.copy(matrix, other); });
  refused("elements overlap",
          [&] { return runtime.copy(other, {memory, DType::f32, {4, 8}, {0, 1}}); });
  refused(
      "f32 to i32", [&] { return runtime.copy(other, {memory, DType::i32, {4, 8}}); },
      ErrorCode::unsupported);
  refused(
      "has 3 bytes",
      [&] { return TensorView::in_file(folder.path() / "short", 2, DType::u8, {2}); },
      ErrorCode::bad_file);
  refused(
      "is a folder",
      [&] { return TensorView::in_file(folder.path(), 0, DType::u8, {2}, FileAccess::update); },
      ErrorCode::bad_file);
  const Runtime stranger = make_runtime();
  refused("another runtime",
          [&] { return runtime.copy(constant, stranger.device("sim").allocate(136)); });
}

}  // namespace
}  // namespace hoist::testing_support
