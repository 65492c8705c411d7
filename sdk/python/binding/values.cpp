#include "values.hpp"

#include <cmath>

#include "hoist/text.hpp"

namespace hoist::python {
namespace {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string string_of_bytes(nb::handle bytes) {
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

nb::object record_type(const char* name) { return nb::module_::import_("hoist").attr(name); }

}  // namespace

void refuse(const std::string& message) { throw Error(ErrorCode::invalid_argument, message); }

void refuse_type(nb::handle value, std::string_view what, std::string_view expected) {
  const std::string message = std::string(what) + ": expected " + std::string(expected) + ", not " +
                              Py_TYPE(value.ptr())->tp_name;
  throw nb::type_error(message.c_str());
}

nb::object text_to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

std::string text_from(nb::handle value, std::string_view what) {
  if (!PyUnicode_Check(value.ptr())) refuse_type(value, what, "a str");
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size)) return {text, text + size};
  PyErr_Clear();
  return string_of_bytes(
      checked(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogateescape")));
}

nb::object path_to_python(const std::filesystem::path& path) {
  return nb::module_::import_("pathlib").attr("Path")(
      checked(PyUnicode_DecodeFSDefault(path.c_str())));
}

std::filesystem::path path_from(nb::handle value, std::string_view what) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(value.ptr(), static_cast<void*>(&bytes)) != 0)
    return string_of_bytes(nb::steal(bytes));
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  refuse_type(value, what, "a path");
}

std::uint64_t count_from(nb::handle value, std::string_view what, std::uint64_t most) {
  if (PyIndex_Check(value.ptr()) == 0 || PyBool_Check(value.ptr()))
    refuse_type(value, what, "an int");
  const nb::object integer = checked(PyNumber_Index(value.ptr()));
  std::uint64_t count = 0;
  if (!nb::try_cast(integer, count) || count > most) {
    refuse(std::string(what) + ": " + nb::repr(integer).c_str() + " is not from 0 to " +
           std::to_string(most));
  }
  return count;
}

std::uint64_t size_from(nb::handle value, std::string_view what,
                        std::optional<std::uint64_t> total) {
  if (!PyUnicode_Check(value.ptr())) return count_from(value, what, UINT64_MAX);
  try {
    return parse_size(text_from(value, what), total);
  } catch (const Error& error) {
    refuse(std::string(what) + ": " + error.what());
  }
}

double number_from(nb::handle value, std::string_view what) {
  double number = 0;
  if (!nb::try_cast(value, number)) refuse_type(value, what, "a number");
  return number;
}

Seconds duration_from(nb::handle value, std::string_view what) {
  const double seconds = number_from(value, what);
  if (!(seconds >= 0))
    refuse(std::string(what) + ": " + nb::repr(value).c_str() + " is not a duration");
  return Seconds(seconds);
}

nb::list elements_from(nb::handle value, std::string_view what) {
  const bool is_iterable =
      Py_TYPE(value.ptr())->tp_iter != nullptr || PySequence_Check(value.ptr()) != 0;
  if (!is_iterable || PyUnicode_Check(value.ptr()) || PyBytes_Check(value.ptr())) {
    refuse_type(value, what, "a sequence");
  }
  return nb::list(value);
}

nb::list items_from(nb::handle value, std::string_view what) {
  if (!nb::hasattr(value, "items")) refuse_type(value, what, "a mapping");
  return nb::list(value.attr("items")());
}

nb::object make_record(const char* name, const nb::dict& fields) {
  return record_type(name)(**fields);
}

void require_record(nb::handle value, std::string_view what, const char* name) {
  if (!nb::isinstance(value, record_type(name)))
    refuse_type(value, what, std::string("a hoist.") + name);
}

nb::object take(nb::dict& keywords, const char* name) {
  return keywords.attr("pop")(name, nb::none());
}

void require_no_more(const nb::dict& keywords) {
  if (keywords.empty()) return;
  const std::string name = printable(text_from((*keywords.begin()).first, "keyword"));
  throw nb::type_error(("unexpected keyword argument '" + name + "'").c_str());
}

}  // namespace hoist::python
