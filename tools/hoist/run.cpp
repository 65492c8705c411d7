#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "commands.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "patches.hpp"
#include "rehearsal.hpp"

namespace hoist::cli {
namespace {

struct RunRequest {
  std::vector<Flag> flags() {
    const auto count = [](const std::string& text) { return parse_number(text, 1U, 1'000'000U); };
    const auto take_patch = [this](const std::string& text) {
      if (text.empty()) refuse("the name is empty");
      patches.push_back(text);
    };
    return job.flags() +
           std::vector<Flag>{
               {.name = "--passes",
                .value = "N",
                .help = "How many passes (default: 3)",
                .take = store_parsed(passes, count)},
               {.name = "--patch",
                .value = "FILE[:STRENGTH]",
                .help = "Apply a LoRA or a delta",
                .take = take_patch,
                .repeatable = true,
                .offer = Offer::files},
               {.name = "--verify",
                .help = "Read the weights back in the last pass and compare them with the file",
                .take = turn_on(verify)}} +
           recording.flags();
  }

  JobRequest job;
  unsigned passes = 3;
  std::vector<std::string> patches;  ///< as written, since a file's name may hold a colon
  bool verify = false;
  RecordingRequest recording;
};

std::string text_of(const RunReport& report) {
  Table passes(">>>><");
  passes.add({"PASS", "TIME", "STALL", "MOVED"});
  for (std::size_t i = 0; i < report.passes.size(); ++i) {
    const Pass& pass = report.passes[i];
    std::string note = i == 0 ? "with loading" : "";
    if (pass.reads_back) {
      note += i == 0 ? " and reading back" : "with reading back";
    }
    passes.add({std::to_string(i + 1), format_duration(pass.time), format_duration(pass.stall),
                format_size(pass.bytes_moved), note});
  }
  Table summary = report.figures.summary();
  summary.add({"Peak", format_size(report.peak_bytes) + " reserved" +
                           (report.figures.is_split() ? " on one device" : "")});
  if (report.tensors) {
    std::string verdict = count_of(report.tensors->size(), "tensor") + ", equal to the file";
    if (report.patched > 0) verdict += fmt::format(" ({} as patched on the host)", report.patched);
    summary.add({"Verified", verdict});
  }
  add_verdicts(summary, report.judgement);
  return fmt::format("{}\n{}{}", passes.text(), report.figures.stages(), summary.text());
}

Json json_of(const RunReport& report) {
  Json passes = Json::array();
  for (const Pass& pass : report.passes) {
    passes.push({{"seconds", pass.time.count()},
                 {"bytes_moved", pass.bytes_moved},
                 {"bytes_read", pass.bytes_read},
                 {"stall_seconds", pass.stall.count()}});
  }
  Json json = report.figures.json();
  json.add("peak_bytes", report.peak_bytes)
      .add("unmatched_keys", report.unmatched_keys)
      .add("passes", std::move(passes));
  if (const auto& [verdicts, caveats] = report.judgement; !verdicts.empty()) {
    json.add("verdicts", json_of_verdicts(verdicts)).add("caveats", caveats);
  }
  if (report.tensors) {
    Json tensors = Json::array();
    for (const ReadBack& tensor : *report.tensors) {
      tensors.push(
          {{"name", tensor.name}, {"dtype", name_of(tensor.dtype)}, {"crc32", tensor.crc32}});
    }
    json.add("tensors", std::move(tensors));
  }
  return json;
}

Occasion occasion_of(const RunRequest& asked, const Context& context, const Job& job,
                     const std::vector<Patch>& patches) {
  Occasion occasion{.name = asked.job.model, .inputs = Config::files(context.config_file)};
  std::ranges::copy(job.checkpoint.files(), std::back_inserter(occasion.inputs));
  for (const Patch& patch : patches) occasion.inputs.push_back(patch.adapter.path());
  if (!job.options.compute_time) {
    occasion.caveats.emplace_back(
        "No time was spent on kernels, so nothing could hide the copies; give --compute-ms.");
  }
  return occasion;
}

std::string run_model(const RunRequest& asked, const Context& context) {
  const Job job(asked.job, context.config);
  std::vector<Patch> patches = job.options.patches;
  std::ranges::copy(open_patches(asked.patches), std::back_inserter(patches));
  Recording recording(asked.recording, job.runtime, occasion_of(asked, context, job, patches));
  RunReport report = rehearse(job, patches, asked.passes, asked.verify, recording);
  warn_of_unmatched(report.unmatched_keys);
  if (report.tensors) report.patched = compare_with_file(job, patches, *report.tensors);
  return context.json ? json_of(report).document() : text_of(report);
}

}  // namespace

Command run_command() {
  const auto asked = std::make_shared<RunRequest>();
  return {
      .name = "run",
      .summary = "Rehearse a model: lease every layer, pass after pass",
      .details =
          "The weights really move. The device is kept busy for --compute-ms a pass, in place "
          "of the application's kernels.",
      .examples = {{"Time a model within 2 GiB",
                    "hoist run model.safetensors --memory 2GiB --compute-ms 40"},
                   {"See why it is slow",
                    "hoist run model.safetensors --memory 2GiB --compute-ms 40 --report run.html"},
                   {"Check every weight as it arrives",
                    "hoist run model.safetensors --dtype f16 --verify"}},
      .flags = asked->flags(),
      .run = [asked](const Context& context) { return run_model(*asked, context); }};
}

}  // namespace hoist::cli
