#include "residency/weights/recipe.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace hoist::residency {
namespace {

class HostRecipe final : public transfer::Recipe {
 public:
  HostRecipe(std::shared_ptr<const Blueprint> blueprint, const Asset& asset,
             std::shared_ptr<const TensorPatch> patch, Caching caching, Simd simd)
      : blueprint_(std::move(blueprint)),
        asset_(asset),
        patch_(std::move(patch)),
        caching_(caching),
        simd_(simd),
        granules_(asset.quantization != nullptr
                      ? asset.layout->granules(asset.shape)
                      : Granules{elements_of(asset.shape), 1, bits_of(asset.tensor().dtype) / 8}) {}

  void fill(std::uint64_t offset, std::span<std::byte> into) const override {
    const std::uint64_t width = bits_of(asset_.dtype) / 8;
    const std::uint64_t begin = offset / width;
    const std::uint64_t end = begin + into.size() / width;
    const std::uint64_t first = begin / granules_.elements;
    const std::uint64_t last = (end + granules_.elements - 1) / granules_.elements;

    const std::uint64_t stored_bytes = (last - first) * granules_.bytes;
    const auto stored = std::make_unique_for_overwrite<std::byte[]>(stored_bytes);
    blueprint_->checkpoint.read(asset_.tensor(), first * granules_.bytes,
                                {stored.get(), stored_bytes}, caching_);

    // Tiles of f32 are small enough to stay in the processor's cache.
    const std::uint64_t tile = std::max<std::uint64_t>(64 * kib / granules_.elements, 1);
    std::vector<float> values(std::min(tile, last - first) * granules_.elements);
    for (std::uint64_t granule = first; granule < last; granule += tile) {
      const std::uint64_t count = std::min(tile, last - granule);
      decode(stored.get() + (granule - first) * granules_.bytes, granule, count, values.data());
      const std::uint64_t origin = granule * granules_.elements;
      const std::uint64_t from = std::max(origin, begin);
      const std::uint64_t to = std::min(origin + count * granules_.elements, end);
      const std::span wanted = std::span(values).subspan(from - origin, to - from);
      finish(from, wanted, into.data() + (from - begin) * width);
    }
  }

 private:
  void finish(std::uint64_t first, std::span<float> values, std::byte* to) const {
    const CastOptions options{.threads = 1, .simd = simd_};
    if (patch_ && asset_.quantization != nullptr && asset_.dtype != DType::f32) {
      // A device adds to what it has decoded, and so rounded. This gives the same bits.
      cast(values.data(), DType::f32, to, asset_.dtype, values.size(), options);
      cast(to, asset_.dtype, values.data(), DType::f32, values.size(), options);
    }
    if (patch_) patch_->merge(first, values);
    cast(values.data(), DType::f32, to, asset_.dtype, values.size(), options);
  }

  void decode(const std::byte* stored, std::uint64_t first, std::uint64_t count, float* to) const {
    if (asset_.quantization == nullptr) {
      cast(stored, asset_.tensor().dtype, to, DType::f32, count, {.threads = 1, .simd = simd_});
    } else {
      asset_.layout->decode({asset_.shape, first, count, stored, scales()}, to, DType::f32,
                            {.threads = 1, .simd = simd_});
    }
  }

  [[nodiscard]] std::vector<std::span<const std::byte>> scales() const {
    const std::lock_guard lock(mutex_);
    while (scales_.size() < asset_.scales.size()) {
      const TensorInfo& tensor = *asset_.scales[scales_.size()];
      std::vector<std::byte> bytes(tensor.bytes);
      blueprint_->checkpoint.read(tensor, 0, bytes, caching_);
      scales_.push_back(std::move(bytes));
    }
    return {scales_.begin(), scales_.end()};
  }

  std::shared_ptr<const Blueprint> blueprint_;
  const Asset& asset_;
  std::shared_ptr<const TensorPatch> patch_;
  Caching caching_;
  Simd simd_;
  Granules granules_;

  mutable std::mutex mutex_;  // guards scales_, which are read on first need
  mutable std::vector<std::vector<std::byte>> scales_;
};

}  // namespace

std::shared_ptr<const transfer::Recipe> make_recipe(std::shared_ptr<const Blueprint> blueprint,
                                                    const Asset& asset,
                                                    std::shared_ptr<const TensorPatch> patch,
                                                    Caching caching, Simd simd) {
  return std::make_shared<const HostRecipe>(std::move(blueprint), asset, std::move(patch), caching,
                                            simd);
}

}  // namespace hoist::residency
