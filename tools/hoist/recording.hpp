// The flags --trace, --report and --metrics of `hoist run`.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "command.hpp"
#include "hoist/runtime.hpp"
#include "hoist/trace.hpp"
#include "interruption.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {

struct Pass;

struct RecordingRequest {
  /// They write to this object, and refuse a file that cannot be written.
  std::vector<Flag> flags();
  [[nodiscard]] std::vector<std::filesystem::path> files() const;

  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> report;
  std::optional<std::filesystem::path> metrics;
};

/// What is being recorded.
struct Occasion {
  std::string name;
  std::vector<std::filesystem::path> inputs;  ///< which no output may replace
  std::vector<std::string> caveats{};         ///< for the reader of the verdicts
};

/// Both are empty if nothing was traced.
struct Judgement {
  std::vector<Verdict> verdicts{};
  std::vector<std::string> caveats{};
};

/// Traces a runtime if a file is asked for. An interrupted run still leaves its files.
class Recording {
 public:
  Recording(RecordingRequest asked, const Runtime& runtime, Occasion occasion);

  [[nodiscard]] bool is_asked_for() const { return !asked_.files().empty(); }
  /// Keeps the model until the end, for its plan and its metrics.
  void watch(const Model& model);
  /// Writes the files. The streams must be idle.
  Judgement finish(const std::vector<Pass>& passes);

 private:
  Judgement write(std::vector<Seconds> passes, std::vector<std::string> caveats);

  const RecordingRequest asked_;
  const Runtime& runtime_;
  const Occasion occasion_;

  std::mutex mutex_;  // guards the next two, and the files
  std::vector<Model> models_;
  bool is_recording_ = false;

  std::optional<Interruption> interruption_;
};

void add_verdicts(Table& summary, const Judgement& judgement);
Json json_of_verdicts(std::span<const Verdict> verdicts);

}  // namespace hoist::cli
