#include "recording.hpp"

#include <fmt/core.h>

#include <system_error>
#include <utility>

#include "console.hpp"
#include "flags.hpp"
#include "hoist/metrics.hpp"
#include "hoist/output.hpp"
#include "rehearsal.hpp"
#include "report/page.hpp"

namespace hoist::cli {
namespace {

namespace fs = std::filesystem;

/// They need not exist.
bool is_one_file(const fs::path& left, const fs::path& right) {
  std::error_code ignored;
  return fs::equivalent(left, right, ignored) ||
         fs::weakly_canonical(fs::absolute(left), ignored) ==
             fs::weakly_canonical(fs::absolute(right), ignored);
}

void refuse_clashes(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  const auto refuse_among = [](const fs::path& file, std::span<const fs::path> others,
                               std::string_view why) {
    for (const fs::path& other : others) {
      if (is_one_file(file, other))
        refuse(fmt::format("{}: {}; give another name", file.native(), why));
    }
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    refuse_among(outputs[i], inputs, "this run reads that file");
    refuse_among(outputs[i], std::span(outputs).first(i), "two flags would write that file");
  }
}

}  // namespace

std::vector<Flag> RecordingRequest::flags() {
  const auto file = [](const char* name, const char* help, std::optional<fs::path>& target) {
    const auto take = [&target](const std::string& text) {
      store_name(target)(text);
      require_writable(text);
    };
    return Flag{.name = name, .value = "FILE", .help = help, .take = take, .offer = Offer::files};
  };
  return {file("--report", "Write a page of HTML that shows why the run is slow", report),
          file("--trace", "Write every event as JSON, for ui.perfetto.dev", trace),
          file("--metrics", "Write the final figures as Prometheus text", metrics)};
}

std::vector<fs::path> RecordingRequest::files() const {
  std::vector<fs::path> given;
  for (const auto& file : {trace, report, metrics}) {
    if (file) given.push_back(*file);
  }
  return given;
}

Recording::Recording(RecordingRequest asked, const Runtime& runtime, Occasion occasion)
    : asked_(std::move(asked)), runtime_(runtime), occasion_(std::move(occasion)) {
  refuse_clashes(asked_.files(), occasion_.inputs);
  is_recording_ = is_asked_for();
  if (is_recording_) runtime_.start_trace();
  interruption_.emplace([this] {
    std::vector<std::string> caveats = occasion_.caveats;
    caveats.insert(caveats.begin(), "The run was interrupted.");
    write({}, std::move(caveats));
  });
}

void Recording::watch(const Model& model) {
  const std::lock_guard lock(mutex_);
  if (is_recording_) models_.push_back(model);
}

Judgement Recording::finish(const std::vector<Pass>& passes) {
  std::vector<Seconds> times;
  times.reserve(passes.size());
  for (const Pass& pass : passes) times.push_back(pass.time);
  return write(std::move(times), occasion_.caveats);
}

Judgement Recording::write(std::vector<Seconds> passes, std::vector<std::string> caveats) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_recording_, false)) return {};
  const std::vector<Model> models = std::move(models_);
  Story story{.model = occasion_.name,
              .passes = std::move(passes),
              .trace = runtime_.stop_trace(),
              .caveats = std::move(caveats)};
  story.verdicts = judge(story.trace);
  for (const Model& model : models) story.shares.push_back({model.device().info(), model.plan()});
  if (story.trace.start > Seconds{}) {
    story.caveats.push_back(
        fmt::format("The trace had room only for the last {}; raise trace.memory to keep more.",
                    format_duration(story.trace.end - story.trace.start)));
    if (asked_.trace) write_warning(story.caveats.back());
  } else if (story.trace.dropped > 0) {
    story.caveats.push_back(fmt::format("The trace lacks {}, whose time counts as idle.",
                                        count_of(story.trace.dropped, "event")));
  }
  if (asked_.metrics) write_whole_file(*asked_.metrics, to_prometheus(runtime_.metrics()));
  if (asked_.report) write_whole_file(*asked_.report, page_of(story));
  if (asked_.trace) write_whole_file(*asked_.trace, to_chrome_json(story.trace));
  return {std::move(story.verdicts), std::move(story.caveats)};
}

void add_verdicts(Table& summary, const Judgement& judgement) {
  for (const Verdict& verdict : judgement.verdicts) {
    summary.add({"Verdict", verdict.summary.substr(0, verdict.summary.find(". "))});
    if (!verdict.advice.empty()) summary.add({"Advice", verdict.advice.front()});
  }
  for (const std::string& caveat : judgement.caveats) summary.add({"Note", caveat});
}

Json json_of_verdicts(std::span<const Verdict> verdicts) {
  Json list = Json::array();
  for (const Verdict& verdict : verdicts) {
    list.push({{"device", verdict.device},
               {"bound_by", name_of(verdict.bound_by)},
               {"summary", verdict.summary},
               {"advice", verdict.advice},
               {"computing_seconds", verdict.computing.count()},
               {"stalled_seconds", verdict.stalled.count()},
               {"idle_seconds", verdict.idle.count()}});
  }
  return list;
}

}  // namespace hoist::cli
