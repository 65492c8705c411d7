#pragma once

#include "hoist/progress.hpp"
#include "values.hpp"

namespace hoist::python {

/// Ends a job at Ctrl-C, and tells the user's function, unless that is None, how far it is.
OnProgress progress_from(nb::handle function);
/// The same without a function.
const OnProgress& until_interrupted();

template <>
struct Special<OnProgress> {
  static OnProgress from(nb::handle value, std::string_view) { return progress_from(value); }
};

}  // namespace hoist::python
