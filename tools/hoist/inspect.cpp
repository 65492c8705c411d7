#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "checksum.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "hoist/error.hpp"
#include "hoist/layout.hpp"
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

Meaning meaning_of(const Checkpoint& checkpoint, const TensorInfo& tensor,
                   const LayoutRegistry& layouts) try {
  const Quantization* quantization = checkpoint.quantization_of(tensor);
  return {checkpoint.role_of(tensor), quantization,
          quantization != nullptr && layouts.find(quantization->layout) != nullptr};
} catch (const Error& error) {
  return {.fault = error.what()};
}

std::string words_for(const Meaning& meaning) {
  if (!meaning.fault.empty()) return "unusable";
  if (meaning.role != TensorRole::weight) return std::string(name_of(meaning.role));
  if (meaning.quantization == nullptr) return "";
  return fmt::format("{} {}{}", meaning.quantization->layout,
                     format_shape(meaning.quantization->shape),
                     meaning.decodes ? "" : ", no decoder");
}

/// "; 12 in nvfp4, 1 in q8_0", or nothing.
std::string count_layouts(const InspectReport& report) {
  std::map<std::string_view, std::size_t> counts;
  for (const Meaning& meaning : report.meanings) {
    if (meaning.quantization != nullptr) ++counts[meaning.quantization->layout];
  }
  std::string text;
  for (const auto& [layout, count] : counts) {
    text += fmt::format("{} {} in {}", text.empty() ? ';' : ',', count, printable(layout));
  }
  return text;
}

std::string text_of(const InspectReport& report) {
  const auto tensors = report.checkpoint.tensors();
  const bool summed = !report.checksums.empty();
  const bool quantized = std::ranges::any_of(
      report.meanings, [](const Meaning& meaning) { return !words_for(meaning).empty(); });
  Table table("<<<><<");
  const auto add = [&](std::vector<std::string> cells, std::string checksum, std::string meaning) {
    if (summed) cells.push_back(std::move(checksum));
    if (quantized) cells.push_back(std::move(meaning));
    table.add(std::move(cells));
  };
  add({"TENSOR", "DTYPE", "SHAPE", "SIZE"}, "CRC-32", "QUANTIZATION");
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, dtype, shape, bytes] = tensors[i];
    add({name, std::string(name_of(dtype)), format_shape(shape), format_size(bytes)},
        summed ? format_checksum(report.checksums[i]) : "", words_for(report.meanings[i]));
  }
  return fmt::format(
      "{}\n{}: {}, {}{}\n", table.text(), printable(report.checkpoint.path().native()),
      count_of(tensors.size(), "tensor"), format_size(report.bytes), count_layouts(report));
}

}  // namespace

std::string inspect(const Arguments& arguments, const Config& /*config*/) {
  InspectReport report{.checkpoint = open_checkpoint(arguments.model)};
  const LayoutRegistry layouts;
  for (const TensorInfo& tensor : report.checkpoint.tensors()) {
    report.bytes += tensor.bytes;
    report.meanings.push_back(meaning_of(report.checkpoint, tensor, layouts));
  }
  if (arguments.checksum) report.checksums = checksums_of(report.checkpoint, report.bytes);
  return arguments.json ? json_of(report) : text_of(report);
}

}  // namespace hoist::cli
