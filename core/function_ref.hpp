#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace gridstream {

template <class Signature>
class FunctionRef;

/// A callback parameter that never allocates. It does not own the callable, so it is never stored.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)  // NOLINT(google-explicit-constructor): converts like std::function
      : callable_(std::addressof(callable)), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace gridstream
