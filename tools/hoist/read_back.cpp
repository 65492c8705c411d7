#include "read_back.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <map>

#include "checksum.hpp"
#include "console.hpp"
#include "hoist/error.hpp"
#include "patches.hpp"

namespace hoist::cli {

std::vector<ReadBack> join_stages(const Job& job, const std::optional<SplitModel>& model,
                                  const std::vector<std::vector<ReadBack>>& stages) {
  const bool cuts_tensors = model && model->plan().split == Split::tensor;
  std::vector<ReadBack> tensors;
  std::map<std::string_view, std::size_t> positions;
  for (const std::vector<ReadBack>& stage : stages) {
    for (const ReadBack& piece : stage) {
      const auto [position, is_new] = positions.try_emplace(piece.name, tensors.size());
      if (is_new) {
        tensors.push_back(piece);
        continue;
      }
      ReadBack& whole = tensors[position->second];
      const TensorInfo& stored = *job.checkpoint.find(piece.name);
      // A weight's scales are cut with it, unless all of its rows share them.
      const bool is_cut = cuts_tensors && (job.checkpoint.role_of(stored) == TensorRole::companion
                                               ? whole.bytes + piece.bytes <= stored.bytes
                                               : !model->features_of(piece.name).empty());
      if (is_cut) {
        whole.crc32 = static_cast<std::uint32_t>(
            crc32_combine(whole.crc32, piece.crc32, static_cast<z_off_t>(piece.bytes)));
        whole.bytes += piece.bytes;
        whole.device += " and " + piece.device;
      } else if (piece.crc32 != whole.crc32) {
        throw Error(ErrorCode::failed,
                    fmt::format("tensor \"{}\" has CRC-32 {} on {} but {} on {}", piece.name,
                                format_checksum(whole.crc32), whole.device,
                                format_checksum(piece.crc32), piece.device));
      }
    }
  }
  return tensors;
}

std::size_t compare_with_file(const Job& job, const std::vector<Patch>& patches,
                              const std::vector<ReadBack>& tensors) {
  const auto merged = checksums_on_host(job, patches);
  const LayoutRegistry layouts = job.runtime.layouts();
  Checksummer checksummer;
  ProgressBar bar;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    bar.show("verifying", static_cast<double>(i) / static_cast<double>(tensors.size()));
    const auto& [name, dtype, found, bytes, device] = tensors[i];
    const TensorInfo& tensor = *job.checkpoint.find(name);
    const Quantization* packed =
        job.options.dtype ? job.checkpoint.quantization_of(tensor) : nullptr;
    const auto patched = merged.find(name);
    const std::uint32_t expected =
        patched != merged.end() ? patched->second
        : packed != nullptr
            ? checksummer.of_decoded(job.checkpoint, tensor, *layouts.at(packed->layout), dtype)
            : checksummer.of_stored(job.checkpoint, tensor, dtype);
    if (found != expected) {
      throw Error(ErrorCode::failed,
                  fmt::format("{}: tensor \"{}\" has CRC-32 {} on the device but {} in {}{}",
                              device, name, format_checksum(found), format_checksum(expected),
                              job.checkpoint.path().native(),
                              patched != merged.end() ? " as patched on the host" : ""));
    }
  }
  return merged.size();
}

}  // namespace hoist::cli
