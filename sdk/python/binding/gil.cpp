#include "gil.hpp"

#include <nanobind/stl/string.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <new>
#include <thread>

namespace hoist::python {
namespace {

struct Errand {
  const void* object;
  Destroy destroy;
  Errand* next;
};

std::atomic<Errand*> errands{nullptr};  // a stack without a lock, which a fork could inherit held
std::atomic<bool> is_leaving{false};
std::atomic<unsigned> current_generation{0};
thread_local int callback_depth = 0;

bool has_gil() noexcept { return !is_leaving && PyGILState_Check() != 0; }

void run_errands() noexcept {
  if (errands.load(std::memory_order_relaxed) == nullptr || callback_depth > 0) return;
  for (Errand* errand = errands.exchange(nullptr); errand != nullptr;) {
    errand->destroy(errand->object);
    delete std::exchange(errand, errand->next);
  }
}

/// Before 3.14, Python ends a thread that wants the GIL during shutdown by unwinding its stack, and
/// in C++ frames that aborts the process. Such a thread sleeps instead, as it does since.
template <class Function>
auto or_sleep(const Function& function) noexcept {
  try {
    return function();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void drop_reference(const void* object) {
  or_sleep([&] { Py_DecRef(static_cast<PyObject*>(const_cast<void*>(object))); });
}

std::string summary_of(const nb::python_error& error) {
  return nb::cast<std::string>(
      nb::module_::import_("hoist._support").attr("summary")(error.value()));
}

}  // namespace

WithoutGil::~WithoutGil() {
  or_sleep([&] { PyEval_RestoreThread(state_); });
  run_errands();
}

WithGil::WithGil() {
  if (is_leaving) throw Error(ErrorCode::cancelled, "Python is exiting");
  state_ = or_sleep(PyGILState_Ensure);
  ++callback_depth;
}

WithGil::~WithGil() {
  PyGILState_Release(state_);  // may destroy this thread's Python objects
  --callback_depth;
}

bool WithGil::is_in_callback() noexcept { return callback_depth > 0; }

void postpone(const void* object, Destroy destroy) noexcept {
  if (is_leaving) return;
  auto* errand = new (std::nothrow) Errand{object, destroy, nullptr};
  if (errand == nullptr) return;
  Errand* first = errands.load();
  do {
    errand->next = first;
  } while (!errands.compare_exchange_weak(first, errand));
  // The next call of Hoist would run it. This is for a program that makes none.
  if (first == nullptr) Py_AddPendingCall([](void*) { return run_errands(), 0; }, nullptr);
}

Disposal::Disposal(Destroy destroy) noexcept : destroy_(destroy), generation_(current_generation) {}

void Disposal::operator()(const void* object) const noexcept {
  if (generation_ != current_generation) return;
  if (!has_gil()) return destroy_(object);
  without_gil([&] { destroy_(object); });
}

Kept keep(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            has_gil() ? drop_reference(kept) : postpone(kept, drop_reference);
          }};
}

Raised::Raised(const nb::python_error& error)
    : Error(ErrorCode::failed, summary_of(error)), exception_(keep(error.value())) {}

Callback::Callback(nb::handle function, const char* what) : function_(keep(function)) {
  if (PyCallable_Check(function.ptr()) == 0) {
    throw nb::type_error((std::string(what) + " must be callable").c_str());
  }
}

nb::object Callback::operator()(const nb::tuple& arguments) const {
  PyObject* result =
      or_sleep([&] { return PyObject_CallObject(function_.get(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void heed_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void watch_forks() {
  if (pthread_atfork(nullptr, nullptr, abandon_handles) != 0) throw std::bad_alloc();
}

void abandon_handles() noexcept { ++current_generation; }

void leave_interpreter() noexcept {
  run_errands();
  is_leaving = true;
}

}  // namespace hoist::python
