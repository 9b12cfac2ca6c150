#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream {

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);

/// Trimmed parts; empty ones are left out.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(std::span<const std::string> parts, std::string_view separator);

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);
constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// The whole of `text` as a number, whatever the locale.
std::optional<double> parse_number(std::string_view text);
std::optional<Index> parse_integer(std::string_view text);

/// Hexadecimal digits as 64 bits. 0 if there are none.
Index parse_hex(std::string_view digits);

/// Whether it is made of ASCII letters, digits, "_" and "-", and so needs no quotes as a key of TOML.
bool is_plain_name(std::string_view text);

/// `bytes` as UTF-8, with U+FFFD for whatever is not. All text from a file passes through here where it enters.
std::string decode_text(std::string_view bytes);

/// In UTF-8. Empty if one of the code points is no character.
std::optional<std::string> from_utf32(std::u32string_view code_points);

/// The length of the well-formed UTF-8 character at the start of `text`, or 0.
int utf8_length(std::string_view text);

/// `text` with control characters and broken UTF-8 as \xNN, so that a file cannot drive the terminal.
std::string printable(std::string_view text);

/// "a, b, c and 7 more".
std::string abridge(std::span<const std::string> names, Index most = 12);

/// The way out of a misspelling: "did you mean 'x'?", or else the choices.
std::string suggest(std::string_view wrong, std::span<const std::string> choices);

/// "1 file", "2 files".
std::string count_of(Index count, std::string_view noun);

/// "1.5 GiB".
std::string format_bytes(Index bytes);

/// Rounded up to a size that can be typed back in: "23MiB".
std::string format_setting(Index bytes);

/// "6h", "5min", in the largest unit that divides it.
std::string format_duration(Index microseconds);

}  // namespace gridstream
