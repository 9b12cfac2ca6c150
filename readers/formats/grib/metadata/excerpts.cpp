#include "readers/formats/grib/metadata/excerpts.hpp"

#include "readers/formats/grib/framing/octets.hpp"

namespace gridstream::grib {
namespace {

struct Octets {
  Index first, count, value;
};

/// Zeros but for its length, its number, and `values`.
std::string section_2(Index number, Index length, std::initializer_list<Octets> values = {}) {
  std::string section(length, '\0');
  put_at(section, 1, 4, length);
  put_at(section, 5, 1, number);
  for (const Octets& octets : values) put_at(section, octets.first, octets.count, octets.value);
  return section;
}

std::string section_1(Index length, std::initializer_list<Octets> values = {}) {
  std::string section(length, '\0');
  put_at(section, 1, 3, length);
  for (const Octets& octets : values) put_at(section, octets.first, octets.count, octets.value);
  return section;
}

std::string message_of(int edition, int discipline, std::initializer_list<std::string_view> sections) {
  std::string message = "GRIB" + std::string(edition == 1 ? 4 : 12, '\0');
  std::size_t size = message.size() + 4;
  for (const std::string_view section : sections) size += section.size();
  message.reserve(size);
  for (const std::string_view section : sections) message += section;
  message += "7777";
  put_at(message, 8, 1, edition);
  if (edition == 1) {
    put_at(message, 5, 3, std::ssize(message));
  } else {
    put_at(message, 7, 1, discipline);
    put_at(message, 9, 8, std::ssize(message));
  }
  return message;
}

/// From NCEP, whose own grids ecCodes then knows too, on 1 January 2000.
std::string plain_identification() {
  return section_2(1, 21, {{6, 2, kNcep}, {10, 1, 2}, {11, 1, 1}, {13, 2, 2000}, {15, 1, 1}, {16, 1, 1}});
}

std::string plain_product() { return section_2(4, 34, {{18, 1, 1}, {23, 1, 1}, {29, 1, 255}}); }
std::string one_cell() { return section_2(3, 72, {{7, 4, 1}, {31, 4, 1}, {35, 4, 1}}); }
std::string no_values() { return section_2(6, 6, {{6, 1, 255}}) + section_2(7, 5); }
std::string constant_values(Index cells) { return section_2(5, 21, {{6, 4, cells}}) + no_values(); }
std::string constant_values_1() { return section_1(12, {{4, 1, 8}}); }

}  // namespace

std::string product_excerpt(const Sections& sections) {
  if (sections.edition == 2) {
    return message_of(2, sections.discipline,
                      {sections.identification, sections.local, one_cell(), sections.product, constant_values(1)});
  }
  std::string product = sections.identification;
  put_at(product, 7, 2, 0xff80);  // A grid follows, and no bitmap.
  return message_of(1, 0, {product, section_1(32, {{5, 1, 255}, {7, 2, 1}, {9, 2, 1}}), constant_values_1()});
}

std::string grid_excerpt(int edition, std::string_view grid) {
  if (edition == 2)
    return message_of(2, 0, {plain_identification(), grid, plain_product(), constant_values(unsigned_at(grid, 7, 4))});
  const std::string product = section_1(
      28,
      {{4, 1, 2}, {5, 1, kNcep}, {7, 2, 0xff80}, {9, 1, 11}, {10, 1, 1}, {13, 3, 0x010101}, {18, 1, 1}, {25, 1, 21}});
  return message_of(1, 0, {product, grid, constant_values_1()});
}

std::string representation_excerpt(std::string_view representation) {
  return message_of(2, 0, {plain_identification(), one_cell(), plain_product(), representation, no_values()});
}

std::string values_excerpt(std::string_view grid, const PackedMap& packed) {
  std::string bitmap_head = section_2(6, 6, {{6, 1, packed.bitmap.empty() ? 255 : 0}});
  put_at(bitmap_head, 1, 4, 6 + std::ssize(packed.bitmap));
  std::string data_head = section_2(7, 5);
  put_at(data_head, 1, 4, 5 + std::ssize(packed.data()));
  return message_of(
      2, 0,
      {plain_identification(), grid, plain_product(), packed.bytes.substr(0, unsigned_at(packed.bytes, 1, 4)),
       bitmap_head, packed.bitmap, data_head, packed.data()});
}

}  // namespace gridstream::grib
