// Carries a conversion's plan out.
#include "hoist/convert.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/draft_file.hpp"
#include "base/progress.hpp"
#include "checkpoint/convert/plan.hpp"
#include "checkpoint/convert/values.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/safetensors_writer.hpp"
#include "hoist/cast.hpp"
#include "hoist/units.hpp"

namespace hoist {
namespace checkpoint {
namespace {

/// Elements, or copied bytes, that are in memory at a time.
constexpr std::uint64_t piece_size = 2 * mib;

/// Calls `work(first, count)` for each piece of `total`.
void in_pieces(std::uint64_t total, std::uint64_t step, const auto& work) {
  for (std::uint64_t first = 0; first < total; first += step) {
    work(first, std::min(step, total - first));
  }
}

float largest_in(std::span<const float> values) {
  return largest_magnitude(values.data(), DType::f32, values.size());
}

/// Whether a cast to `dtype` clips some of these, or makes them infinite.
bool exceed(std::span<const float> values, DType dtype) {
  if (dtype == DType::f32 || dtype == DType::bf16) return false;
  const float limit = dtype == DType::f16 ? 65504.0F : dtype == DType::f8_e5m2 ? 57344.0F : 448.0F;
  const float largest = largest_in(values);
  if (std::isfinite(largest)) return largest > limit;
  const bool has_infinity = dtype != DType::f8_e4m3fn;
  return std::ranges::any_of(values, [&](float value) {
    return std::isinf(value) ? !has_infinity : std::abs(value) > limit;
  });
}

class Converter {
 public:
  Converter(const Checkpoint& checkpoint, SafetensorsWriter& writer, const ConvertOptions& options)
      : checkpoint_(checkpoint),
        writer_(writer),
        options_(options),
        values_(checkpoint, options.threads) {}

  /// The names of tensors with values that their new dtype cannot reach.
  [[nodiscard]] const std::vector<std::string>& clipped() const noexcept { return clipped_; }

  void report_progress() const { report(options_.on_progress, writer_.progress(), "converting"); }

  template <class Step>
  void run_all(const std::vector<Step>& steps) {
    for (const Step& step : steps) run(step);
  }

 private:
  void run(const MarkStep& step) { put(step.to, 0, std::as_bytes(std::span(step.json))); }

  void run(const CopyStep& step) {
    in_pieces(step.to.bytes, piece_size, [&](std::uint64_t offset, std::uint64_t bytes) {
      piece_.resize(bytes);
      checkpoint_.read(*step.from, offset, piece_);
      put(step.to, offset, piece_);
    });
  }

  void run(const CastStep& step) try {
    const DType dtype = step.to.dtype;
    const unsigned width = block_of(dtype).bytes;
    bool is_clipped = false;
    values_.open(step.from, dtype != DType::f32);
    in_pieces(elements_of(step.to.shape), piece_size,
              [&](std::uint64_t first, std::uint64_t count) {
                const auto values = values_.read(first, count);
                if (dtype == DType::f32) return put(step.to, first * width, std::as_bytes(values));
                is_clipped = is_clipped || exceed(values, dtype);
                piece_.resize(count * width);
                cast(values.data(), DType::f32, piece_.data(), dtype, count,
                     {.threads = options_.threads});
                put(step.to, first * width, piece_);
              });
    if (is_clipped) clipped_.push_back(step.to.name);
  } catch (const Error& error) {
    blame(step.from, error);
  }

  void run(const QuantizeStep& step) try {
    const Layout& layout = *step.layout;
    const Shape& shape = step.from.shape();
    values_.open(step.from, false);
    std::vector<std::vector<std::byte>> scales;
    for (const TensorInfo& part : std::span(step.to).subspan(1)) scales.emplace_back(part.bytes);
    const std::vector<std::span<std::byte>> companions(scales.begin(), scales.end());
    layout.calibrate(shape, layout.info().needs_amax ? amax_of(shape) : 0, companions);

    const Granules all = layout.granules(shape);
    const std::uint64_t at_a_time = std::max<std::uint64_t>(piece_size / all.elements, 1);
    in_pieces(all.count, at_a_time, [&](std::uint64_t first, std::uint64_t count) {
      const auto values = values_.read(first * all.elements, count * all.elements);
      piece_.assign(count * all.bytes, std::byte());
      layout.encode(values.data(), DType::f32, {shape, first, count, piece_.data(), companions},
                    {.threads = options_.threads});
      put(step.to.front(), first * all.bytes, piece_);
    });
    for (std::size_t i = 0; i < scales.size(); ++i) put(step.to[i + 1], 0, scales[i]);
  } catch (const Error& error) {
    blame(step.from, error);
  }

  /// Of the open weight. Not finite if any element is not.
  float amax_of(const Shape& shape) {
    float amax = 0;
    in_pieces(elements_of(shape), piece_size, [&](std::uint64_t first, std::uint64_t count) {
      const float largest = largest_in(values_.read(first, count));
      if (largest > amax || std::isnan(largest)) amax = largest;
      report_progress();
    });
    return amax;
  }

  void put(const TensorInfo& tensor, std::uint64_t offset, std::span<const std::byte> bytes) {
    writer_.write(tensor.name, offset, bytes);
    report_progress();
  }

  /// A layout's complaint about its arguments is one about the file's values.
  [[noreturn]] void blame(const SourceWeight& weight, const Error& error) const {
    if (error.code() != ErrorCode::invalid_argument) throw;
    refuse(checkpoint_.path(), "tensor {}: {}", quote(weight.tensor->name), error.what());
  }

  const Checkpoint& checkpoint_;
  SafetensorsWriter& writer_;
  const ConvertOptions& options_;
  ValueReader values_;
  std::vector<std::byte> piece_;
  std::vector<std::string> clipped_;
};

/// Conversion is lossy, so the original must outlive it.
void refuse_to_overwrite(const Checkpoint& checkpoint, const std::filesystem::path& out) {
  for (const std::filesystem::path& file : checkpoint.files()) {
    if (!is_same_file(file, out)) continue;
    throw Error(ErrorCode::invalid_argument,
                about(out, "is a file of the model that is being converted; give another name"));
  }
}

}  // namespace
}  // namespace checkpoint

ConvertResult convert(const Checkpoint& checkpoint, const std::filesystem::path& out,
                      std::string_view to, const ConvertOptions& options) {
  checkpoint::ConversionPlan plan = checkpoint::plan_conversion(checkpoint, to, options);
  checkpoint::refuse_to_overwrite(checkpoint, out);
  checkpoint::SafetensorsWriter writer(out, plan.tensors(), plan.metadata);
  checkpoint::Converter converter(checkpoint, writer, options);
  converter.report_progress();
  // Those that can fail for their values go first.
  converter.run_all(plan.quantizations);
  converter.run_all(plan.casts);
  converter.run_all(plan.copies);
  converter.run_all(plan.marks);
  writer.commit();

  ConvertResult result = std::move(plan.result);
  result.file_bytes = writer.file_bytes();
  if (!converter.clipped().empty()) {
    result.warnings.push_back(
        fmt::format("values too large for their new dtype were clipped or became infinite in {}",
                    checkpoint::quote_all(converter.clipped())));
  }
  return result;
}

}  // namespace hoist
