#include "readers/formats/grib/packing/complex_packing.hpp"

#include <array>
#include <limits>

#include "readers/formats/grib/framing/octets.hpp"

namespace gridstream::grib {
namespace {

constexpr Index kWidestBits = 32;

[[noreturn]] void fail_complex() { throw DamagedBytes{"its complex packing is corrupt"}; }

/// Undoes spatial differences of order 0, 1 or 2. The arithmetic wraps round, whatever a damaged message holds.
class Summer {
 public:
  /// Takes the first values and the least difference from the start of `data`.
  Summer(std::string_view section, std::string_view& data) {
    if (unsigned_at(section, 10, 2) != 3) return;
    order_ = unsigned_at(section, 48);
    const Index octets = unsigned_at(section, 49);
    if (order_ > 2 || octets > 4) fail_complex();
    if (order_ == 0 || octets == 0) return;
    for (Index i = 0; i < order_; ++i) first_[i] = signed_at(data, 1 + i * octets, octets);
    least_ = signed_at(data, 1 + order_ * octets, octets);
    data.remove_prefix((order_ + 1) * octets);
  }

  Index next(std::uint64_t packed) {
    std::uint64_t value = packed + least_;
    if (seen_ < order_) {
      value = first_[seen_++];
    } else if (order_ == 1) {
      value += last_;
    } else if (order_ == 2) {
      value += 2 * last_ - before_last_;
    }
    before_last_ = last_;
    last_ = value;
    return static_cast<Index>(value);
  }

 private:
  Index order_ = 0;
  Index seen_ = 0;
  std::array<std::uint64_t, 2> first_{};
  std::uint64_t least_ = 0, last_ = 0, before_last_ = 0;
};

/// One of the three lists that have a number for each group.
class GroupList {
 public:
  /// Takes it from the start of `data`.
  GroupList(std::string_view& data, Index groups, Index bits) : reader_(data), bits_(static_cast<int>(bits)) {
    const Index bytes = ceil_div(groups * bits, 8);
    if (bits > kWidestBits || bytes > std::ssize(data)) fail_complex();
    data.remove_prefix(bytes);
  }

  Index next() { return reader_.next(bits_); }

 private:
  BitReader reader_;
  int bits_;
};

}  // namespace

void unpack_complex(const PackedMap& packed, std::span<float> values) {
  const std::string_view section = packed.bytes.substr(0, unsigned_at(packed.bytes, 1, 4));
  const StoredMap map = packed.map;
  const Index missing_codes = unsigned_at(section, 23);  // So many of the highest numbers of a width mean "missing".
  const Index groups = unsigned_at(section, 32, 4);
  const Index least_width = unsigned_at(section, 36);
  const Index least_length = unsigned_at(section, 38, 4);
  const Index length_step = unsigned_at(section, 42);
  if (missing_codes > 2 || groups > std::ssize(values) + 1) fail_complex();

  std::string_view data = packed.data();
  Summer summer{section, data};
  GroupList references{data, groups, map.bits};
  GroupList widths{data, groups, unsigned_at(section, 37)};
  GroupList lengths{data, groups, unsigned_at(section, 47)};
  BitReader bits{data};
  for (Index group = 0; group < groups; ++group) {
    const Index reference = references.next();
    const Index width = least_width + widths.next();
    const Index length = group + 1 < groups ? least_length + lengths.next() * length_step : unsigned_at(section, 43, 4);
    if (width > kWidestBits || length > std::ssize(values) || length * width > bits.bits_left()) fail_complex();
    // A group of no width is marked by its reference.
    const Index least_missing =
        (Index{1} << (width > 0 ? width : map.bits)) - missing_codes - (width > 0 ? 0 : reference);
    for (float& value : values.first(length)) {
      const Index own = bits.next(static_cast<int>(width));
      value = own >= least_missing ? std::numeric_limits<float>::quiet_NaN()
                                   : physical(map, static_cast<double>(summer.next(reference + own)));
    }
    values = values.subspan(length);
  }
  if (!values.empty()) fail_complex();
}

}  // namespace gridstream::grib
