#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/marking.hpp"
#include "checkpoint/slicing.hpp"
#include "checkpoint/stored_file.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::checkpoint {

/// Where a tensor's bytes begin: in a file, at an address, in several runs, or within another.
struct Location {
  struct Run;
  /// Equal runs of another tensor's bytes, `pitch` apart.
  struct Window {
    const Location* whole = nullptr;
    std::uint64_t skip = 0;
    std::uint64_t run = 0;
    std::uint64_t pitch = 0;

    /// Where one of its bytes lies in the whole.
    [[nodiscard]] std::uint64_t place_of(std::uint64_t byte) const noexcept {
      return skip + byte / run * pitch + byte % run;
    }
    void read(std::uint64_t first, std::span<std::byte> into, Caching caching) const;
  };

  const StoredFile* file = nullptr;
  std::uint64_t offset = 0;
  const std::byte* address = nullptr;
  const std::vector<Run>* runs = nullptr;
  Window window{};

  void read(std::uint64_t skip, std::span<std::byte> into, Caching caching = Caching::keep) const;
  void will_read(std::uint64_t skip, std::uint64_t bytes) const;
};

/// Bytes from `begin` to `end` of a joined tensor, which lie `skip` bytes into another.
struct Location::Run {
  const Location* source = nullptr;
  std::uint64_t skip = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// What a catalog is made from.
struct Inventory {
  struct Item {
    TensorInfo tensor;
    Location location;
  };

  std::filesystem::path path;
  std::vector<std::filesystem::path> files = {};
  std::vector<Item> items = {};            ///< no name may occur twice
  std::shared_ptr<const void> owner = {};  ///< keeps the locations valid
  Metadata metadata = {};
  std::vector<std::string> warnings = {};
};

/// The tensors of a checkpoint, over all its files. It never changes, so it needs no lock.
/// Members that take a tensor need one that this catalog gave out.
class Catalog {
 public:
  /// Throws ErrorCode::bad_file for a marking that cannot be read.
  explicit Catalog(Inventory inventory);
  /// As `sliced`.
  Catalog(const std::shared_ptr<const Catalog>& whole, const Slices& slices);
  // Markings point into the list of tensors, which a copy would leave behind.
  Catalog(Catalog&&) = default;

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::span<const std::filesystem::path> files() const noexcept { return files_; }
  [[nodiscard]] std::span<const TensorInfo> tensors() const noexcept {
    return std::span(tensors_).first(locations_.size());
  }
  /// The names that only the metadata knows.
  [[nodiscard]] std::span<const TensorInfo> aliases() const noexcept {
    return std::span(tensors_).subspan(locations_.size());
  }
  [[nodiscard]] const Metadata& metadata() const noexcept { return metadata_; }
  [[nodiscard]] std::span<const std::string> warnings() const noexcept { return warnings_; }
  [[nodiscard]] const Markings& markings() const noexcept { return markings_; }

  [[nodiscard]] const TensorInfo* find(std::string_view name) const noexcept;
  /// This catalog's own tensor of the same name. Throws ErrorCode::not_found.
  [[nodiscard]] const TensorInfo& own(const TensorInfo& tensor) const;
  [[nodiscard]] const TensorInfo& original_of(const TensorInfo& tensor) const noexcept;
  /// The tensor itself, unless it is an alias.
  [[nodiscard]] const TensorInfo& stored_as(const TensorInfo& tensor) const noexcept;
  [[nodiscard]] const Location& locate(const TensorInfo& tensor) const noexcept;

 private:
  [[nodiscard]] std::size_t index_of(const TensorInfo& tensor) const noexcept;
  void tie_by_address();
  void add_aliases();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> files_;
  std::shared_ptr<const void> owner_;
  std::vector<TensorInfo> tensors_;     ///< the stored ones in order, then the aliases in order
  std::vector<Location> locations_;     ///< one for each stored tensor
  std::vector<std::size_t> originals_;  ///< one for each tensor
  Metadata metadata_;
  std::vector<std::string> warnings_;
  Markings markings_;
};

}  // namespace hoist::checkpoint
