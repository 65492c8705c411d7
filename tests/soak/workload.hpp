#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <random>

#include "hoist/hoist.hpp"
#include "soak/specimen.hpp"

namespace hoist::soak {

using Random = std::minstd_rand;

/// One runtime, whose models do not all fit. Any threads may call the steps at once, and each
/// throws if it finds a wrong byte or meets an error.
class Workload {
 public:
  Workload();

  /// Leases the layers of a model or of a new clone of it, mostly in their order.
  void run_pass(Random& random);
  /// Sends bytes from the host through two devices and back.
  void transfer(Random& random);
  /// Reloads the config with other budgets.
  void change_budgets(Random& random);
  /// Unloads a model, or puts a new one in its place, whoever is using it.
  void change_models(Random& random);

  /// After the last step: drops the models, and throws if any device memory stays reserved.
  void finish();

 private:
  struct Loaded {
    const Specimen* specimen;
    Model model;
    Adapter adapter;
  };

  [[nodiscard]] Loaded load(std::size_t slot, Random& random) const;
  [[nodiscard]] Loaded pick(Random& random);

  const std::array<Specimen, 3> specimens_{Specimen(0), Specimen(1), Specimen(2)};
  const Config config_;
  const Runtime runtime_{config_};
  const std::array<Device, 3> devices_{runtime_.device("sim:0"), runtime_.device("sim:1"),
                                       runtime_.device("cpu")};
  std::mutex mutex_;                            // guards slots_
  std::array<std::optional<Loaded>, 6> slots_;  // two for each device
};

}  // namespace hoist::soak
