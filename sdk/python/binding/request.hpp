#pragma once

#include <optional>

#include "handles.hpp"

namespace hoist::python {

/// The arguments of Runtime.load and its like.
struct Request {
  /// Takes the keywords that are options of a model, and leaves the others.
  Request(const PyRuntime& runtime, nb::handle source, nb::handle place, nb::dict& keywords);

  Checkpoint checkpoint;
  std::optional<Device> device;  ///< empty to place it by its role
  ModelOptions options;
};

}  // namespace hoist::python
