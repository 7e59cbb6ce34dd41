// Every call copies its arguments, runs without the GIL but with an eye on signals, and copies its result.
#pragma once

#include <tuple>
#include <utility>

#include "python/convert.hpp"

namespace fascicle::python {

/// Runs Python's signal handlers, and throws what they raise.
void poll_signals();
/// Issues a UserWarning, and throws it if warnings are errors.
void warn_in_python(const std::string& text);
/// Throws inside such a handler, whose thread is in the middle of a call.
void refuse_in_handler();

/// Marks a call in progress. Once Python exits, it kills a daemon thread that asks for the GIL, which C++ frames do not
/// survive. So before that, `end_other_calls` has their calls raise SystemExit, and waits for them.
class InCall {
 public:
  InCall();
  InCall(const InCall&) = delete;
  InCall& operator=(const InCall&) = delete;
  ~InCall();
};
void end_other_calls();

template <typename Work>
auto released(std::uintptr_t stream, Work work) {
  const nb::gil_scoped_release gil;
  const Scope scope({.stream = reinterpret_cast<void*>(stream), .poll = poll_signals, .warn = warn_in_python});
  return work();
}

template <typename... Parameters, typename Function>
nb::object invoke(Function function, std::uintptr_t stream, const nb::args& given,
                  const std::vector<std::string_view>& names) {
  if (given.size() != sizeof...(Parameters)) throw nb::type_error("the wrong number of arguments");
  const InCall in_call;
  std::tuple<std::decay_t<Parameters>...> arguments;
  [[maybe_unused]] std::size_t i = 0;
  std::apply([&](auto&... each) { ((read({nb::object(given[i]), names.at(i)}, each), ++i), ...); }, arguments);
  const auto work = [&] { return std::apply(function, std::move(arguments)); };
  if constexpr (std::is_void_v<decltype(work())>) {
    released(stream, work);
    return nb::none();
  } else {
    auto result = released(stream, work);
    return made(result);
  }
}

/// `names` are those of the parameters, for errors.
template <typename Result, typename... Parameters>
auto function(Result (*called)(Parameters...), std::string_view names = "") {
  return [called, words = words_in(names)](const nb::args& given) {
    return invoke<Parameters...>(called, 0, given, words);
  };
}

/// In Python a method takes a CUDA stream before its own arguments.
template <typename Result, typename Self, typename... Parameters>
auto method(Result (*called)(Self&, Parameters...), std::string_view names = "") {
  return [called, words = words_in(names)](Self& self, std::uintptr_t stream, const nb::args& given) {
    refuse_in_handler();
    const auto of_self = [&](std::decay_t<Parameters>&&... each) { return called(self, std::move(each)...); };
    return invoke<Parameters...>(of_self, stream, given, words);
  };
}

}  // namespace fascicle::python
