// Takes micro-batches through a model's stages.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "shard/survey.hpp"

namespace hoist::shard {

/// A stage with its activation buffers.
struct Station {
  Stage stage;
  const backend::Device* device;
  std::array<Buffer, buffers_each_way> inputs{};
  std::array<Buffer, buffers_each_way> outputs{};
};

/// One run. Each turn and each move is an operation that declares its buffers, so the scheduler
/// overlaps them and holds a stage back when the next has no input free.
class Relay {
 public:
  Relay(transfer::Engine& transfers, std::span<const Station> stations,
        const std::function<void(const Turn&)>& issue, const RunOptions& options,
        std::uint64_t bytes);

  /// `route_of` gives the consecutive stations of the next micro-batch.
  void run(const std::function<Interval()>& route_of);

 private:
  void submit(std::size_t batch, Interval route);
  Operation take_turn(const Turn& turn, const std::optional<Operation>& arrival);
  Operation hand_over(const Buffer& from, const Buffer& to, const Operation& written);
  const Operation& note(Operation operation);
  void finish_oldest();
  void abandon() noexcept;

  transfer::Engine& transfers_;
  std::span<const Station> stations_;
  const std::function<void(const Turn&)>& issue_;
  const RunOptions& options_;
  std::uint64_t bytes_;

  std::vector<std::size_t> turns_;                // that each station has been given
  std::vector<std::optional<Operation>> latest_;  // of those
  std::deque<Operation> pending_;
};

}  // namespace hoist::shard
