#include "ops/tuned_launcher.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <exception>
#include <utility>
#include <vector>

#include "base/access.hpp"
#include "base/fail.hpp"

namespace hoist::ops {
namespace {

/// A host that runs far ahead of its devices does not pile up timestamps.
constexpr std::size_t most_pending_trials = 256;

std::array<std::uint64_t, 3> axes_of(const Extent& extent) {
  return {extent.x, extent.y, extent.z};
}

double elements_in(const Extent& size) {
  return static_cast<double>(size.x) * static_cast<double>(size.y) * static_cast<double>(size.z);
}

std::string contest_key(const TunedLauncher::Target& target, const Extent& size) {
  const auto power = [](std::uint64_t length) { return std::bit_width(length - 1); };
  return fmt::format("{} 2^{} 2^{} 2^{}", target.identity, power(size.x), power(size.y),
                     power(size.z));
}

LaunchShape shape_for(const Tiling& tiling, const KernelCall& call) {
  LaunchShape shape{.shared_bytes = tiling.shared_bytes};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t length = axes_of(call.size).at(axis);
    const std::uint64_t items = axes_of(tiling.group_size).at(axis);
    const std::uint64_t groups = (length - 1) / (items * axes_of(tiling.per_item).at(axis)) + 1;
    if (groups > UINT32_MAX) {
      fail(ErrorCode::invalid_argument, "cannot launch {}: {} elements need {} groups on one axis",
           call.name, length, groups);
    }
    shape.groups.at(axis) = static_cast<std::uint32_t>(groups);
    shape.group_size.at(axis) = static_cast<std::uint32_t>(items);
  }
  return shape;
}

}  // namespace

TunedLauncher::TunedLauncher(std::filesystem::path file, const Log& log)
    : winners_(std::move(file), "hoist-tuning 1", log),
      tuner_(
          [this](const std::string& key) {
            const std::string text = winners_.find(key).value_or("");
            std::uint64_t value = 0;
            std::from_chars(text.data(), text.data() + text.size(), value);
            return value;
          },
          [this](const std::string& key, std::uint64_t value) {
            winners_.store(key, std::to_string(value));
          }) {}

void TunedLauncher::launch(const Stream& stream, const Target& target, const KernelCall& call) {
  report_finished();
  const auto [candidate, is_trial] =
      tuner_.choose(contest_key(target, call.size), target.tilings.size());
  if (is_trial && launch_trial(candidate, stream, target, call)) return;
  launch_from(is_trial ? 0 : candidate, stream, target, call);
}

Tiling TunedLauncher::tune(const Stream& stream, const Target& target, const KernelCall& call) {
  const std::string key = contest_key(target, call.size);
  for (;;) {
    stream.synchronize();
    report_finished();
    const auto [candidate, is_trial] = tuner_.choose(key, target.tilings.size());
    if (!is_trial) return target.tilings[candidate];
    if (launch_trial(candidate, stream, target, call)) continue;

    // The host's clock stands in for the device's.
    const auto start = std::chrono::steady_clock::now();
    const std::size_t launched = launch_from(candidate, stream, target, call);
    stream.synchronize();
    const Seconds time = std::chrono::steady_clock::now() - start;
    ++trials_;
    tuner_.report(key, launched, time.count() / elements_in(call.size));
  }
}

std::optional<Tiling> TunedLauncher::winner(const Target& target, const Extent& size) {
  report_finished();
  const auto found = tuner_.winner(contest_key(target, size), target.tilings.size());
  return found ? std::optional(target.tilings[*found]) : std::nullopt;
}

// A refusal is the tiling's fault only if another is accepted: else the arguments may be wrong.
std::size_t TunedLauncher::launch_from(std::size_t first, const Stream& stream,
                                       const Target& target, const KernelCall& call) {
  const std::size_t count = target.tilings.size();
  std::exception_ptr refusal;
  for (std::size_t tried = 0; tried < count; ++tried) {
    const std::size_t candidate = (first + tried) % count;
    try {
      stream.launch(target.kernel, shape_for(target.tilings[candidate], call), call.arguments);
    } catch (const Error& error) {
      if (!error.is_bad_input()) throw;
      if (!refusal) refusal = std::current_exception();
      continue;
    }
    for (std::size_t earlier = 0; earlier < tried; ++earlier) {
      tuner_.withdraw(contest_key(target, call.size), (first + earlier) % count);
    }
    return candidate;
  }
  std::rethrow_exception(refusal);
}

bool TunedLauncher::launch_trial(std::size_t candidate, const Stream& stream, const Target& target,
                                 const KernelCall& call) {
  const auto& timeline = Access::stream(stream);
  if (!timeline->device().capabilities().timing) return false;
  if (const std::lock_guard lock(mutex_); pending_.size() >= most_pending_trials) return false;
  Trial trial{contest_key(target, call.size), candidate, elements_in(call.size), nullptr, nullptr};
  try {
    trial.start = backend::Timestamp::record(timeline);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    return false;  // an imported stream may have no clock
  }
  trial.candidate = launch_from(candidate, stream, target, call);
  trial.end = backend::Timestamp::record(timeline);
  ++trials_;
  const std::lock_guard lock(mutex_);
  pending_.push_back(std::move(trial));
  return true;
}

// Reading a timestamp may free the application's buffers, so it is done without the lock.
void TunedLauncher::report_finished() {
  std::list<Trial> finished;
  {
    const std::lock_guard lock(mutex_);
    for (auto next = pending_.begin(); next != pending_.end();) {
      const auto trial = next++;
      if (trial->end->is_settled()) finished.splice(finished.end(), pending_, trial);
    }
  }
  for (const auto& [key, candidate, elements, start, end] : finished) {
    try {
      tuner_.report(key, candidate, Seconds(end->since(*start)).count() / elements);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the stream tells its own user
    }
  }
}

}  // namespace hoist::ops
