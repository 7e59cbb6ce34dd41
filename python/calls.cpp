#include "python/calls.hpp"

#include <chrono>
#include <thread>

namespace fascicle::python {
namespace {

thread_local bool in_handler = false;

// The GIL guards these.
int calls_in_progress = 0;
std::optional<std::thread::id> exiting_thread;

void raise_if_exiting() {
  if (!exiting_thread || exiting_thread == std::this_thread::get_id()) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

/// Runs Python's code in the middle of a call. `handler` gives 0 unless that has raised.
template <typename Handler>
void in_python(Handler handler) {
  const nb::gil_scoped_acquire gil;
  if (!gil) return;
  raise_if_exiting();
  const bool outer = std::exchange(in_handler, true);
  const int status = handler();
  in_handler = outer;
  if (status != 0) throw nb::python_error();
}

}  // namespace

void poll_signals() { in_python(PyErr_CheckSignals); }

void warn_in_python(const std::string& text) {
  in_python([&] { return PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", text.c_str()); });
}

void refuse_in_handler() {
  if (!in_handler) return;
  throw std::runtime_error("a signal handler cannot use a batch in the middle of a call; let it raise, or set a flag");
}

InCall::InCall() {
  raise_if_exiting();
  ++calls_in_progress;
}

InCall::~InCall() { --calls_in_progress; }

void end_other_calls() {
  using namespace std::chrono_literals;
  exiting_thread = std::this_thread::get_id();
  // A callback may be blocked for good.
  for (auto left = 5000ms; calls_in_progress > 0 && left > 0ms; left -= 5ms) {
    const nb::gil_scoped_release gil;
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace fascicle::python
