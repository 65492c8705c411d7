// What changes under mpirun. Compare generate.cpp.
#include "ranks.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <sstream>
#include <string>
#include <string_view>

#include "generate.hpp"
#include "refuse.hpp"

namespace gpt2 {
namespace {

void require_same(const hoist::mpi::Job& job, std::string_view what, const std::string& value) {
  if (job.exchange(value).front() != value) refuse("{} differs from that of rank 0", what);
}

}  // namespace

hoist::mpi::Portion generate(const hoist::mpi::Job& job, const std::vector<hoist::Device>& devices,
                             const hoist::Checkpoint& checkpoint, const Pass& pass,
                             Sequence& sequence) {
  // Hoist compares the weights, but knows nothing of these.
  const Architecture& model = sequence.model;
  require_same(job, "config.json",
               fmt::format("{} {} {} {} {}", model.layers, model.heads, model.epsilon, model.tied,
                           model.end_of_text.value_or(model.vocabulary)));
  require_same(job, "--prompt or --tokens",
               fmt::format("{} {}", sequence.tokens, sequence.full_length));

  hoist::mpi::Portion portion =
      job.load(checkpoint, devices, model_options(pass),
               {.activation_bytes = sequence.hidden_bytes(), .work = pass.work()});
  while (!sequence.is_complete()) {
    job.run(portion, [&](const hoist::Turn& turn) { queue_stage(turn, pass, sequence); },
            {.activation_bytes = sequence.hidden_bytes()});
    // Only the last stage knows the new token.
    const std::string token = job.exchange(std::to_string(sequence.tokens.back()))[portion.last];
    if (job.rank() != portion.last) sequence.append(static_cast<Token>(std::stoul(token)));
  }
  return portion;
}

std::vector<StageReport> report_stages(const hoist::mpi::Job& job,
                                       const hoist::mpi::Portion& portion,
                                       const std::vector<hoist::Device>& devices) {
  std::string own;
  for (const hoist::Device& device : devices) {
    own += fmt::format("{:d} {} ", device.info().simulated, device.memory().peak_bytes);
  }
  std::istringstream all(fmt::format("{}", fmt::join(job.exchange(own), "")));
  std::vector<StageReport> stages;
  stages.reserve(portion.stages.size());
  for (const auto& [rank, plan] : portion.stages) {
    stages.push_back({.device = plan.device,
                      .steps = plan.steps,
                      .streamed_bytes = plan.streamed_bytes,
                      .rank = rank});
    all >> stages.back().simulated >> stages.back().peak_bytes;
  }
  return stages;
}

}  // namespace gpt2
