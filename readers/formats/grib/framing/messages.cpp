#include "readers/formats/grib/framing/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/framing/signature.hpp"

namespace gridstream::grib {
namespace {

constexpr std::string_view kEndMark = "7777";
constexpr Index kEndBytes = std::ssize(kEndMark);
constexpr Index kLongestSectionBytes = kMiB;  ///< Of those that hold no values.
constexpr Index kBitmapHeadBytes = 6;
constexpr Index kFarthestBytes = std::numeric_limits<std::int32_t>::max();

std::string_view whole(ByteWindow& file, Index offset, Index count) {
  const std::string_view bytes = file.at(offset, count);
  if (std::ssize(bytes) < count) throw DamagedBytes{"the file is truncated within it"};
  return bytes;
}

std::string_view header_section(ByteWindow& file, Index offset, Index length) {
  if (length > kLongestSectionBytes) throw DamagedBytes{fmt::format("a section claims to take {} bytes", length)};
  return whole(file, offset, length);
}

void require_end_mark(ByteWindow& file, Index end) {
  if (whole(file, end - kEndBytes, kEndBytes) != kEndMark) throw DamagedBytes{"it does not end in 7777"};
}

void set_bytes(StoredMap& map, Range bytes, Index data_begin) {
  if (bytes.size() > kFarthestBytes) throw DamagedBytes{"one of its maps claims to take over 2 GiB"};
  map.begin = bytes.begin;
  map.size_bytes = static_cast<std::uint32_t>(bytes.size());
  map.data_at = static_cast<std::uint32_t>(data_begin - bytes.begin);
}

/// A value is (reference + packed * 2^binary) / 10^decimal.
struct Scaling {
  double reference;
  Index binary, decimal;
};

/// Whether the decimal scale applies to a constant map too. ecCodes, and NCEP's library for edition 2, put the constant
/// itself in the reference, whatever their decimal scale. NCEP's library for edition 1, which all NOAA uses, scales it.
bool scales_constants(const Sections& sections) {
  constexpr Index kNwsGateway = 8, kNwsOther = 9, kNoaaForecastLab = 59;
  const Index centre = sections.centre();
  return sections.edition == 1 &&
         (centre == kNcep || centre == kNwsGateway || centre == kNwsOther || centre == kNoaaForecastLab);
}

void set_scaling(Sections& sections, Scaling scaling) {
  StoredMap& map = sections.map;
  const bool is_constant = Method{map.method} == Method::simple && map.bits == 0;
  if (is_constant && !scales_constants(sections)) scaling.decimal = 0;
  const double tenths = std::pow(10.0, static_cast<double>(-scaling.decimal));
  map.scale = is_constant ? 0 : std::ldexp(tenths, static_cast<int>(scaling.binary));
  map.offset = scaling.reference * tenths;
  if (!std::isfinite(map.scale) || !std::isfinite(map.offset)) throw DamagedBytes{"its packing is not a number"};
}

void set_method(StoredMap& map, Method method, Index bits) {
  constexpr Index kMostBits = 32;
  map.method = static_cast<std::uint8_t>(bits > kMostBits ? Method::library : method);
  map.bits = static_cast<std::uint8_t>(bits);
}

double ibm_float_at(std::string_view section, Index octet) {
  const Index first = unsigned_at(section, octet);
  const auto fraction = static_cast<double>(unsigned_at(section, octet + 1, 3));
  const double magnitude = std::ldexp(fraction, static_cast<int>(4 * (first % 128 - 64) - 24));
  return first >= 128 ? -magnitude : magnitude;
}

Index read_edition_1(ByteWindow& file, MessageStart start, VisitMap visit) {
  constexpr Index kValuesHeadBytes = 11;
  Index length = unsigned_at(whole(file, start.begin, kSignatureBytes), 5, 3);
  Index at = start.begin + kSignatureBytes;
  const auto next_length = [&](Index least) {
    const Index section_length = unsigned_at(whole(file, at, 3), 1, 3);
    if (section_length < least) throw DamagedBytes{"one of its sections is too short"};
    return section_length;
  };
  const auto take = [&](std::string& section, Index least) {
    section = header_section(file, at, next_length(least));
    at += std::ssize(section);
  };
  Sections found{.edition = 1, .map = {.message = static_cast<std::uint32_t>(start.number)}};
  take(found.identification, 28);
  const Index present = unsigned_at(found.identification, 8);
  if ((present & 0x80) != 0) take(found.grid, 28);
  if ((present & 0x40) != 0) {
    found.bitmap_bytes = next_length(kBitmapHeadBytes) - kBitmapHeadBytes;
    found.map.has_gaps = true;
    found.map.bitmap_at = static_cast<std::int32_t>(at + kBitmapHeadBytes - start.begin);
    at += kBitmapHeadBytes + found.bitmap_bytes;
  }

  const std::string_view head = whole(file, at, kValuesHeadBytes);
  Index values_length = unsigned_at(head, 1, 3);
  // Past 8 MiB, ECMWF counts the message in units of 120 bytes, and puts the excess in place of this length.
  constexpr Index kLargeFlag = 0x800000;
  constexpr Index kLargeUnit = 120;
  if (length >= kLargeFlag && values_length < kLargeUnit) {
    length = (length - kLargeFlag) * kLargeUnit - values_length + kEndBytes;
    values_length = start.begin + length - kEndBytes - at;
  }
  const Index end = start.begin + length;
  if (values_length < kValuesHeadBytes || at + values_length + kEndBytes > end)
    throw DamagedBytes{"its sections do not add up to its length"};
  constexpr Index kOtherThanSimple = 0xd0;
  const bool is_simple = (unsigned_at(head, 4) & kOtherThanSimple) == 0;
  set_method(found.map, is_simple ? Method::simple : Method::library, unsigned_at(head, 11));
  if (is_simple)
    set_scaling(found, {ibm_float_at(head, 7), signed_at(head, 5, 2), signed_at(found.identification, 27, 2)});
  set_bytes(found.map, {start.begin, end}, at + kValuesHeadBytes);
  if (!start.is_known_single) require_end_mark(file, end);
  visit(found);
  return end;
}

Method method_of_template(Index number) {
  switch (number) {
    case 0: return Method::simple;
    case 2:
    case 3: return Method::complex;
    case 41:
    case 40010: return Method::png;
    case 42: return Method::ccsds;
    default: return Method::library;
  }
}

void read_representation(Sections& sections, bool has_data) {
  const std::string_view section = sections.representation;
  StoredMap& map = sections.map;
  const Method method = method_of_template(unsigned_at(section, 10, 2));
  if (method == Method::library) return set_method(map, method, 0);
  const Index bits = unsigned_at(section, 20);
  // In complex packing these are only the bits of each group's reference.
  const bool is_constant =
      method == Method::complex ? unsigned_at(section, 32, 4) == 0 || (bits == 0 && !has_data) : bits == 0;
  set_method(map, is_constant ? Method::simple : method, is_constant ? 0 : bits);
  const auto reference = std::bit_cast<float>(static_cast<std::uint32_t>(raw_at(section, 12, 4)));
  set_scaling(sections, {reference, signed_at(section, 16, 2), signed_at(section, 18, 2)});
}

/// After a map, a message of edition 2 may go on from its section 2, 3 or 4. Those before stay in force.
class Edition2Walk {
 public:
  Edition2Walk(ByteWindow& file, MessageStart start) : file_(file), start_(start) {}

  Index run(VisitMap visit) {
    constexpr Index kIndicatorBytes = 16;
    const std::string_view indicator = whole(file_, start_.begin, kIndicatorBytes);
    if (raw_at(indicator, 9, 8) > std::uint64_t{kHuge}) throw DamagedBytes{"its length is impossible"};
    const Index end = start_.begin + static_cast<Index>(raw_at(indicator, 9, 8));
    found_.discipline = static_cast<int>(unsigned_at(indicator, 7));
    Index last = 0;
    for (Index at = start_.begin + kIndicatorBytes; at < end - kEndBytes;) {
      const bool is_the_rest = last == 6 && start_.is_known_single;
      const Index length = is_the_rest ? end - kEndBytes - at : unsigned_at(whole(file_, at, kHeadBytes), 1, 4);
      const Index number = is_the_rest ? 7 : unsigned_at(whole(file_, at, kHeadBytes), 5);
      const bool follows = last == 7 ? number >= 2 && number <= 4 : number == last + 1 || (last == 1 && number == 3);
      if (!follows) throw DamagedBytes{fmt::format("its section {} is followed by a section {}", last, number)};
      if (length < kHeadBytes || at + length > end - kEndBytes)
        throw DamagedBytes{"its sections do not add up to its length"};
      take(number, {at, at + length});
      if (number == 7) visit(found_);
      at += length;
      last = number;
    }
    if (last != 7) throw DamagedBytes{"it ends before its values"};
    if (!start_.is_known_single) require_end_mark(file_, end);
    return end;
  }

 private:
  static constexpr Index kHeadBytes = 5;

  void take(Index number, Range bytes) {
    const auto section = [&] { return header_section(file_, bytes.begin, bytes.size()); };
    if (number == 1) found_.identification = section();
    if (number == 2 && found_.centre() == kEcmwf) found_.local = section();
    if (number == 3) found_.grid = section();
    if (number == 4) found_.product = section();
    if (number == 5) {
      found_.representation = section();
      found_.map = {.begin = bytes.begin, .message = static_cast<std::uint32_t>(start_.number)};
    }
    if (number == 6) take_bitmap(bytes);
    if (number == 7) {
      set_bytes(found_.map, {found_.map.begin, bytes.end}, bytes.begin + kHeadBytes);
      read_representation(found_, bytes.size() > kHeadBytes);
    }
  }

  void take_bitmap(Range bytes) {
    constexpr Index kAsBefore = 254;
    constexpr Index kNone = 255;
    const Index kind = unsigned_at(whole(file_, bytes.begin, std::min(bytes.size(), kBitmapHeadBytes)), 6);
    if (kind == kNone) return;
    if (kind == 0) {
      bitmap_ = {bytes.begin + kBitmapHeadBytes, bytes.end};
    } else if (kind != kAsBefore || bitmap_.size() == 0 || found_.map.begin - bitmap_.begin > kFarthestBytes) {
      throw DamagedBytes{"it refers to a bitmap that it does not hold"};
    }
    found_.bitmap_bytes = bitmap_.size();
    found_.map.has_gaps = true;
    found_.map.bitmap_at = static_cast<std::int32_t>(bitmap_.begin - found_.map.begin);
  }

  ByteWindow& file_;
  MessageStart start_;
  Sections found_{.edition = 2};
  Range bitmap_;
};

/// Tells what may stand between messages from the remains of one whose start was lost.
class Gap {
 public:
  void add(std::string_view bytes) {
    constexpr Index kMostPaddingBytes = 32 * kKiB;
    if (start_.empty()) start_ = bytes.substr(0, 2 * kSignatureBytes);
    for (const char byte : bytes) {
      const auto code = static_cast<std::uint8_t>(byte);
      binary_ += code > '~' || code < '\t' ? 1 : 0;
    }
    has_end_mark_ = has_end_mark_ || bytes.find(kEndMark) != std::string_view::npos;
    if (binary_ > kMostPaddingBytes) refuse();
  }

  /// Bulletins have a few control characters, and Fortran writes the lengths of its records.
  [[nodiscard]] bool holds_remains() const {
    constexpr Index kMostControlBytes = 32;
    return has_end_mark_ && binary_ > kMostControlBytes;
  }

  /// Whether it was wiped, or some of a signature is left. For a gap that holds_remains().
  [[nodiscard]] bool begins_like_a_message() const {
    const Index letters =
        std::inner_product(start_.begin(), start_.begin() + 4, "GRIB", 0, std::plus{}, std::equal_to{});
    const char edition = start_[kSignatureBytes - 1];
    return letters >= 2 || edition == 1 || edition == 2 || start_.starts_with(std::string(4, '\0'));
  }

  [[noreturn]] static void refuse() {
    throw DamagedBytes{"it does not begin with GRIB, and is neither text nor padding"};
  }

 private:
  std::string start_;
  Index binary_ = 0;
  bool has_end_mark_ = false;
};

/// A lone "G" does not count: some downloaders fetch each message with one byte too many.
bool ends_within_signature(std::string_view tail) {
  const auto start = tail.rfind("GRIB");
  return tail.ends_with("GR") || tail.ends_with("GRI") ||
         (start != std::string_view::npos && tail.size() - start < kSignatureBytes && !tail.ends_with('\n'));
}

}  // namespace

Index Sections::centre() const {
  return edition == 1 ? unsigned_at(identification, 5) : unsigned_at(identification, 6, 2);
}

Index read_message(ByteWindow& file, MessageStart start, VisitMap visit) {
  const std::string_view signature = whole(file, start.begin, kSignatureBytes);
  if (find_signature(signature) != 0) throw DamagedBytes{"it does not begin with GRIB"};
  return signature.back() == 1 ? read_edition_1(file, start, visit) : Edition2Walk{file, start}.run(visit);
}

Next find_message(ByteWindow& file, Index& begin) {
  constexpr Index kStepBytes = 256;
  Gap gap;
  for (Index at = begin;; at += kStepBytes) {
    const std::string_view bytes = file.at(at, kStepBytes + kSignatureBytes);
    if (const auto found = find_signature(bytes)) {
      gap.add(bytes.substr(0, *found));
      if (gap.holds_remains()) Gap::refuse();
      begin = at + *found;
      return Next::message;
    }
    gap.add(bytes);
    if (std::ssize(bytes) == kStepBytes + kSignatureBytes) continue;
    if (ends_within_signature(bytes)) throw DamagedBytes{"the file is truncated within it"};
    if (gap.holds_remains() && gap.begins_like_a_message()) Gap::refuse();
    return gap.holds_remains() ? Next::leftovers : Next::end;
  }
}

void check_sizes(const Sections& sections, Index cells) {
  const StoredMap& map = sections.map;
  if (map.has_gaps && sections.bitmap_bytes < ceil_div(cells, 8))
    throw DamagedBytes{fmt::format("its bitmap is too short for its {} cells", cells)};
  if (map.has_gaps) return;
  if (sections.edition == 2 && map.bits > 0 && unsigned_at(sections.representation, 6, 4) != cells)
    throw DamagedBytes{fmt::format("it has {} values for {} cells", unsigned_at(sections.representation, 6, 4), cells)};
  const Index data_bytes = Index{map.size_bytes} - map.data_at - (sections.edition == 1 ? kEndBytes : 0);
  if (Method{map.method} == Method::simple && data_bytes < ceil_div(cells * map.bits, 8))
    throw DamagedBytes{fmt::format("its values are too few for its {} cells", cells)};
}

}  // namespace gridstream::grib
