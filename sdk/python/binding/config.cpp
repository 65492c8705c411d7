// hoist.Config, and sizes as people write them.
#include "module.hpp"

HOIST_RECORD(ConfigProblem, "ConfigProblem", origin, key, message, suggestion, is_warning);
HOIST_RECORD(Setting, "Setting", key, value, origin);
HOIST_RECORD(Reload, "Reload", applied, at_next_load, at_restart);

namespace hoist::python {

template <>
struct Special<ConfigOrigin> {
  static nb::object to(const ConfigOrigin& origin) { return to_python(to_string(origin)); }
};

namespace {

void set_key(Config& config, nb::handle key, nb::handle value) {
  const std::string name = text_from(key, "key");
  if (nb::hasattr(value, "items")) {
    for (const nb::handle item : items_from(value, name)) {
      set_key(config, text_to_python(name + "." + text_from(item[0], name)), item[1]);
    }
  } else {
    config.set(name,
               text_from(nb::module_::import_("hoist._support").attr("setting")(key, value), name));
  }
}

Config with_settings(Config config, nb::handle settings) {
  if (settings.is_none()) return config;
  for (const nb::handle item : items_from(settings, "settings")) set_key(config, item[0], item[1]);
  return config;
}

Config next_config(const PyRuntime& runtime, nb::handle given) {
  if (nb::isinstance<Config>(given)) return nb::cast<Config>(given);
  const Config current = runtime.call([](const Runtime& open) { return open.config(); });
  return given.is_none() ? current.reread() : with_settings(current, given);
}

}  // namespace

Config config_from(nb::handle value) {
  if (nb::isinstance<Config>(value)) return nb::cast<Config>(value);
  return with_settings(Config::from_environment(), value);
}

void bind_config(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;
  using Self = nb::pointer_and_handle<Config>;

  nb::class_<Config>(module, "Config")
      .def(
          "__init__",
          [](Config* self, nb::handle settings) { new (self) Config(with_settings({}, settings)); },
          optional_arg("settings"))
      .def_static(
          "from_environment",
          [](nb::handle file) {
            return Config::from_environment(
                from_python<std::optional<std::filesystem::path>>(file, "file"));
          },
          optional_arg("file"))
      .def(
          "read_file",
          [](Self self, nb::handle file) {
            self.p->read_file(path_from(file, "file"));
            return nb::borrow(self.h);
          },
          "file"_a)
      .def(
          "read_text",
          [](Self self, nb::handle toml) {
            self.p->read_text(text_from(toml, "toml"));
            return nb::borrow(self.h);
          },
          "toml"_a)
      .def(
          "set",
          [](Self self, nb::handle key, nb::handle value) {
            Config changed = *self.p;
            set_key(changed, key, value);
            *self.p = changed;
            return nb::borrow(self.h);
          },
          "key"_a, "value"_a)
      .def("show", [](const Config& self) { return to_python(self.show()); })
      .def("to_toml", [](const Config& self) { return to_python(self.to_toml()); })
      .def_static(
          "check",
          [](nb::handle file) {
            const std::filesystem::path path = path_from(file, "file");
            return answer([&] { return Config::check(path); });
          },
          "file"_a);

  runtime
      .def("config",
           [](const PyRuntime& self) {
             return self.call([](const Runtime& open) { return open.config(); });
           })
      .def(
          "reload",
          [](const PyRuntime& self, nb::handle given) {
            const Config config = next_config(self, given);
            return to_python(self.call([&](const Runtime& open) { return open.reload(config); }));
          },
          optional_arg("config"));

  module.def(
      "parse_size",
      [](nb::handle size, nb::handle total) {
        return size_from(size, "size", from_python<std::optional<std::uint64_t>>(total, "total"));
      },
      "size"_a, optional_arg("total"));
  module.def(
      "format_size",
      [](nb::handle bytes) { return to_python(format_size(size_from(bytes, "bytes"))); },
      "bytes"_a);
}

}  // namespace hoist::python
