// The engine's copies: from two views to a pipeline.
#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "transfer/engine.hpp"
#include "transfer/mover.hpp"

namespace hoist::transfer {
namespace {

/// Up to this size a copy costs more in handling than in time on a link.
constexpr std::uint64_t small_copy = 32 * kib;
/// Below this size, the wrong way loses less time than measuring would take.
constexpr std::uint64_t worth_measuring = mib;
/// A device copies shorter rows more slowly than the host gathers them.
constexpr std::uint64_t shortest_device_row = 512;

Side side_of(const TensorView& view) {
  if (const auto& file = Access::file(view)) {
    return {Side::Kind::file, view.dtype(), {.offset = Access::offset(view)}, file.get()};
  }
  return {Side::Kind::memory, view.dtype(),
          view.host().empty() ? Address::of(view.buffer()) : Address::of(view.host().data())};
}

/// Where two sides start, if that is in the same memory or file.
std::optional<std::pair<std::uint64_t, std::uint64_t>> starts_of(const Side& one,
                                                                 const Side& other) {
  const auto& [first, second] = std::pair(one.address, other.address);
  if (first.host != nullptr && second.host != nullptr) {
    return std::pair(reinterpret_cast<std::uintptr_t>(first.host),
                     reinterpret_cast<std::uintptr_t>(second.host));
  }
  const bool is_shared = one.file != nullptr && other.file != nullptr
                             ? one.file->is_same_as(*other.file)
                             : first.memory != nullptr && first.memory == second.memory;
  return is_shared ? std::optional(std::pair(first.offset, second.offset)) : std::nullopt;
}

/// Throws unless the copy makes sense, and says whether it would change anything.
bool check_copy(const TensorView& from, const TensorView& to) {
  if (from.shape() != to.shape()) {
    fail(ErrorCode::invalid_argument, "cannot copy the shape {} into {}",
         format_shape(from.shape()), format_shape(to.shape()));
  }
  if (!to.is_writable()) fail(ErrorCode::invalid_argument, "cannot copy into a read-only view");
  if (Access::extent(to) == 0) return false;
  if (!is_one_to_one(to.shape(), to.strides())) {
    fail(ErrorCode::invalid_argument, "cannot copy into {} with strides {}: its elements overlap",
         format_shape(to.shape()), format_shape(to.strides()));
  }

  const auto starts = starts_of(side_of(from), side_of(to));
  if (!starts) return true;
  const auto [source, target] = *starts;
  if (source >= target + Access::extent(to) || target >= source + Access::extent(from)) return true;
  const bool are_alike = from.dtype() == to.dtype() && from.strides() == to.strides();
  if (are_alike && source == target) return false;
  // Such as two columns of one matrix.
  if (are_alike && !meets_itself(to.shape(), to.strides(), block_of(to.dtype()).bytes,
                                 std::max(source, target) - std::min(source, target))) {
    return true;
  }
  fail(ErrorCode::invalid_argument, "cannot copy between ranges that overlap");
}

void declare(std::vector<Region>& regions, const TensorView& view) {
  if (view.buffer().bytes() > 0) regions.emplace_back(view.buffer());
  if (!view.host().empty()) regions.emplace_back(view.host());
}

}  // namespace

OperationOptions ordered(OperationOptions options, const TensorView& from, const TensorView* to) {
  declare(options.reads, from);
  if (to != nullptr) declare(options.writes, *to);
  return options;
}

/// The two ends of a copy, with their dimensions in the order in which they are walked.
struct Engine::Job {
  Job(const TensorView& source, const TensorView& target)
      : from(side_of(source)),
        to(side_of(target)),
        shape(source.shape()),
        from_strides(source.strides()),
        to_strides(target.strides()),
        bytes(bytes_of(source.dtype(), shape)),
        from_extent(Access::extent(source)),
        to_extent(Access::extent(target)) {
    if (from.dtype == to.dtype && block_of(from.dtype).elements > 1) {
      from.dtype = to.dtype = DType::u8;
      shape = {from_extent};
      from_strides = to_strides = {1};
    }
    // Memory that the host can address minds jumping about least, and a file most.
    const auto minds = [](const Side& side) {
      return side.file != nullptr ? 2 : side.address.host == nullptr ? 1 : 0;
    };
    if (minds(from) > minds(to)) {
      walk_in_order_of(from_strides, to_strides, shape);
    } else {
      walk_in_order_of(to_strides, from_strides, shape);
    }
    dense = dense_strides(shape);
    kept.reserve(4);
    for (const TensorView* view : {&source, &target}) {
      if (view->buffer().bytes() > 0) kept.push_back(Access::memory(view->buffer()));
      if (Access::file(*view)) kept.push_back(Access::file(*view));
      if (Access::owner(*view)) kept.push_back(Access::owner(*view));
    }
  }

  Side from;
  Side to;
  Shape shape;
  Strides from_strides;
  Strides to_strides;
  Strides dense;
  std::uint64_t bytes;  ///< of the source's elements
  std::uint64_t from_extent;
  std::uint64_t to_extent;
  Kept kept;
};

Survey Engine::survey(Job& job) {
  birthplace_.refuse_if_inherited();
  const Walk walk(job.shape, job.to_strides, job.from_strides);
  const auto spot = [&](const Side& side, const Strides& strides, std::uint64_t extent,
                        const Side& other) {
    Spot result{side.address.device(), side.file, false, side.dtype};
    if (side.address.host == nullptr || other.address.host != nullptr || other.file != nullptr) {
      return result;
    }
    const Walk own(job.shape, job.dense, strides);
    if (!own.is_one_row() && own.row_length() * block_of(side.dtype).bytes < shortest_device_row) {
      return result;
    }
    // Behind other copies, a small one is quicker in a batch.
    Port& port = links_.port(*other.address.device());
    if (job.bytes <= small_copy && port.meter.is_busy()) return result;
    memory::HostPool::Pin pin = host_pool_->pin_of(port.device, {side.address.host, extent});
    result.is_pinned = pin || port.takes_pageable_memory();
    if (pin) job.kept.push_back(std::move(pin));
    return result;
  };
  const std::uint64_t elements = job.bytes / block_of(job.from.dtype).bytes;
  Survey found = survey(spot(job.from, job.from_strides, job.from_extent, job.to),
                        spot(job.to, job.to_strides, job.to_extent, job.from), elements);
  found.query.rows = elements / walk.row_length();
  return found;
}

/// One step for each actor. Empty if one has no room to convert, which the survey then knows.
std::optional<Pipeline> Engine::build(Job& job, Survey& survey, const Way& way) {
  Pipeline pipeline{0, survey.query.elements, way.chunk, {}};
  pipeline.steps.reserve(way.legs.size());
  Side from = job.from;
  for (auto leg = way.legs.begin(); leg != way.legs.end();) {
    const Actor actor = actor_of(leg->hop);
    const auto next = std::find_if(
        leg, way.legs.end(), [&](const Way::Leg& later) { return actor_of(later.hop) != actor; });
    const bool is_first = leg == way.legs.begin();
    const bool is_last = next == way.legs.end();
    Side to = job.to;
    if (!is_last) {
      to = {actor == Actor::source ? Side::Kind::first_stage : Side::Kind::last_stage,
            way.converter == actor ? job.to.dtype : from.dtype};
      // The two stages may be one memory, so a cast between them writes behind what it reads.
      if (!is_first && way.converter == actor) {
        to.address.offset = way.chunk * block_of(from.dtype).bytes;
      }
    }

    Port* port = actor == Actor::host     ? nullptr
                 : actor == Actor::source ? survey.from.port
                                          : survey.to.port;
    Mover mover(port != nullptr ? &port->device : nullptr, job.shape, to,
                is_last ? job.to_strides : job.dense, from, is_first ? job.from_strides : job.dense,
                simd_);
    if (mover.needs_scratch()) {
      const auto scratch = scratch_for(*port);
      if (!scratch) {
        (actor == Actor::source ? survey.query.from : survey.query.to).can_convert = false;
        return std::nullopt;
      }
      pipeline.chunk =
          std::min(pipeline.chunk, mover.use_scratch(Address::of(scratch->buffer), scratch->share));
      job.kept.push_back(scratch);
    }
    const bool is_telling = next - leg == 1 && mover.is_dense() && job.bytes > small_copy;
    const Activity activity = mover.activity();
    pipeline.steps.push_back({.port = port,
                              .run = std::move(mover),
                              .gauge = is_telling ? &survey.gauge(leg->hop) : nullptr,
                              .bytes_per_unit = leg->element_bytes,
                              .activity = activity});
    from = to;
    leg = next;
  }

  if (way.strategy != Strategy::staged) return pipeline;
  if (survey.from.port != nullptr) pipeline.stage_from = &survey.from.port->device;
  if (survey.to.port != nullptr) pipeline.stage_to = &survey.to.port->device;
  const bool cannot_fail_alone =
      !way.converter && job.from.file == nullptr && job.to.file == nullptr;
  if (cannot_fail_alone && job.bytes <= small_copy && pipeline.end <= pipeline.chunk) {
    pipeline.batched_bytes = job.bytes;
    pipeline.batch_limit = pipeline.chunk * block_of(job.from.dtype).bytes;
  }
  return pipeline;
}

Operation Engine::copy(const TensorView& from, const TensorView& to,
                       const OperationOptions& options) {
  if (!check_copy(from, to)) return scheduler_->submit([] {}, options);
  Job job(from, to);
  Survey found = survey(job);
  std::optional<Pipeline> pipeline;
  while (!pipeline) {
    Ways ways = found.estimate();
    if (ways.size() > 1 && job.bytes >= worth_measuring) ways = found.measure();
    pipeline = build(job, found, ways.front());
  }

  std::vector<Pipeline> pipelines;
  pipelines.push_back(std::move(*pipeline));
  return start(std::move(pipelines), std::move(job.kept), options);
}

Route Engine::route(const TensorView& from, const TensorView& to) {
  if (!check_copy(from, to)) return {Strategy::none, "the copy would change nothing"};
  Job job(from, to);
  return survey(job).report();
}

Seconds Engine::predict(const Spot& from, const Spot& to, std::uint64_t bytes) {
  if (bytes == 0) return {};
  const Survey found = survey(from, to, bytes);
  return (bytes >= worth_measuring ? found.measure() : found.estimate()).front().predicted;
}

}  // namespace hoist::transfer
