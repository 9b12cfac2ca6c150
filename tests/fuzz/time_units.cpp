#include "readers/cf/time/time_units.hpp"

#include <cstdlib>
#include <cstring>

/// A calendar, a value, then the units. A time that is accepted survives the way to a date and back.
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
  using namespace gridstream;
  double value = 0;
  constexpr std::size_t kPrefix = 1 + sizeof value;
  if (size < kPrefix) return 0;
  const auto calendar = static_cast<Calendar>(data[0] % 6);
  std::memcpy(&value, data + 1, sizeof value);
  const auto units = TimeUnits::parse({reinterpret_cast<const char*>(data) + kPrefix, size - kPrefix}, calendar);
  const auto precision = static_cast<TimeUnits::Precision>(data[0] / 6 % 3);
  const auto time = units ? units->decode(value, precision) : std::nullopt;
  if (time && to_time(to_date(*time, calendar), calendar) != time) std::abort();
  return 0;
}
