// From hoist::Error to the exceptions of hoist.errors.
#include <exception>

#include "module.hpp"

namespace hoist::python {
namespace {

const char* exception_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "InvalidArgumentError";
    case ErrorCode::not_found: return "NotFoundError";
    case ErrorCode::bad_config: return "ConfigError";
    case ErrorCode::bad_file: return "BadFileError";
    case ErrorCode::budget_too_small: return "BudgetTooSmallError";
    case ErrorCode::unsupported: return "UnsupportedError";
    case ErrorCode::out_of_memory: return "OutOfMemoryError";
    case ErrorCode::io: return "InputOutputError";
    case ErrorCode::device_lost: return "DeviceLostError";
    case ErrorCode::cancelled: return "CancelledError";
    case ErrorCode::failed: break;
  }
  return "Error";
}

nb::object make_exception(ErrorCode code, const char* message) {
  return nb::module_::import_("hoist.errors").attr(exception_name(code))(text_to_python(message));
}

void translate(const std::exception_ptr& error, void*) {
  try {
    std::rethrow_exception(error);
  } catch (const Error&) {
    try {
      const nb::object exception = exception_of(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    } catch (nb::python_error& other) {
      other.restore();
    }
  }
}

}  // namespace

nb::object exception_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Raised& raised) {
    return nb::module_::import_("hoist._support").attr("twin")(raised.exception());
  } catch (const Error& own) {
    return make_exception(own.code(), own.what());
  } catch (const std::exception& other) {
    return make_exception(ErrorCode::failed, other.what());
  }
}

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace hoist::python
