#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>

#include "checksum.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "hoist/error.hpp"
#include "hoist/layout.hpp"
#include "hoist/text.hpp"
#include "job.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {
namespace {

struct InspectRequest {
  std::string model;
  bool checksum = false;
};

/// What a stored tensor means.
struct Meaning {
  TensorRole role = TensorRole::weight;
  const Quantization* quantization = nullptr;
  bool decodes = false;  ///< its layout is built in
  std::string fault{};   ///< why it cannot be used; empty if it can
};

struct InspectReport {
  Checkpoint checkpoint;
  std::uint64_t bytes = 0;
  std::vector<Meaning> meanings{};         ///< one for each tensor
  std::vector<std::uint32_t> checksums{};  ///< one for each tensor, or none
};

std::string_view role_name(TensorRole role) {
  switch (role) {
    case TensorRole::weight: return "weight";
    case TensorRole::companion: return "companion";
    case TensorRole::marker: break;
  }
  return "marker";
}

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
  if (meaning.role != TensorRole::weight) return std::string(role_name(meaning.role));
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

/// Adds nothing for a plain weight.
void add_meaning(Json& row, const Meaning& meaning) {
  if (meaning.role != TensorRole::weight) row.add("role", role_name(meaning.role));
  if (!meaning.fault.empty()) row.add("fault", meaning.fault);
  if (meaning.quantization == nullptr) return;
  Json companions = Json::object();
  for (const auto& [name, tensor] : meaning.quantization->companions) {
    companions.add(name, tensor->name);
  }
  row.add("quantization", {{"layout", meaning.quantization->layout},
                           {"shape", meaning.quantization->shape},
                           {"decodes", meaning.decodes},
                           {"companions", companions}});
}

Json json_of(const InspectReport& report) {
  const auto tensors = report.checkpoint.tensors();
  Json rows = Json::array();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, dtype, shape, bytes] = tensors[i];
    Json row{{"name", name}, {"dtype", name_of(dtype)}, {"shape", shape}, {"bytes", bytes}};
    if (!report.checksums.empty()) row.add("crc32", report.checksums[i]);
    add_meaning(row, report.meanings[i]);
    rows.push(std::move(row));
  }
  Json metadata = Json::object();
  for (const auto& [key, value] : report.checkpoint.metadata()) metadata.add(key, value);
  Json json{{"path", report.checkpoint.path().native()}, {"bytes", report.bytes}};
  json.add("metadata", std::move(metadata))
      .add("tensors", std::move(rows))
      .add("warnings", report.checkpoint.warnings());
  return json;
}

std::string inspect_model(const InspectRequest& asked, const Context& context) {
  InspectReport report{.checkpoint = open_checkpoint(asked.model)};
  const LayoutRegistry layouts;
  for (const TensorInfo& tensor : report.checkpoint.tensors()) {
    report.bytes += tensor.bytes;
    report.meanings.push_back(meaning_of(report.checkpoint, tensor, layouts));
  }
  if (asked.checksum) report.checksums = checksums_of(report.checkpoint, report.bytes);
  return context.json ? json_of(report).document() : text_of(report);
}

}  // namespace

Command inspect_command() {
  const auto asked = std::make_shared<InspectRequest>();
  return {.name = "inspect",
          .summary = "List the tensors of a checkpoint",
          .details =
              "It shows them as stored, and how they are quantized. Without --checksum it reads no "
              "weights.",
          .examples = {{"List names, shapes and sizes", "hoist inspect model.safetensors"},
                       {"Fingerprint every tensor, for a script",
                        "hoist inspect model.safetensors --checksum --json"}},
          .flags = {model_argument(asked->model),
                    {.name = "--checksum",
                     .help = "Read every tensor and give its CRC-32",
                     .take = turn_on(asked->checksum)}},
          .run = [asked](const Context& context) { return inspect_model(*asked, context); }};
}

}  // namespace hoist::cli
