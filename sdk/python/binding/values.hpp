// Plain values to and from Python. Enumerators are their names, durations are seconds, and a
// described struct is the dataclass of its name in hoist.records.
#pragma once

#include <boost/describe.hpp>
#include <boost/mp11/algorithm.hpp>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

#include "gil.hpp"
#include "hoist/dtype.hpp"
#include "hoist/units.hpp"

namespace hoist::python {

/// Converts T where the general rules below do not, with `to` or `from` or both.
template <class T>
struct Special {};

template <class T>
inline constexpr const char* record_name = nullptr;

template <class T>
using FieldsOf = boost::describe::describe_members<T, boost::describe::mod_public>;

[[noreturn]] void refuse(const std::string& message);
[[noreturn]] void refuse_type(nb::handle value, std::string_view what, std::string_view expected);

/// Bytes that are not UTF-8 pass as they do in file names.
nb::object text_to_python(std::string_view text);
std::string text_from(nb::handle value, std::string_view what);
nb::object path_to_python(const std::filesystem::path& path);
std::filesystem::path path_from(nb::handle value, std::string_view what);
std::uint64_t count_from(nb::handle value, std::string_view what, std::uint64_t most);
/// A count of bytes, or a text such as "256MiB"; "75%" if there is a total.
std::uint64_t size_from(nb::handle value, std::string_view what,
                        std::optional<std::uint64_t> total = std::nullopt);
double number_from(nb::handle value, std::string_view what);
Seconds duration_from(nb::handle value, std::string_view what);
/// The elements of anything iterable but a text, and the (key, value) pairs of a mapping.
nb::list elements_from(nb::handle value, std::string_view what);
nb::list items_from(nb::handle value, std::string_view what);
nb::object make_record(const char* name, const nb::dict& fields);
void require_record(nb::handle value, std::string_view what, const char* name);

template <class T>
nb::object to_python(const T& value) {
  if constexpr (requires { Special<T>::to(value); }) {
    return Special<T>::to(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    return nb::cast(value.count());
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    return path_to_python(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return text_to_python(value);
  } else if constexpr (boost::describe::has_describe_enumerators<T>::value) {
    return text_to_python(boost::describe::enum_to_string(value, ""));
  } else if constexpr (std::is_enum_v<T>) {
    return text_to_python(name_of(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_python(*value) : nb::none();
  } else if constexpr (requires { typename T::mapped_type; }) {
    nb::dict all;
    for (const auto& [key, mapped] : value) all[to_python(key)] = to_python(mapped);
    return all;
  } else if constexpr (std::ranges::range<T>) {
    nb::list all;
    for (const auto& element : value) all.append(to_python(element));
    if constexpr (std::is_same_v<T, Shape>) return nb::tuple(all);
    return all;
  } else {
    nb::dict fields;
    boost::mp11::mp_for_each<FieldsOf<T>>(
        [&](auto field) { fields[field.name] = to_python(value.*field.pointer); });
    return make_record(record_name<T>, fields);
  }
}

/// `what` names the argument in an error.
template <class T>
T from_python(nb::handle value, std::string_view what) {
  if constexpr (requires { Special<T>::from(value, what); }) {
    return Special<T>::from(value, what);
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!PyBool_Check(value.ptr())) refuse_type(value, what, "True or False");
    return value.is(Py_True);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return size_from(value, what);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(count_from(value, what, std::numeric_limits<T>::max()));
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(number_from(value, what));
  } else if constexpr (std::is_same_v<T, Seconds>) {
    return duration_from(value, what);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    return path_from(value, what);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return text_from(value, what);

  } else if constexpr (requires(T optional) { optional.has_value(); }) {
    return value.is_none() ? T() : T(from_python<typename T::value_type>(value, what));
  } else if constexpr (requires { typename T::mapped_type; }) {
    T all;
    for (const nb::handle item : items_from(value, what)) {
      all.emplace(text_from(item[0], what), from_python<typename T::mapped_type>(item[1], what));
    }
    return all;
  } else if constexpr (std::ranges::range<T>) {
    const nb::list elements = elements_from(value, what);
    T all;
    all.reserve(elements.size());
    for (const nb::handle one : elements)
      all.push_back(from_python<typename T::value_type>(one, what));
    return all;
  } else {
    require_record(value, what, record_name<T>);
    T record{};
    boost::mp11::mp_for_each<FieldsOf<T>>([&](auto field) {
      auto& member = record.*field.pointer;
      member = from_python<std::remove_reference_t<decltype(member)>>(value.attr(field.name),
                                                                      field.name);
    });
    return record;
  }
}

/// Removes a keyword argument. None if it was not given.
nb::object take(nb::dict& keywords, const char* name);
/// Raises TypeError if any keyword is left.
void require_no_more(const nb::dict& keywords);

/// Takes the keyword arguments that name fields of T. One that is None keeps its default.
template <class T>
T take_options(nb::dict& keywords) {
  T options{};
  boost::mp11::mp_for_each<FieldsOf<T>>([&](auto field) {
    const nb::object value = take(keywords, field.name);
    auto& member = options.*field.pointer;
    if (!value.is_none())
      member = from_python<std::remove_reference_t<decltype(member)>>(value, field.name);
  });
  return options;
}

/// What `function` returns without the GIL, as a Python value.
template <class Function>
nb::object answer(const Function& function) {
  return to_python(without_gil(function));
}

template <>
struct Special<DType> {
  static DType from(nb::handle value, std::string_view what) {
    return parse_dtype(text_from(value, what));
  }
};

}  // namespace hoist::python

/// Makes a struct of namespace hoist convertible. Use it outside any namespace.
#define HOIST_RECORD(Type, name, ...)            \
  namespace hoist {                              \
  BOOST_DESCRIBE_STRUCT(Type, (), (__VA_ARGS__)) \
  }                                              \
  template <>                                    \
  inline constexpr const char* hoist::python::record_name<hoist::Type> = name
