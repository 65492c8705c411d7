// hoist.Trace, and the methods of Runtime that report what it does.
#include <array>
#include <functional>

#include "module.hpp"

HOIST_RECORD(Trace::Track, "Track", device, name);
HOIST_RECORD(Trace::Span, "Span", track, activity, name, model, start, duration, bytes, resumes);
HOIST_RECORD(Trace::Stall, "Stall", track, cause, group, model, start, duration);
HOIST_RECORD(Trace::Counter, "Counter", device, name, model, samples);
HOIST_RECORD(Verdict, "Verdict", device, bound_by, summary, advice, start, end, computing, stalled,
             idle, stalled_by, copying, bytes_copied, reading, bytes_read);
HOIST_RECORD(StallTotal, "StallTotal", count, time);
HOIST_RECORD(DeviceMetrics, "DeviceMetrics", info, memory, queue, bytes_copied, link_bandwidth,
             stalls, is_lost);
HOIST_RECORD(Metrics, "Metrics", devices, host_memory, host_queue, models, is_tracing,
             dropped_events, dropped_messages);

namespace hoist::python {

template <class T>
struct Special<std::array<T, stall_causes.size()>> {
  static nb::object to(const std::array<T, stall_causes.size()>& figures) {
    nb::dict by_cause;
    for (std::size_t i = 0; i < figures.size(); ++i)
      by_cause[to_python(stall_causes[i])] = to_python(figures[i]);
    return by_cause;
  }
};

template <>
struct Special<Trace::Counter::Sample> {
  static nb::object to(const Trace::Counter::Sample& sample) {
    return nb::make_tuple(sample.time.count(), sample.bytes);
  }
};

void bind_traces(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;

  nb::class_<Trace>(module, "Trace")
      .def_prop_ro("tracks", [](const Trace& self) { return to_python(self.tracks); })
      .def_prop_ro("spans", [](const Trace& self) { return to_python(self.spans); })
      .def_prop_ro("stalls", [](const Trace& self) { return to_python(self.stalls); })
      .def_prop_ro("counters", [](const Trace& self) { return to_python(self.counters); })
      .def_prop_ro("simulated", [](const Trace& self) { return to_python(self.simulated); })
      .def_ro("dropped", &Trace::dropped)
      .def("verdicts", [](const Trace& self) { return answer([&] { return judge(self); }); })
      .def(
          "write",
          [](const Trace& self, nb::handle file) {
            const std::filesystem::path path = path_from(file, "file");
            without_gil([&] { write_trace(self, path); });
          },
          "file"_a);

  runtime
      .def("start_trace",
           [](const PyRuntime& self) { self.call(std::mem_fn(&Runtime::start_trace)); })
      .def("stop_trace",
           [](const PyRuntime& self) { return self.call(std::mem_fn(&Runtime::stop_trace)); })
      .def("trace", [](const PyRuntime& self) { return self.call(std::mem_fn(&Runtime::trace)); })
      .def("metrics",
           [](const PyRuntime& self) {
             return to_python(self.call(std::mem_fn(&Runtime::metrics)));
           })
      .def("prometheus",
           [](const PyRuntime& self) {
             return to_python(
                 self.call([](const Runtime& open) { return to_prometheus(open.metrics()); }));
           })
      .def("flush_log", [](const PyRuntime& self) { self.call(std::mem_fn(&Runtime::flush_log)); });
}

}  // namespace hoist::python
