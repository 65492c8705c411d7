// hoist.Lease and hoist.Weight. This is the path that every layer of every pass takes.
#include <functional>

#include "dlpack.hpp"
#include "module.hpp"
#include "progress.hpp"

namespace hoist::python {
namespace {

struct PyWeight : PyTensor {
  std::string name;
  bool is_patched = false;
};

struct PyLease {
  PyStream stream;
  Shared<Lease> lease;  ///< null once it is released

  [[nodiscard]] Whereabouts where() const { return {stream.device, stream.stream, lease, true}; }

  template <class Function>
  [[nodiscard]] auto call(const Function& function) const {
    if (!lease) refuse("the lease has ended");
    const Shared<Lease> kept = lease;
    return stream.device.owner().call([&](const Runtime&) { return function(*kept); });
  }
};

TensorView view_of_weight(const Weight& weight) {
  return {weight.buffer, weight.dtype, Shape(weight.shape.begin(), weight.shape.end())};
}

PyWeight wrap_weight(const PyLease& lease, const Weight& weight) {
  return {
      {share(view_of_weight(weight)), lease.where()}, std::string(weight.name), weight.is_patched};
}

/// Calls `take(model, group, stream)` with the group's name or position, whichever was given.
template <class Take>
nb::object take_lease(const PyModel& self, nb::handle group, nb::handle order, const Take& take) {
  const PyStream& stream =
      order.is_none() ? self.stream : unwrap<PyStream>(order, "stream", "a hoist.Stream");
  const auto by = [&](const auto& key) {
    return self.call([&](const Model& model) -> std::optional<Lease> {
      return take(model, key, *stream.stream);
    });
  };
  std::optional<Lease> lease = PyUnicode_Check(group.ptr())
                                   ? by(text_from(group, "group"))
                                   : by(count_from(group, "group", SIZE_MAX));
  return lease ? nb::cast(PyLease{stream, share(std::move(*lease))}) : nb::none();
}

/// The named weights, or all. They are ready for the lease's stream, and on the CPU for the caller.
std::vector<Weight> ready_weights(const PyLease& self, nb::handle names) {
  const auto wanted = from_python<std::optional<std::vector<std::string>>>(names, "names");
  const bool is_read_at_once =
      self.stream.device.info().host_addressable && !self.stream.is_running_here();
  return self.call([&](const Lease& lease) {
    std::vector<Weight> found = wanted ? std::vector<Weight>() : lease.weights();
    if (wanted) {
      found.reserve(wanted->size());
      for (const std::string& name : *wanted) found.push_back(lease[name]);
    }
    if (is_read_at_once) self.stream.stream->synchronize();
    return found;
  });
}

nb::list capsules_of(const PyLease& self, nb::handle names) {
  const dlpack::device device = dlpack_device_of(self.where());
  nb::list capsules;
  for (const Weight& weight : ready_weights(self, names)) {
    capsules.append(export_plain(view_of_weight(weight), device));
  }
  return capsules;
}

nb::tuple addresses_of(const PyLease& self, nb::handle names) {
  nb::list addresses;
  for (const Weight& weight : ready_weights(self, names)) {
    addresses.append(reinterpret_cast<std::uintptr_t>(
        weight.buffer.bytes() > 0 ? weight.buffer.data() : nullptr));
  }
  return nb::tuple(addresses);
}

/// A method of Lease that takes a weight's name.
template <class Method>
auto by_name(const PyLease& self, nb::handle name, Method method) {
  const std::string text = text_from(name, "name");
  return self.call([&](const Lease& lease) { return (lease.*method)(text); });
}

}  // namespace

void bind_leases(nb::module_& module, nb::class_<PyModel>& model) {
  using namespace nb::literals;

  nb::class_<PyWeight, PyTensor>(module, "Weight")
      .def_prop_ro("name", [](const PyWeight& self) { return to_python(self.name); })
      .def_ro("is_patched", &PyWeight::is_patched);

  nb::class_<PyLease> type(module, "Lease");
  def_closing(type, "release", [](PyLease& self) { self.lease.reset(); });
  type.def("__getitem__",
           [](const PyLease& self, nb::handle name) {
             return wrap_weight(self, by_name(self, name, &Lease::operator[]));
           })
      .def("weights",
           [](const PyLease& self) {
             nb::dict all;
             for (const Weight& weight : self.call(std::mem_fn(&Lease::weights))) {
               all[to_python(weight.name)] = wrap_weight(self, weight);
             }
             return all;
           })
      .def("capsules", capsules_of, optional_arg("names"))
      .def("addresses", addresses_of, optional_arg("names"))
      .def(
          "is_packed",
          [](const PyLease& self, nb::handle name) {
            return by_name(self, name, &Lease::is_packed);
          },
          "name"_a)
      .def(
          "held",
          [](const PyLease& self, nb::handle name) {
            return wrap_weight(self, by_name(self, name, &Lease::held));
          },
          "name"_a)
      .def(
          "packed",
          [](const PyLease& self, nb::handle name) {
            return PyQuantized{share(by_name(self, name, &Lease::packed)), self.where()};
          },
          "name"_a)
      .def_prop_ro("is_resident",
                   [](const PyLease& self) { return self.call(std::mem_fn(&Lease::is_resident)); })
      .def(
          "use_on",
          [](const PyLease& self, const PyStream& stream) {
            self.call([&](const Lease& lease) { lease.use_on(*stream.stream); });
          },
          "stream"_a);

  model
      .def(
          "lease",
          [](const PyModel& self, nb::handle group, nb::handle stream) {
            return take_lease(self, group, stream,
                              [](const Model& open, const auto& key, const Stream& on) {
                                return open.lease(key, on, until_interrupted());
                              });
          },
          "group"_a, optional_arg("stream"))
      .def(
          "try_lease",
          [](const PyModel& self, nb::handle group, nb::handle stream, nb::handle seconds) {
            constexpr Seconds slice(0.05);  // between looks at Ctrl-C
            for (Seconds left = duration_from(seconds, "timeout");; left -= slice) {
              nb::object lease = take_lease(
                  self, group, stream, [&](const Model& open, const auto& key, const Stream& on) {
                    return open.try_lease(key, on, std::min(left, slice));
                  });
              if (!lease.is_none() || left <= slice) return lease;
              heed_signals();
            }
          },
          "group"_a, optional_arg("stream"), "timeout"_a = 0.0);
}

}  // namespace hoist::python
