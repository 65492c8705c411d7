#include "progress.hpp"

namespace hoist::python {

OnProgress progress_from(nb::handle function) {
  if (function.is_none()) return until_interrupted();
  return [call = Callback(function, "on_progress")](const Progress& progress) {
    return with_gil([&] {
      heed_signals();
      return !call(nb::make_tuple(progress.done_bytes, progress.total_bytes)).is(Py_False);
    });
  };
}

const OnProgress& until_interrupted() {
  static const OnProgress heed = [](const Progress&) {
    with_gil(heed_signals);
    return true;
  };
  return heed;
}

}  // namespace hoist::python
