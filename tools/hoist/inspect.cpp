#include <fmt/format.h>

#include "checksum.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "hoist/text.hpp"
#include "job.hpp"
#include "json.hpp"

namespace hoist::cli {
namespace {

std::vector<std::uint32_t> checksums_of(const Checkpoint& checkpoint, std::uint64_t total) {
  ProgressBar bar;
  std::uint64_t done = 0;
  Checksummer checksummer([&](std::uint64_t bytes) {
    done += bytes;
    bar.show("reading", static_cast<double>(done) / static_cast<double>(total));
  });
  std::vector<std::uint32_t> checksums;
  for (const TensorInfo& tensor : checkpoint.tensors()) {
    checksums.push_back(checksummer.of_stored(checkpoint, tensor, tensor.dtype));
  }
  return checksums;
}

std::string text_of(const InspectReport& report) {
  const auto tensors = report.checkpoint.tensors();
  const bool summed = !report.checksums.empty();
  Table table("<<<><");
  table.add({"TENSOR", "DTYPE", "SHAPE", "SIZE", summed ? "CRC-32" : ""});
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, dtype, shape, bytes] = tensors[i];
    table.add({name, std::string(name_of(dtype)), fmt::format("[{}]", fmt::join(shape, ", ")),
               format_size(bytes), summed ? format_checksum(report.checksums[i]) : ""});
  }
  return fmt::format("{}\n{}: {}, {}\n", table.text(), printable(report.checkpoint.path().native()),
                     count_of(tensors.size(), "tensor"), format_size(report.bytes));
}

}  // namespace

std::string inspect(const Arguments& arguments, const Config& /*config*/) {
  InspectReport report{.checkpoint = open_checkpoint(arguments.model)};
  for (const TensorInfo& tensor : report.checkpoint.tensors()) report.bytes += tensor.bytes;
  if (arguments.checksum) report.checksums = checksums_of(report.checkpoint, report.bytes);
  return arguments.json ? json_of(report) : text_of(report);
}

}  // namespace hoist::cli
