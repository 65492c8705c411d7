// hoist.Checkpoint.
#include "module.hpp"
#include "progress.hpp"

HOIST_RECORD(Quantization, "Quantization", layout, shape, original_dtype, companions,
             full_precision_product);

HOIST_RECORD(ConvertResult, "ConvertResult", file_bytes, converted, copied, warnings);

namespace hoist::python {

template <>
struct Special<const TensorInfo*> {
  static nb::object to(const TensorInfo* companion) { return to_python(companion->name); }
};

namespace {

const TensorInfo& stored_tensor(const Checkpoint& checkpoint, nb::handle name) {
  const std::string text = text_from(name, "name");
  const TensorInfo* found = checkpoint.find(text);
  if (found == nullptr) {
    throw Error(ErrorCode::not_found, printable(checkpoint.path().string()) +
                                          ": there is no tensor \"" + printable(text) + "\"");
  }
  return *found;
}

Checkpoint over_arrays(nb::handle arrays, nb::handle metadata) {
  std::vector<MemoryTensor> tensors;
  auto views = std::make_shared<std::vector<Shared<TensorView>>>();
  for (const nb::handle item : items_from(arrays, "tensors")) {
    const std::string name = text_from(item[0], "tensors");
    const std::string what = "tensor \"" + printable(name) + "\"";
    const PyTensor tensor = PyTensor::from(item[1], what, nullptr);
    if (tensor.where.device) refuse(what + ": it must lie in the host's memory");
    if (!tensor.is_dense())
      refuse(what + ": it must be dense and row-major; pass a contiguous copy");
    tensors.push_back({name, tensor.view->dtype(), tensor.view->shape(), tensor.view->host()});
    views->push_back(tensor.view);
  }
  return Checkpoint::from_memory(
      std::move(tensors), views,
      from_python<std::optional<Metadata>>(metadata, "metadata").value_or(Metadata()));
}

Checkpoint with_joined(const Checkpoint& self, nb::handle tensors) {
  std::vector<JoinedTensor> joined;
  for (const nb::handle item : items_from(tensors, "tensors")) {
    const std::string name = text_from(item[0], "tensors");
    JoinedTensor& tensor = joined.emplace_back(name, from_python<Shape>(item[1][0], name));
    for (const nb::handle piece : elements_from(item[1][1], name)) {
      tensor.pieces.push_back({text_from(piece[0], name), count_from(piece[1], name, UINT64_MAX),
                               count_from(piece[2], name, UINT64_MAX)});
    }
  }
  return self.with_joined(joined);
}

PyTensor read_stored(const Checkpoint& self, nb::handle name) {
  constexpr std::uint64_t step = 16 * mib;  // between looks at Ctrl-C
  const TensorInfo& stored = stored_tensor(self, name);
  PyTensor tensor = PyTensor::on_host(stored.dtype, stored.shape);
  const std::span into(const_cast<std::byte*>(tensor.view->host().data()), stored.bytes);
  for (std::uint64_t offset = 0; offset < stored.bytes; offset += step) {
    without_gil([&] {
      self.read(stored, offset, into.subspan(offset, std::min(step, stored.bytes - offset)));
    });
    heed_signals();
  }
  return tensor;
}

}  // namespace

Checkpoint checkpoint_from(nb::handle value, std::string_view what) {
  if (nb::isinstance<Checkpoint>(value)) return nb::cast<Checkpoint>(value);
  const std::filesystem::path path = path_from(value, what);
  return without_gil([&] { return Checkpoint::open(path); });
}

void bind_checkpoints(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<Checkpoint>(module, "Checkpoint")
      .def_static(
          "open", [](nb::handle path) { return checkpoint_from(path, "path"); }, "path"_a)
      .def_static("from_memory", over_arrays, "tensors"_a, optional_arg("metadata"))
      .def_prop_ro("path", [](const Checkpoint& self) { return to_python(self.path()); })
      .def_prop_ro("files", [](const Checkpoint& self) { return to_python(self.files()); })
      .def_prop_ro("tensors", [](const Checkpoint& self) { return to_python(self.tensors()); })
      .def_prop_ro("metadata", [](const Checkpoint& self) { return to_python(self.metadata()); })
      .def_prop_ro("warnings", [](const Checkpoint& self) { return to_python(self.warnings()); })
      .def("__repr__",
           [](const Checkpoint& self) {
             return to_python("<hoist.Checkpoint " + printable(self.path().string()) + ">");
           })
      .def("__contains__",
           [](const Checkpoint& self, nb::handle name) {
             return self.find(text_from(name, "name")) != nullptr;
           })
      .def(
          "find",
          [](const Checkpoint& self, nb::handle name) {
            const TensorInfo* found = self.find(text_from(name, "name"));
            return found != nullptr ? to_python(*found) : nb::none();
          },
          "name"_a)
      .def(
          "original_of",
          [](const Checkpoint& self, nb::handle name) {
            return to_python(self.original_of(stored_tensor(self, name)).name);
          },
          "name"_a)
      .def(
          "role_of",
          [](const Checkpoint& self, nb::handle name) {
            return to_python(self.role_of(stored_tensor(self, name)));
          },
          "name"_a)
      .def(
          "quantization_of",
          [](const Checkpoint& self, nb::handle name) {
            const Quantization* found = self.quantization_of(stored_tensor(self, name));
            return found != nullptr ? to_python(*found) : nb::none();
          },
          "name"_a)
      .def("with_joined", with_joined, "tensors"_a)
      .def("read", read_stored, "name"_a)
      .def(
          "load",
          [](const Checkpoint& self, nb::handle function) {
            const OnProgress on_progress = progress_from(function);
            return without_gil([&] { return self.load(0, on_progress); });
          },
          optional_arg("on_progress"))
      .def(
          "convert",
          [](const Checkpoint& self, nb::handle file, nb::handle to, nb::handle function) {
            const std::filesystem::path path = path_from(file, "file");
            const std::string form = text_from(to, "to");
            const ConvertOptions options{.on_progress = progress_from(function)};
            return answer([&] { return convert(self, path, form, options); });
          },
          "file"_a, "to"_a, optional_arg("on_progress"))
      .def("group_by_layer", [](const Checkpoint& self) {
        nb::dict groups;
        for (const Group& group : group_by_layer(self))
          groups[to_python(group.name)] = to_python(group.tensors);
        return groups;
      });
}

}  // namespace hoist::python
