// What a conversion does with each weight, decided from the headers alone.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/convert/values.hpp"
#include "hoist/convert.hpp"

namespace hoist::checkpoint {

/// Stored bytes that go into the new file as they are.
struct CopyStep {
  const TensorInfo* from;
  TensorInfo to;
};

struct CastStep {
  SourceWeight from;
  TensorInfo to;
};

struct QuantizeStep {
  SourceWeight from;
  std::shared_ptr<const Layout> layout;
  std::vector<TensorInfo> to;  ///< in the order of Layout::parts
};

struct MarkStep {
  std::string json;
  TensorInfo to;
};

struct ConversionPlan {
  std::vector<CopyStep> copies;
  std::vector<CastStep> casts;
  std::vector<QuantizeStep> quantizations;
  std::vector<MarkStep> marks;
  Metadata metadata;
  ConvertResult result;  ///< as far as it is known

  /// Every tensor of the new file.
  [[nodiscard]] std::vector<TensorInfo> tensors() const;
};

/// Throws ErrorCode::invalid_argument for a bad target, ErrorCode::unsupported for a weight whose
/// layout is unknown, unless it is kept, and ErrorCode::bad_file for one that is unusable.
ConversionPlan plan_conversion(const Checkpoint& checkpoint, std::string_view to,
                               const ConvertOptions& options);

}  // namespace hoist::checkpoint
