#include "shard/scatter.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "shard/fanout.hpp"
#include "transfer/issuer.hpp"

namespace hoist::shard {
namespace {

using Spot = transfer::Engine::Spot;

std::vector<double> weights_for(const std::vector<Recipient>& recipients, const ShardOptions& how) {
  if (!how.weights.empty()) {
    if (how.by_capacity) fail(ErrorCode::invalid_argument, "give weights or by_capacity, not both");
    if (how.weights.size() != recipients.size()) {
      fail(ErrorCode::invalid_argument, "there are {} weights for {} devices", how.weights.size(),
           recipients.size());
    }
    return how.weights;
  }
  std::vector<double> weights(recipients.size(), 1);
  if (!how.by_capacity) return weights;
  std::ranges::transform(recipients, weights.begin(), [](const Recipient& recipient) {
    // Full devices count alike, and their allocation then has the figures for the error.
    const MemoryStats memory = recipient.device.memory();
    const std::uint64_t room =
        memory.budget_bytes - std::min(memory.active_bytes, memory.budget_bytes);
    return static_cast<double>(std::max<std::uint64_t>(room, 1));
  });
  return weights;
}

/// The routes of a view to every device.
class Broadcast {
 public:
  Broadcast(transfer::Engine& engine, const TensorView& from,
            const std::vector<Recipient>& recipients)
      : engine_(&engine),
        from_(&from),
        recipients_(&recipients),
        bytes_(bytes_of(from.dtype(), from.shape())),
        home_(transfer::Address::of(from.buffer()).device()),
        fanout_{.devices = recipients.size(),
                .kind = Access::file(from) ? Fanout::Source::file
                        : home_ != nullptr ? Fanout::Source::device
                                           : Fanout::Source::host,
                .cost = [this](std::size_t one, std::size_t other) { return cost(one, other); }} {}
  Broadcast(const Broadcast&) = delete;
  Broadcast& operator=(const Broadcast&) = delete;
  ~Broadcast() = default;

  /// `places` has a view on each device. Returns the routes in words.
  std::string ship(std::vector<TensorView> places, std::vector<Shipment>& shipments) {
    places.push_back(*from_);
    std::vector<Delivery> deliveries = plan_deliveries(fanout_);
    if (deliveries.front().to == fanout_.relay()) {
      try {
        places.emplace_back(recipients_->front().device.allocate_host(bytes_), from_->dtype(),
                            from_->shape());
      } catch (const Error& error) {
        if (error.code() != ErrorCode::out_of_memory) throw;
        fanout_.has_relay = false;
        deliveries = plan_deliveries(fanout_);
      }
    }
    std::string routes;
    for (const auto [one, other] : deliveries) {
      shipments.push_back({places[one], places[other]});
      routes += fmt::format("{}{} to {}", routes.empty() ? "" : ", ", name(one), name(other));
    }
    return routes;
  }

 private:
  [[nodiscard]] const backend::Device* device_at(std::size_t place) const {
    if (place < fanout_.devices) return (*recipients_)[place].backend;
    return place == fanout_.source() ? home_ : nullptr;
  }

  [[nodiscard]] bool is_file(std::size_t place) const {
    return place == fanout_.source() && fanout_.kind == Fanout::Source::file;
  }

  [[nodiscard]] std::string name(std::size_t place) const {
    if (const backend::Device* device = device_at(place)) return device->id();
    return is_file(place) ? "file" : "host";
  }

  /// Every plan reads the file once, so that counts as free, and is not measured.
  Seconds cost(std::size_t one, std::size_t other) {
    if (is_file(one) && other == fanout_.relay()) return {};
    const auto [known, is_new] = costs_.try_emplace({one, other});
    if (is_new) known->second = engine_->predict(spot(one, other), spot(other, one), bytes_);
    return known->second;
  }

  [[nodiscard]] Spot spot(std::size_t place, std::size_t other_end) const {
    const backend::Device* user = device_at(other_end);
    const bool is_relay_pinned =
        place == fanout_.relay() && user != nullptr &&
        user->description().pin_domain == recipients_->front().backend->description().pin_domain;
    return {.device = device_at(place), .is_pinned = is_relay_pinned || is_file(place)};
  }

  transfer::Engine* engine_;
  const TensorView* from_;
  const std::vector<Recipient>* recipients_;
  std::uint64_t bytes_;
  const backend::Device* home_;
  Fanout fanout_;
  std::map<std::pair<std::size_t, std::size_t>, Seconds> costs_;
};

/// A shipment that reads what an earlier one writes goes behind it, as any copy does.
Operation send_off(transfer::Engine& engine, const std::vector<Shipment>& shipments,
                   const OperationOptions& options) {
  std::vector<Operation> copies;
  copies.reserve(shipments.size());
  try {
    for (const auto& [from, to] : shipments) {
      copies.push_back(engine.copy(from, to, transfer::ordered(options, from, &to)));
    }
  } catch (...) {
    // The caller gets no operation to wait for before it frees the source.
    for (const Operation& copy : copies) copy.cancel();
    for (const Operation& copy : copies) engine.scheduler().await(*Access::node(copy));
    throw;
  }
  return engine.scheduler().barrier(copies);
}

/// Of parts that several pieces have, the one on the target's device is taken, or else the first.
void add_returns(const ShardPlan& plan, const std::vector<NamedTensors>& pieces, const Whole& to,
                 const Whole::Part& part, std::vector<Shipment>& shipments) {
  const auto home = [](const TensorView& view) {
    return transfer::Address::of(view.buffer()).device();
  };
  std::optional<Shipment> shared;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Window window = to.window(part, plan, i);
    const auto held = pieces[i].find(part.name);
    if (held == pieces[i].end() || held->second.bytes() != window.part.bytes ||
        pieces[i].size() != to.parts().size()) {
      fail(ErrorCode::invalid_argument,
           "cannot gather piece {}: its parts are not those of the target, whose {} is {} {}", i,
           part.name, name_of(part.view.dtype()), format_shape(part.view.shape()));
    }
    const Shipment shipment{window.in(held->second), window.view};
    if (!window.is_shared) {
      shipments.push_back(shipment);
    } else if (!shared || home(shipment.from) == home(shipment.to)) {
      shared = shipment;
    }
  }
  if (shared) shipments.push_back(*shared);
}

}  // namespace

Sharded<NamedTensors> scatter(transfer::Engine& engine, const Whole& from,
                              const std::vector<Recipient>& recipients, const ShardOptions& how,
                              const OperationOptions& options) {
  ShardPlan plan =
      plan_shards(from.shape(), weights_for(recipients, how), how.by, how.dimension, from.blocks());
  std::vector<NamedTensors> pieces(recipients.size());
  std::vector<Shipment> shipments;
  for (const Whole::Part& part : from.parts()) {
    std::vector<TensorView> replicas;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Window window = from.window(part, plan, i);
      const Tensor held = Tensor::empty(window.part.dtype, window.part.shape, recipients[i].device);
      pieces[i].emplace(part.name, held);
      if (plan.by == ShardBy::replicate) {
        replicas.push_back(held.view());
      } else {
        shipments.push_back({window.view, window.in(held)});
      }
    }
    if (replicas.empty()) continue;
    const std::string routes =
        Broadcast(engine, part.view, recipients).ship(std::move(replicas), shipments);
    if (&part == &from.parts().front()) plan.reason += "; " + routes;
  }

  std::vector<Device> devices;
  devices.reserve(recipients.size());
  for (const Recipient& recipient : recipients) devices.push_back(recipient.device);
  return {std::move(plan), std::move(devices), std::move(pieces),
          send_off(engine, shipments, options), from.stored()};
}

Operation gather(transfer::Engine& engine, const ShardPlan& plan,
                 const std::vector<NamedTensors>& pieces, const Whole& to,
                 OperationOptions options) {
  std::vector<Shipment> shipments;
  for (const Whole::Part& part : to.parts()) {
    if (!part.view.is_writable()) {
      fail(ErrorCode::invalid_argument, "cannot gather into a read-only view");
    }
    add_returns(plan, pieces, to, part, shipments);
  }
  return ship_together(engine, shipments, std::move(options));
}

Operation ship_together(transfer::Engine& engine, const std::vector<Shipment>& shipments,
                        OperationOptions options) {
  for (const auto& [source, target] : shipments) {
    options = transfer::ordered(std::move(options), source, &target);
  }
  const auto start = [&engine, shipments](const std::shared_ptr<schedule::Composite>& whole) {
    const std::uint8_t priority = whole->priority();
    for (const auto& [source, target] : shipments) {
      const Operation copy = engine.copy(source, target, {.priority = priority});
      whole->scheduler().submit([] {}, {.priority = priority, .after = {copy}}, whole.get());
    }
  };
  return engine.scheduler().compose({}, start, options);
}

}  // namespace hoist::shard
