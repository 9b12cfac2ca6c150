#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <mutex>
#include <span>

#include "gridstream/error.hpp"

// What the files of the module share.

namespace gridstream::python {

template <class Cell>
using HostArray = nanobind::ndarray<Cell, nanobind::c_contig, nanobind::device::cpu>;

/// A copy, for numpy.frombuffer.
template <class Item>
nanobind::bytearray bytes_of(std::span<const Item> items) {
  return nanobind::bytearray(items.data(), items.size_bytes());
}

/// Two Python threads may reach one object while the GIL is let go.
template <class Value>
struct Exclusive {
  template <class Action>
  auto use(Action action) {
    const std::unique_lock lock{*mutex, std::try_to_lock};
    if (!lock)
      throw Error{ErrorCode::misuse, "another thread is using this stream or writer; give each thread its own"};
    return action(value);
  }

  Value value;
  std::shared_ptr<std::mutex> mutex = std::make_shared<std::mutex>();
};

}  // namespace gridstream::python
