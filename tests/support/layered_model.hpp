#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {

/// A checkpoint of random bytes. Layer N has the tensors "h.N.a" and "h.N.b", of equal size.
class LayeredModel {
 public:
  explicit LayeredModel(const std::vector<std::size_t>& layer_bytes, unsigned seed = 0) {
    for (std::size_t layer = 0; layer < layer_bytes.size(); ++layer) {
      for (const char* leaf : {".a", ".b"}) {
        const std::size_t bytes = layer_bytes[layer] / 2;
        tensors_.push_back(
            {"h." + std::to_string(layer) + leaf,
             "U8",
             {bytes},
             random_bytes(bytes, 1000 * seed + static_cast<unsigned>(tensors_.size()))});
      }
    }
    write_safetensors(path(), tensors_);
  }
  LayeredModel(std::size_t layers, std::size_t bytes, unsigned seed = 0)
      : LayeredModel(std::vector<std::size_t>(layers, bytes), seed) {}

  [[nodiscard]] std::filesystem::path path() const { return folder_.path() / "model.safetensors"; }
  [[nodiscard]] Checkpoint open() const { return Checkpoint::open(path()); }
  [[nodiscard]] std::size_t layers() const { return tensors_.size() / 2; }
  [[nodiscard]] const Bytes& a(std::size_t layer) const { return tensors_[2 * layer].data; }
  [[nodiscard]] const Bytes& b(std::size_t layer) const { return tensors_[2 * layer + 1].data; }

  /// Queues a kernel that fails the test unless it finds this layer in the lease's memory.
  void check_on(const Stream& stream, const Lease& lease, std::size_t layer) const {
    if (a(layer).empty()) return;  // it has no address
    stream.run([this, layer, first = lease["a"].data<void>(), second = lease["b"].data<void>()] {
      EXPECT_TRUE(std::memcmp(first, a(layer).data(), a(layer).size()) == 0 &&
                  std::memcmp(second, b(layer).data(), b(layer).size()) == 0)
          << "wrong bytes in layer " << layer;
    });
  }

  /// Leases every layer in order, and checks it behind a kernel that takes this long.
  void run(const Model& model, const Stream& stream, int passes = 1, Seconds compute = {}) const {
    for (std::size_t step = 0; step < passes * layers(); ++step) {
      const Lease lease = model.lease(step % layers(), stream);
      if (compute > Seconds{}) stream.occupy(compute);
      check_on(stream, lease, step % layers());
    }
    stream.synchronize();
  }

 private:
  TempDir folder_;
  std::vector<StoredTensor> tensors_;
};

}  // namespace hoist::testing_support
